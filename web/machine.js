// The machine view's devices and findings.
import { get } from "./api.js";
import { byId, codeBlock, make, showProblem } from "./dom.js";
import { formatBytes, formatCount, formatLayers } from "./format.js";
import { memoryBar } from "./memory.js";
import { watch } from "./state.js";

const worstFirst = ["error", "warning", "note", "unknown", "ok"];
const examineButton = byId("examine", HTMLButtonElement);

/** @type {Device[]} */
let devices = [];
/** @type {RunningModel[]} */
let running = [];
let isStale = true; // Models have come or gone since the machine was examined.
let isExamining = false;

/**
 * @param {Device} device
 * @param {DevicePart[]} parts
 */
function verificationBadge(device, parts) {
  const states = parts.flatMap((part) => part.verification ?? []);
  const before = device.rejections.length > 0 ? "verified with replacements" : "verified";
  const state = states.find((some) => some !== "verified") ?? states[0] ?? (device.has_passed ? before : null);
  const severity = state === null ? "unknown" : state === "verified" ? "ok" : "warning";
  return make("span", { className: `badge ${severity}` }, state ?? "not verified yet");
}

/** @param {Device} device */
function viewDevice(device) {
  const guests = running.flatMap((model) =>
    model.devices.filter(({ id }) => id === device.id).map((part) => ({ model, part })),
  );
  // Through another API, a model still takes this card's memory.
  const parts = running.flatMap((model) => model.devices).filter(({ identity }) => identity === device.identity);
  const title = make("div", { className: "title" }, make("h2", {}, device.name));
  if (device.is_gpu)
    title.append(
      verificationBadge(
        device,
        guests.map(({ part }) => part),
      ),
    );
  const facts = [
    device.id,
    device.is_gpu ? device.kind : "",
    device.total_bytes === null ? "" : formatBytes(device.total_bytes),
    device.driver,
  ];
  return make(
    "section",
    { className: "card device" },
    title,
    make("p", { className: "hint" }, facts.filter(Boolean).join(" · ")),
    memoryBar(parts, device.total_bytes, device.others_bytes),
    ...guests.map(({ model, part }) =>
      make(
        "p",
        {},
        make("strong", {}, model.name),
        ` · ${formatLayers(part.layers)} · context ${formatCount(model.context_length)}`,
      ),
    ),
    ...device.rejections.map((rejection) => make("p", { className: "notice" }, rejection)),
  );
}

/** @param {Finding} finding */
function viewFinding({ id, severity, evidence, fix }) {
  const heading = make("h3", {}, make("span", { className: `badge ${severity}` }, severity), id);
  const element = make("article", { className: "finding" }, heading, make("p", { className: "plain" }, evidence));
  if (fix) element.append(codeBlock(fix, "Fix"));
  return element;
}

/** @param {Finding[]} findings */
function showFindings(findings) {
  findings.sort((a, b) => worstFirst.indexOf(a.severity) - worstFirst.indexOf(b.severity));
  const well = findings.filter(({ severity }) => severity === "ok");
  const folded = make(
    "details",
    {},
    make("summary", {}, `${well.length} checks found nothing`),
    ...well.map(viewFinding),
  );
  byId("findings", HTMLElement).replaceChildren(
    ...findings.filter((finding) => !well.includes(finding)).map(viewFinding),
    folded,
  );
}

/**
 * A software GPU, and a card's second API, are worth a place only while a model uses them.
 * @param {Device} device
 */
function isShown(device) {
  if (running.some((model) => model.devices.some(({ id }) => id === device.id))) return true;
  return device.kind !== "software GPU" && devices.find(({ identity }) => identity === device.identity) === device;
}

function showDevices() {
  byId("devices", HTMLElement).replaceChildren(...devices.filter(isShown).map(viewDevice));
}

async function examine() {
  if (isExamining) return;
  isExamining = true;
  isStale = false;
  examineButton.textContent = "Examining…";
  const problem = byId("survey-problem", HTMLElement);
  try {
    const survey = await get("candor/machine");
    devices = survey.devices;
    showDevices();
    showFindings(survey.findings);
    showProblem(problem, "");
  } catch (error) {
    showProblem(problem, error);
  }
  isExamining = false;
  examineButton.textContent = "Examine again";
}

// Examining wakes every GPU, so it is done only while someone looks.
export function showMachine() {
  if (isStale && !byId("machine-view", HTMLElement).hidden) examine();
}

export function startMachine() {
  /** @param {RunningModel[]} models */
  const placesOf = (models) => JSON.stringify(models.map((model) => [model.name, model.devices]));
  examineButton.onclick = examine;
  watch(({ status }) => {
    const hasChanged = placesOf(status.models) !== placesOf(running);
    running = status.models;
    isStale ||= hasChanged;
    if (hasChanged) showDevices();
    showMachine();
  });
}
