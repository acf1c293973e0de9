// The chat view: the list of conversations, the open one, and the box to write in.
import { deleteConversation, listConversations, newConversation, saveConversation, titleOf } from "./conversations.js";
import { button, byId, make, showProblem } from "./dom.js";
import { ReplyView, viewQuestion } from "./message.js";
import { fetchReply } from "./reply.js";
import { watch } from "./state.js";

/** @typedef {import("./conversations.js").Conversation} Conversation */
/** @typedef {import("./conversations.js").Message} Message */

const modelChoice = byId("model", HTMLSelectElement);
const systemPrompt = byId("system", HTMLTextAreaElement);
const scroller = byId("scroller", HTMLElement);
const messageList = byId("messages", HTMLElement);
const draft = byId("draft", HTMLTextAreaElement);
const sendButton = byId("send", HTMLButtonElement);
const historyButton = byId("show-history", HTMLButtonElement);
const retryButton = button("Retry", retry);

let current = listConversations().readable[0] ?? newConversation("");
/** @type {string[] | null} */
let modelNames = null;
/** @type {{controller: AbortController, done: Promise<void>} | null} */
let replying = null;
let shownListing = "";
let follows = true; // Whether the view is at the end, and so should stay there.

/** @param {Conversation} conversation */
function storedForm(conversation) {
  return listConversations().readable.find(({ id }) => id === conversation.id);
}

function isAtEnd() {
  return scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
}

export function showChat() {
  if (follows) scroller.scrollTop = scroller.scrollHeight;
}

function save() {
  const place = byId("storage-problem", HTMLElement);
  try {
    if (current.messages.length > 0) saveConversation(current);
    showProblem(place, "");
  } catch (error) {
    showProblem(place, error);
  }
  showHistory();
}

async function stop() {
  replying?.controller.abort();
  await replying?.done;
}

/** @param {boolean} isOpen It matters only on a narrow screen. */
function unfoldHistory(isOpen) {
  historyButton.ariaExpanded = String(isOpen);
  byId("history", HTMLElement).classList.toggle("open", isOpen);
}

/** @param {Conversation} conversation */
async function open(conversation) {
  await stop();
  if (conversation.id !== current.id) current = storedForm(conversation) ?? conversation;
  unfoldHistory(false);
  showConversation();
  draft.focus();
}

/** @param {Conversation} conversation */
async function discard(conversation) {
  if (!confirm(`Delete “${titleOf(conversation)}”?`)) return;
  if (conversation.id === current.id) await open(newConversation(current.model));
  deleteConversation(conversation);
  showHistory();
}

function showHistory() {
  const { readable, unreadable } = listConversations();
  // A button that is replaced between press and release is not clicked.
  const listing = JSON.stringify([current.id, unreadable, readable.map(({ id }) => id).sort()]);
  if (listing === shownListing) return;
  shownListing = listing;
  const items = readable.map((conversation) => {
    const title = button(titleOf(conversation), () => open(conversation));
    title.ariaCurrent = String(conversation.id === current.id);
    const remove = button("×", () => discard(conversation));
    remove.ariaLabel = `Delete ${titleOf(conversation)}`;
    return make("li", {}, title, remove);
  });
  if (unreadable > 0)
    items.push(make("li", { className: "hint" }, `${unreadable} not shown: damaged, or saved by a later Candor.`));
  byId("conversations", HTMLElement).replaceChildren(...items);
}

// A conversation keeps a model that has gone, so that no other answers in its place unasked.
function showModels() {
  const names = modelNames ?? [];
  if (modelNames && current.messages.length === 0 && !names.includes(current.model)) current.model = names[0] ?? "";
  const options = names.map((name) => new Option(name, name));
  if (current.model && !names.includes(current.model)) {
    options.push(new Option(modelNames ? `${current.model} (not here)` : current.model, current.model));
  }
  modelChoice.replaceChildren(...options);
  modelChoice.value = current.model;
  byId("no-models", HTMLElement).hidden = modelNames?.length !== 0;
}

