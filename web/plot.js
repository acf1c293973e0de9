// The plot of tokens a second.
import { byId } from "./dom.js";
import { formatSpeed } from "./format.js";
import { watch } from "./state.js";

const spanSeconds = 120; // The width of the picture's viewBox.

/** @type {Array<{time: number, speed: number}>} */
let samples = [];
/** @type {{time: number, tokens: number} | null} */
let last = null;

/** @param {number} now */
function draw(now) {
  const peak = Math.max(...samples.map(({ speed }) => speed));
  const points = samples.map(({ time, speed }) => [
    spanSeconds - (now - time),
    99 - (peak > 0 ? (94 * speed) / peak : 0),
  ]);
  byId("plot-line", SVGElement).setAttribute("points", points.join(" "));
  byId("plot-area", SVGElement).setAttribute("points", `${points[0][0]},100 ${points.join(" ")} ${spanSeconds},100`);
  const speed = samples[samples.length - 1].speed;
  byId("speed", HTMLElement).textContent =
    (speed > 0 ? formatSpeed(speed) : "Idle") + (peak > 0 ? ` · peak ${formatSpeed(peak)}` : "");
}

export function startPlot() {
  watch(({ status }) => {
    const time = performance.now() / 1000;
    if (last && time - last.time < 0.9) return;
    // The count starts again with the server.
    if (last && status.generated_tokens >= last.tokens) {
      samples = samples.filter((sample) => time - sample.time <= spanSeconds);
      samples.push({ time, speed: (status.generated_tokens - last.tokens) / (time - last.time) });
      draw(time);
    }
    last = { time, tokens: status.generated_tokens };
  });
}
