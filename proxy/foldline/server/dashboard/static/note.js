// A turn's note, which can be searched and copied.

import { h } from "./dom.js";
import { whole } from "./format.js";

const MOST_MARKS = 500;
// A line's direction is that of its first letter after any label, such as "[user 1]".
const FIRST_LETTER = /^(?:\s*\[[^\]]*\])?\P{L}*(\p{L})/u;
const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Nko}\p{sc=Syriac}\p{sc=Thaana}]/u;

/** `find` has the text that is looked for, and how many times the operator has asked for the next match. */
export function note(text, whyNone, find) {
  const meaning = "The note is what the model reads in place of the folded messages.";
  const heading = h("div", {}, h("h3", {}, "Note"), h("p", { class: "remark" }, meaning));
  if (!text) return h("div", { class: "note" }, h("header", {}, heading), h("p", { class: "quiet" }, whyNone));

  const shown = h("pre", { id: "note", role: "region", "aria-label": "Note", tabindex: 0 }, lines(text, find.text));
  const marks = shown.querySelectorAll("mark");
  marks[find.skipped % marks.length]?.setAttribute("aria-current", "true");
  const label = "Search the note";
  const tools = h(
    "div",
    { class: "actions" },
    h("output", { class: "remark" }, find.text && `${whole(marks.length)}${marks.length < MOST_MARKS ? "" : "+"} found`),
    h("input", { id: "find", type: "search", value: find.text, placeholder: label, "aria-label": label }),
    h("button", { id: "copy" }, find.copied ?? "Copy"),
  );
  return h("div", { class: "note" }, h("header", {}, heading, tools), shown);
}

/** Each line in the direction of its own script, with `wanted` marked. */
export function lines(text, wanted) {
  const pattern = wanted && new RegExp(`(${wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  let marks = 0;
  const marked = (piece, index) => (index % 2 && marks++ < MOST_MARKS ? h("mark", {}, piece) : piece);
  return text.split(/(?<=\n)/).map((line) => {
    const dir = RIGHT_TO_LEFT.test(FIRST_LETTER.exec(line)?.[1]) && "rtl";
    return h("div", { dir }, pattern ? line.split(pattern).map(marked) : line);
  });
}
