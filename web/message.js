// How one message looks.
import { copyButton, make, showProblem } from "./dom.js";
import { formatCount, formatSpeed } from "./format.js";
import { renderMarkdown } from "./markdown.js";

/** @param {import("./conversations.js").Facts} facts */
function describe(facts) {
  return [
    `${facts.model} on ${facts.devices ?? "an unknown device"}`,
    facts.tokensPerSecond === null ? "speed unknown" : formatSpeed(facts.tokensPerSecond),
    `${formatCount(facts.cachedTokens)} of ${formatCount(facts.promptTokens)} prompt tokens cached`,
    `context ${formatCount(facts.usedTokens)} of ${facts.context === null ? "unknown" : formatCount(facts.context)}`,
  ];
}

/** @param {import("./conversations.js").Message} message */
export function viewQuestion(message) {
  return make("li", { className: "user plain" }, message.content);
}

export class ReplyView {
  #thoughts = make("div", { className: "plain" });
  #summary = make("summary");
  #reasoning = make("details", { className: "reasoning" }, this.#summary, this.#thoughts);
  #body = make("div", { className: "markdown" });
  #notices = make("div");
  #problem = make("p", { className: "problem" });
  #facts = make("ul", { className: "facts" });
  #message;
  actions = make("div", { className: "actions" });
  element = make(
    "li",
    { className: "assistant" },
    this.#reasoning,
    this.#body,
    this.#notices,
    this.#problem,
    this.#facts,
    this.actions,
  );

  /** @param {import("./conversations.js").Message} message */
  constructor(message) {
    this.#message = message;
    this.actions.append(copyButton(() => message.content));
  }

  /** @param {boolean} isComing */
  update(isComing) {
    const { content, thinking = "", notices = [], problem = "", facts } = this.#message;
    this.element.ariaBusy = String(isComing);
    this.#reasoning.hidden = thinking === "";
    this.#summary.textContent = isComing && content === "" ? "Reasoning…" : "Reasoning";
    this.#thoughts.textContent = thinking.trim();
    this.#show(renderMarkdown(content));
    this.#notices.replaceChildren(...notices.map((notice) => make("p", { className: "notice" }, notice)));
    showProblem(this.#problem, problem);
    this.#facts.replaceChildren(...(facts ? describe(facts) : []).map((fact) => make("li", {}, fact)));
    this.actions.hidden = isComing;
  }

  /**
   * Blocks that have not changed stay, and with them what the user has selected or focused.
   * @param {Node} rendered
   */
  #show(rendered) {
    const blocks = [...make("div", {}, rendered).childNodes];
    const shown = [...this.#body.childNodes];
    let kept = 0;
    while (kept < blocks.length && blocks[kept].isEqualNode(shown[kept] ?? null)) kept += 1;
    for (const stale of shown.slice(kept)) stale.remove();
    this.#body.append(...blocks.slice(kept));
  }
}
