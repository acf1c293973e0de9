// Conversations in the browser's storage. Each has a key of its own, so that two tabs do not overwrite each other's.

/**
 * @typedef {object} Facts
 * @property {string} model
 * @property {string | null} devices
 * @property {number | null} tokensPerSecond
 * @property {number} promptTokens
 * @property {number} cachedTokens
 * @property {number} usedTokens
 * @property {number | null} context
 *
 * @typedef {object} Message
 * @property {"user" | "assistant"} role
 * @property {string} content
 * @property {string} [thinking]
 * @property {Facts} [facts] Of a reply that reached its end.
 * @property {string[]} [notices]
 * @property {string} [problem]
 *
 * @typedef {object} Conversation
 * @property {number} format
 * @property {string} id
 * @property {number} changedAt In milliseconds since 1970.
 * @property {string} model
 * @property {string} system
 * @property {Message[]} messages
 */

const format = 1;
const prefix = "candor.conversation.";

function newId() {
  return crypto.getRandomValues(new Uint32Array(2)).join("-");
}

/**
 * @param {string} model
 * @returns {Conversation}
 */
export function newConversation(model) {
  return { format, id: newId(), changedAt: Date.now(), model, system: "", messages: [] };
}

/**
 * @param {string | null} text
 * @returns {Conversation | null}
 */
function parse(text) {
  try {
    const stored = JSON.parse(text ?? "");
    const isWhole = stored.messages.every((/** @type {Message} */ message) => typeof message.content === "string");
    return stored.format === format && isWhole ? stored : null;
  } catch {
    return null;
  }
}

/** The newest first. Those that are damaged or of a later format are counted, and left as they are. */
export function listConversations() {
  const all = Object.keys(localStorage)
    .filter((key) => key.startsWith(prefix))
    .map((key) => parse(localStorage.getItem(key)));
  const readable = all.flatMap((conversation) => conversation ?? []).sort((a, b) => b.changedAt - a.changedAt);
  return { readable, unreadable: all.length - readable.length };
}

/** @param {Conversation} conversation If another tab has changed it meanwhile, it becomes a second one. */
export function saveConversation(conversation) {
  const stored = parse(localStorage.getItem(prefix + conversation.id));
  if (stored && stored.changedAt > conversation.changedAt) conversation.id = newId();
  conversation.changedAt = Date.now();
  try {
    localStorage.setItem(prefix + conversation.id, JSON.stringify(conversation));
  } catch (error) {
    throw new Error("This conversation is not saved: the browser's storage is full. Delete an older one.", {
      cause: error,
    });
  }
}

/** @param {Conversation} conversation */
export function deleteConversation(conversation) {
  localStorage.removeItem(prefix + conversation.id);
}

/** @param {Conversation} conversation */
export function titleOf(conversation) {
  return [...(conversation.messages[0]?.content.trim().slice(0, 200).split("\n")[0] ?? "")].slice(0, 80).join("");
}