function showConversation() {
  systemPrompt.value = current.system;
  const elements = current.messages.map((message) => {
    if (message.role === "user") return viewQuestion(message);
    const view = new ReplyView(message);
    view.update(false);
    if (message === current.messages.at(-1)) view.actions.append(retryButton);
    return view.element;
  });
  messageList.replaceChildren(...elements);
  follows = true;
  showChat();
  showModels();
  showHistory();
}

/**
 * @param {AbortSignal} signal
 * @param {Message} [replaced] It comes back if nothing comes in its place.
 */
async function receiveReply(signal, replaced) {
  /** @type {Message} */
  const reply = { role: "assistant", content: "" };
  const view = new ReplyView(reply);
  let isComing = true;
  let isDue = false;
  let pause = 30;
  const draw = () => {
    const started = performance.now();
    if (scroller.clientHeight > 0) follows = isAtEnd();
    view.update(isComing);
    showChat();
    // However long the reply grows, drawing it takes a tenth of the time at most.
    pause = Math.max(30, 10 * (performance.now() - started));
    isDue = false;
  };

  current.messages.push(reply);
  retryButton.remove();
  messageList.append(view.element);
  draw();
  follows = true;
  showChat();
  if (!replaced) save();
  await fetchReply(current, reply, signal, () => {
    if (!isDue) setTimeout(draw, pause);
    isDue = true;
  });
  if (replaced?.content && !reply.content && !reply.facts) Object.assign(reply, replaced, { problem: reply.problem });
  isComing = false;
  view.actions.append(retryButton);
  draw();
  byId("announcer", HTMLElement).textContent = reply.problem ?? reply.content;
  save();
}

/** @param {Message} [replaced] */
function ask(replaced) {
  const controller = new AbortController();
  sendButton.textContent = "Stop";
  const done = receiveReply(controller.signal, replaced).finally(() => {
    replying = null;
    sendButton.textContent = "Send";
  });
  replying = { controller, done };
  draft.focus();
}

function retry() {
  messageList.lastElementChild?.remove();
  ask(current.messages.pop());
}

function fitDraft() {
  draft.style.height = "auto";
  draft.style.height = `${draft.scrollHeight + 2}px`;
}

function send() {
  if (replying || draft.value.trim() === "" || current.model === "") return;
  /** @type {Message} */
  const question = { role: "user", content: draft.value };
  current.messages.push(question);
  messageList.append(viewQuestion(question));
  draft.value = "";
  fitDraft();
  ask();
}

export function startChat() {
  byId("composer", HTMLFormElement).onsubmit = (event) => {
    event.preventDefault();
    if (replying) stop();
    else send();
  };
  scroller.onscroll = () => scroller.clientHeight > 0 && (follows = isAtEnd());
  draft.oninput = fitDraft;
  draft.onkeydown = (event) => {
    if (event.key === "Escape") stop();
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send();
  };
  modelChoice.onchange = () => {
    current.model = modelChoice.value;
    save();
  };
  systemPrompt.oninput = () => (current.system = systemPrompt.value);
  systemPrompt.onchange = save;
  historyButton.onclick = () => unfoldHistory(historyButton.ariaExpanded !== "true");
  byId("new-conversation", HTMLButtonElement).onclick = () => open(newConversation(current.model));

  addEventListener("pagehide", () => {
    const reply = current.messages.at(-1);
    if (!replying || !reply?.content) return;
    reply.notices = ["The page was closed."];
    save();
  });
  // Another tab has changed something.
  addEventListener("storage", () => {
    const stored = storedForm(current);
    if (replying || !stored || stored.changedAt <= current.changedAt) return showHistory();
    current = stored;
    showConversation();
  });
  watch(({ library }) => {
    const names = library.map(({ name }) => name);
    if (JSON.stringify(names) === JSON.stringify(modelNames)) return;
    modelNames = names;
    showModels();
  });
  showConversation();
}
