// A model's Markdown as elements. HTML in it stays text, and an image is only a link.
import { codeBlock, make } from "./dom.js";

const allowed = {
  ALLOWED_TAGS:
    "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr img li ol p pre strong table tbody td th thead tr ul".split(" "),
  ALLOWED_ATTR: ["align", "alt", "class", "href", "src", "start"],
  RETURN_DOM_FRAGMENT: true,
};

marked.use({
  breaks: true,
  headerIds: false,
  mangle: false,
  tokenizer: { html() {}, tag() {} },
  renderer: { checkbox: (/** @type {boolean} */ checked) => (checked ? "☑ " : "☐ ") },
});

/**
 * @param {string} text
 * @returns {Node}
 */
export function renderMarkdown(text) {
  let html;
  try {
    html = marked.parse(text);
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
