// The form that pulls a model.
import { stream } from "./api.js";
import { byId, showProblem } from "./dom.js";
import { formatBytes } from "./format.js";
import { refresh, watch } from "./state.js";

const form = byId("pull", HTMLFormElement);
const nameInput = byId("pull-name", HTMLInputElement);
const pullButton = byId("pull-button", HTMLButtonElement);
const progress = byId("pull-progress", HTMLProgressElement);
const statusLine = byId("pull-status", HTMLElement);

/** @type {AbortController | null} */
let pulling = null;

/**
 * @param {string} model
 * @param {AbortSignal} signal
 */
async function pull(model, signal) {
  for await (const { status, completed, total, notices = [] } of stream("api/pull", { model }, signal)) {
    if (status === "success") return [`Pulled ${model}.`, ...notices].join("\n");
    statusLine.textContent = total > 0 ? `${status}: ${formatBytes(completed)} of ${formatBytes(total)}` : status;
    if (total > 0) progress.value = completed / total;
    else progress.removeAttribute("value");
  }
  throw new Error("The download broke off. Pull again to go on with it.");
}

async function start() {
  const problem = byId("pull-problem", HTMLElement);
  const controller = (pulling = new AbortController());
  showProblem(problem, "");
  pullButton.textContent = "Cancel";
  nameInput.readOnly = true;
  progress.removeAttribute("value");
  progress.hidden = false;
  try {
    statusLine.textContent = await pull(nameInput.value.trim(), controller.signal);
    nameInput.value = "";
  } catch (error) {
    statusLine.textContent = controller.signal.aborted ? "Cancelled. Pull again to go on from here." : "";
    if (!controller.signal.aborted) showProblem(problem, error);
  }
  pulling = null;
  pullButton.textContent = "Pull";
  nameInput.readOnly = false;
  progress.hidden = true;
  await refresh();
}

export function startPulling() {
  nameInput.onkeydown = (event) => !(pulling && event.key === "Enter"); // Only the button cancels.
  form.onsubmit = (event) => {
    event.preventDefault();
    if (pulling) pulling.abort();
    else start();
  };
  watch(({ status }) => (form.hidden = status.has_fixed_model));
}
