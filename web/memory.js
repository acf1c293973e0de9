// A bar of what takes a device's memory.
import { make } from "./dom.js";
import { formatBytes } from "./format.js";

/**
 * @param {DevicePart[]} parts
 * @param {number | null} totalBytes
 * @param {number | null} [othersBytes] Other programs'. Left out if the total is only what they leave.
 */
export function memoryBar(parts, totalBytes, othersBytes) {
  /** @param {"bytes" | "weight_bytes" | "kv_cache_bytes"} field */
  const sum = (field) => parts.reduce((bytes, part) => bytes + part[field], 0);
  /** @type {Array<{kind: string, label: string, bytes: number | null}>} */
  const shares = [
    { kind: "weights", label: "Weights", bytes: sum("weight_bytes") },
    { kind: "cache", label: "KV cache", bytes: sum("kv_cache_bytes") },
    {
      kind: "scratch",
      label: "Scratch and reserve",
      bytes: sum("bytes") - sum("weight_bytes") - sum("kv_cache_bytes"),
    },
  ];
  if (othersBytes !== undefined) shares.push({ kind: "others", label: "Other programs", bytes: othersBytes });
  const taken = sum("bytes") + (othersBytes ?? 0);
  const left = totalBytes === null || othersBytes === null ? null : totalBytes - taken;
  shares.push(
    left !== null && left < 0
      ? { kind: "over", label: "Too much by", bytes: -left }
      : { kind: "free", label: "Free", bytes: left },
  );

  const bar = make("div", { className: "bar", ariaHidden: "true" });
  const legend = make("ul", { className: "legend" });
  for (const { kind, label, bytes } of shares) {
    if (bytes === 0 && kind !== "free") continue;
    legend.append(
      make("li", {}, make("i", { className: kind }), `${label} ${bytes === null ? "unknown" : formatBytes(bytes)}`),
    );
    const segment = make("span", { className: kind });
    segment.style.width = `${(100 * (bytes ?? 0)) / Math.max(totalBytes ?? 0, taken)}%`;
    if (kind !== "free" && bytes !== null) bar.append(segment);
  }
  return make("div", { className: "memory" }, bar, legend);
}
