// The list of stored models, and what can be done with each.
import { post, remove } from "./api.js";
import { button, byId, make, showProblem } from "./dom.js";
import { contextChooser } from "./fit.js";
import { formatBytes, formatCount, formatDevices } from "./format.js";
import { refresh, watch } from "./state.js";

class ModelCard {
  #name;
  /** @type {RunningModel | undefined} */
  #running;
  #work = "";
  #isLeaving = false;
  #state = make("p");
  #notices = make("p", { className: "notice" });
  #problem = make("p", { className: "problem", role: "alert", hidden: true });
  #panel = make("div");
  #loadButton = button("Load…", () => this.#toggleChooser());
  #unloadButton = button("Unload", () => this.#unload());
  #deleteButton = button("Delete", () => this.#delete());
  #actions = make("div", { className: "actions" }, this.#loadButton, this.#unloadButton, this.#deleteButton);

  /** @param {StoredModel} model */
  constructor({ name, size, details }) {
    this.#name = name;
    this.#loadButton.ariaExpanded = "false";
    const facts = [details.family, details.parameter_size, details.quantization_level, formatBytes(size)];
    this.element = make(
      "li",
      { className: "card model" },
      make("div", { className: "title" }, make("h2", {}, name), this.#actions),
      make("p", { className: "hint" }, facts.filter(Boolean).join(" · ")),
      ...[this.#state, this.#notices, this.#problem, this.#panel],
    );
  }

  /** @param {Status} status */
  update(status) {
    this.#running = status.models.find(({ name }) => name === this.#name);
    this.#actions.hidden = status.has_fixed_model;
    this.#show();
  }

  #show() {
    const running = this.#running;
    const place = running
      ? `Loaded on ${formatDevices(running.devices)}, context ${formatCount(running.context_length)}`
      : "";
    this.#isLeaving &&= running !== undefined;
    showProblem(this.#state, this.#work || (this.#isLeaving ? "It unloads when its replies end." : place));
    showProblem(this.#notices, running?.notices.join("\n") ?? "");
    this.#unloadButton.hidden = !running;
  }

  /**
   * @param {string} work What is shown meanwhile.
   * @param {() => Promise<unknown>} action
   */
  async #perform(work, action) {
    if (this.#work) return;
    this.#work = work;
    showProblem(this.#problem, "");
    this.#show();
    await action().catch((error) => showProblem(this.#problem, error));
    await refresh();
    this.#work = "";
    this.#show();
    if (document.activeElement === document.body) this.#loadButton.focus(); // What had the focus is gone.
  }

  /** @param {HTMLElement[]} content */
  #fillPanel(...content) {
    this.#panel.replaceChildren(...content);
    this.#loadButton.ariaExpanded = String(content.length > 0);
  }

  #toggleChooser() {
    if (this.#panel.hasChildNodes()) return this.#fillPanel();
    /** @param {number} context */
    const load = (context) =>
      this.#perform("Loading…", async () => {
        await post("candor/load", { model: this.#name, context });
        this.#fillPanel();
      });
    return this.#perform("Working out what fits…", async () => {
      const { contexts } = await post("candor/fit", { model: this.#name });
      this.#fillPanel(contextChooser(contexts, this.#running?.context_length, load));
    });
  }

  #unload() {
    this.#perform("Unloading…", async () => {
      await post("api/generate", { model: this.#name, keep_alive: 0 });
      this.#isLeaving = true;
    });
  }

  #delete() {
    if (!confirm(`Delete ${this.#name} from the disk?`)) return;
    this.#perform("Deleting…", () => remove("api/delete", { model: this.#name }));
  }
}

export function startModels() {
  const list = byId("library", HTMLElement);
  /** @type {Map<string, ModelCard>} */
  let cards = new Map();
  watch(({ status, library }) => {
    byId("fixed-model", HTMLElement).hidden = !status.has_fixed_model;
    cards = new Map(
      library.map((model) => {
        const key = `${model.digest} ${model.name}`;
        return [key, cards.get(key) ?? new ModelCard(model)];
      }),
    );
    const elements = [...cards.values()].map((card) => {
      card.update(status);
      return card.element;
    });
    // An element that is put back loses the focus.
    const isSame =
      elements.length === list.children.length && elements.every((element, index) => element === list.children[index]);
    if (!isSame) list.replaceChildren(...elements);
  });
}
