// Requests to the server. One that is refused for its key waits until the user has given another.
import { byId } from "./dom.js";

const keyName = "candor.key";
const dialog = byId("key-dialog", HTMLDialogElement);
const input = byId("key", HTMLInputElement);

/** @type {Promise<void> | null} */
let asking = null;

function storedKey() {
  return sessionStorage.getItem(keyName) ?? localStorage.getItem(keyName) ?? "";
}

function askForKey() {
  asking ??= new Promise((resolve) => {
    byId("key-refused", HTMLElement).hidden = storedKey() === "";
    input.value = "";
    dialog.onclose = () => {
      for (const storage of [sessionStorage, localStorage]) storage.removeItem(keyName);
      const storage = byId("keep-key", HTMLInputElement).checked ? localStorage : sessionStorage;
      if (input.validity.valid) storage.setItem(keyName, input.value.trim());
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

/** @param {unknown} error */
function explained(error) {
  return error instanceof TypeError ? new Error("The server does not answer. Is `candor serve` still running?") : error;
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Response>}
 */
async function send(method, path, body, signal) {
  await asking;
  const key = storedKey();
  /** @type {Record<string, string>} */
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body), signal }).catch((error) => {
    throw explained(error);
  });
  if (response.ok) return response;
  if (response.status === 401) {
    if (key === storedKey()) await askForKey();
    return send(method, path, body, signal);
  }
  const isOurs = response.headers.get("Content-Type")?.startsWith("application/json");
  throw new Error(isOurs ? (await response.json()).error : `The server answered with status ${response.status}.`);
}

/** @param {string} path */
export async function get(path) {
  return (await send("GET", path)).json();
}

/**
 * @param {string} path
 * @param {object} body
 */
export async function post(path, body) {
  return (await send("POST", path, body)).json();
}

/**
 * @param {string} path
 * @param {object} body
 */
export async function remove(path, body) {
  await send("DELETE", path, body);
}

/**
 * The objects of a reply that has one on each line. One that is an error is thrown.
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} signal
 * @param {(headers: Headers) => void} [onHeaders]
 */
export async function* stream(path, body, signal, onHeaders) {
  const response = await send("POST", path, body, signal);
  onHeaders?.(response.headers);
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch((error) => {
      throw explained(error);
    });
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const event = JSON.parse(line);
      if (event.error) throw new Error(event.error);
      yield event;
    }
  }
}
