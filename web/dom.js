// Making and finding elements. A string that is given as a child is always text.

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (found instanceof type) return found;
  throw new Error(`the page has no ${type.name} #${id}`);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function button(label, onclick) {
  return make("button", { type: "button", onclick }, label);
}

/**
 * @param {HTMLElement} place
 * @param {unknown} problem An Error or a text. An empty one hides the place.
 */
export function showProblem(place, problem) {
  const text = problem instanceof Error ? problem.message : String(problem);
  if (place.textContent !== text) place.textContent = text;
  place.hidden = text === "";
}

/** @param {string} text */
async function copy(text) {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  // Over plain HTTP from another machine, a page has no clipboard object.
  /** @param {ClipboardEvent} event */
  const fill = (event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  if (!document.execCommand("copy")) throw new Error("the browser refused");
}

/** @param {() => string} text */
export function copyButton(text) {
  const element = button("Copy", async () => {
    element.textContent = await copy(text()).then(
      () => "Copied",
      () => "Not copied",
    );
    setTimeout(() => (element.textContent = "Copy"), 1500);
  });
  return element;
}

/**
 * @param {string} code
 * @param {string} title
 */
export function codeBlock(code, title) {
  const caption = make(
    "figcaption",
    {},
    make("span", {}, title),
    copyButton(() => code),
  );
  return make("figure", { className: "code" }, caption, make("pre", { tabIndex: 0 }, make("code", {}, code)));
}
