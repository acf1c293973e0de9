// A model's Markdown as elements. HTML in it stays text, and an image is only a link.
import { codeBlock, make } from "./dom.js";

const allowed = {
  ALLOWED_TAGS:
    "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr img li ol p pre strong table tbody td th thead tr ul".split(" "),
  ALLOWED_ATTR: ["align", "alt", "class", "href", "src", "start"],
  RETURN_DOM_FRAGMENT: true,
};

// In one paragraph. The time to pair them grows with their square, and a model can repeat itself for ever.
const mostMarks = 400;
// marked turns tabs into spaces, so in code they pass through it as a character that no text has.
const tabStandIn = "\uFDD0";

/** @param {string} text */
function hideTabsInCode(text) {
  /** @type {RegExpExecArray | null} */
  let fence = null;
  const lines = text.split("\n").map((line) => {
    if (!fence) fence = /^([ \t]*)(`{3,}(?=[^`]*$)|~{3,})/.exec(line);
    else if (line.trim().startsWith(fence[2])) fence = null;
    else if (line.startsWith(fence[1])) return fence[1] + line.slice(fence[1].length).replaceAll("\t", tabStandIn);
    return line;
  });
  return lines.join("\n");
}

marked.use({
  breaks: true,
  headerIds: false,
  mangle: false,
  // One that returns false leaves the work to marked; one that returns nothing says that there is no such thing here.
  tokenizer: {
    html() {},
    tag() {},
    del: (/** @type {string} */ rest) => (rest.startsWith("~~") ? false : undefined), // "~5 min (~300 s)"
    escape: (/** @type {string} */ rest) => (/^\\[()[\]]/.test(rest) ? undefined : false), // LaTeX's brackets.
    emStrong: (/** @type {string} */ rest) => (rest.split(/[*_]/, mostMarks).length < mostMarks ? false : undefined),
  },
  renderer: { checkbox: (/** @type {boolean} */ checked) => (checked ? "☑ " : "☐ ") },
});

/**
 * @param {string} text
 * @returns {Node}
 */
export function renderMarkdown(text) {
  let html;
  try {
    html = marked.parse(hideTabsInCode(text)).replaceAll(tabStandIn, "\t");
  } catch {
    return make("p", { className: "plain" }, text); // It is nested too deeply to be parsed.
  }
  // The fragment belongs to a document that loads nothing.
  const fragment = DOMPurify.sanitize(html, allowed);
  for (const image of fragment.querySelectorAll("img")) {
    const address = image.getAttribute("src") ?? "";
    image.replaceWith(make("a", { href: address }, image.alt || address));
  }
  for (const link of fragment.querySelectorAll("a")) {
    if (!/^(https?|mailto):/i.test(link.getAttribute("href") ?? "")) link.removeAttribute("href");
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer" });
  }
  for (const code of fragment.querySelectorAll("pre > code")) {
    const source = (code.textContent ?? "").replace(/\n$/, "");
    code.parentElement?.replaceWith(codeBlock(source, code.className.replace(/^language-/, "")));
  }
  return fragment;
}
