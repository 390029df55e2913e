// Text that the model was sent, with the operator's search marked in it.

import { h } from "./dom.js";

export const MOST_MARKS = 500; // in one text; more would make typing slow

// A line's direction is that of its first letter after any label, such as "[user 1]".
const FIRST_LETTER = /^(?:\s*\[[^\]]*\])?\P{L}*(\p{L})/u;
const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Nko}\p{sc=Syriac}\p{sc=Thaana}]/u;

/** Each line in the direction of its own script, with `wanted` marked in any case and with any spacing. */
export function lines(text, wanted) {
  const literal = wanted.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pattern = literal && new RegExp(`(${literal.replace(/\s+/g, "\\s+")})`, "i");
  let marks = 0;
  const marked = (piece, index) => (index % 2 && marks++ < MOST_MARKS ? h("mark", {}, piece) : piece);
  return text.split(/(?<=\n)/).map((line) => {
    const dir = RIGHT_TO_LEFT.test(FIRST_LETTER.exec(line)?.[1]) && "rtl";
    return h("div", { dir }, pattern ? line.split(pattern).map(marked) : line);
  });
}
