// Numbers as the command line writes them.

/** @param {number} bytes */
export function formatBytes(bytes) {
  if (bytes >= 2 ** 30) return `${(bytes / 2 ** 30).toFixed(1)} GiB`;
  return bytes >= 2 ** 20 ? `${Math.round(bytes / 2 ** 20)} MiB` : `${Math.round(bytes / 2 ** 10)} KiB`;
}

/** @param {number} count */
export function formatCount(count) {
  return Math.round(count).toLocaleString("en-US");
}

/** @param {number} tokensPerSecond */
export function formatSpeed(tokensPerSecond) {
  return `${tokensPerSecond < 100 ? tokensPerSecond.toFixed(1) : formatCount(tokensPerSecond)} tokens/s`;
}

/** @param {number} count */
export function formatLayers(count) {
  return count === 1 ? "1 layer" : `${count} layers`;
}

/** @param {DevicePart[]} devices */
export function formatDevices(devices) {
  return devices.map((device) => `${device.id} (${device.name})`).join(" and ");
}
