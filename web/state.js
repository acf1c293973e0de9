// What every view needs to know of the server, kept fresh while the page is seen.
import { get } from "./api.js";
import { byId, showProblem } from "./dom.js";

/**
 * @typedef {object} State
 * @property {Status} status
 * @property {StoredModel[]} library
 */

const secondsBetweenListings = 10;

/** @type {Array<(state: State) => void>} */
const watchers = [];
/** @type {StoredModel[] | null} */
let library = null;

/** @param {(state: State) => void} watcher Called about once a second. */
export function watch(watcher) {
  watchers.push(watcher);
}

/**
 * @param {boolean} lists Whether to ask for the stored models too.
 * @returns {Promise<Status | null>} Null if the server did not answer, which the page then says.
 */
export async function refresh(lists = true) {
  const trouble = byId("trouble", HTMLElement);
  try {
    /** @type {StoredModel[]} */
    const models = lists || !library ? (await get("api/tags")).models : library;
    library = models;
    /** @type {Status} */
    const status = await get("candor/status");
    showProblem(trouble, "");
    for (const watcher of watchers) watcher({ status, library: models });
    return status;
  } catch (error) {
    showProblem(trouble, error);
    return null;
  }
}

export async function keepFresh() {
  for (let second = 0; ; second += 1) {
    if (!document.hidden) await refresh(second % secondsBetweenListings === 0);
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}
