// A slider over a model's contexts, with what each would take.
import { make } from "./dom.js";
import { formatCount, formatLayers } from "./format.js";
import { memoryBar } from "./memory.js";

/** @param {Fit} fit */
function verdictOn({ fits, devices }) {
  if (!fits) return make("span", { className: "badge error" }, "does not fit");
  if (devices.some((device) => device.budget_bytes === null))
    return make("span", { className: "badge unknown" }, "may or may not fit");
  return make(
    "span",
    { className: `badge ${devices.length > 1 ? "warning" : "ok"}` },
    devices.length > 1 ? "fits, divided" : "fits",
  );
}

/**
 * @param {Fit[]} fits By their contexts, the smallest first.
 * @param {number | undefined} loadedContext
 * @param {(context: number) => unknown} onLoad
 */
export function contextChooser(fits, loadedContext, onLoad) {
  const usual = fits.findIndex((fit) => (loadedContext === undefined ? fit.is_default : fit.context >= loadedContext));
  const slider = make("input", {
    type: "range",
    min: "0",
    max: String(fits.length - 1),
    value: String(usual),
    ariaLabel: "Context",
  });
  const heading = make("div", { className: "title" });
  const bars = make("div");
  const loadButton = make("button", { type: "button", className: "primary" });
  loadButton.onclick = () => onLoad(fits[slider.valueAsNumber].context);
  const show = () => {
    const fit = fits[slider.valueAsNumber];
    const tokens = `${formatCount(fit.context)} tokens`;
    const verdict = verdictOn(fit);
    slider.ariaValueText = `${tokens}, ${verdict.textContent}`;
    heading.replaceChildren(make("h3", {}, `Context of ${tokens}${fit.is_default ? " (the default)" : ""}`), verdict);
    bars.replaceChildren(
      ...fit.devices.flatMap((part) => [
        make("p", { className: "hint" }, `${part.id} (${part.name}) · ${formatLayers(part.layers)}`),
        memoryBar([part], part.budget_bytes),
      ]),
    );
    if (fit.problem) bars.append(make("p", { className: "problem" }, fit.problem));
    loadButton.textContent = `Load with ${tokens}`;
    loadButton.disabled = !fit.fits;
  };
  slider.oninput = show;
  show();
  return make("div", { className: "chooser" }, heading, slider, bars, loadButton);
}
