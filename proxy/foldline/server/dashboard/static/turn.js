// What the model was sent in one turn: the note, where the recent steps began, and each edit.

import { failed } from "./chart.js";
import { h } from "./dom.js";
import { count, moment, whole } from "./format.js";
import { tag } from "./parts.js";
import { link } from "./place.js";

const MOST_MARKS = 500;

/** `find` has the text that is looked for in the note, and how many times the operator has asked for the next match. */
export function prompt(report, turn, find) {
  if (!turn) return h("section", { id: "turn" }, h("p", { class: "quiet" }, "This turn is no longer kept."));
  const { edits } = turn;
  const title = `What the model ${turn.shadow ? "would have been" : "was"} sent in turn ${whole(turn.number)}`;
  const about = [moment(turn.time), `${whole(turn.forwarded)} of ${count(turn.received, "token")}`, turn.request_id];
  // For the latest turn of an older release, the note is known although the rest is not.
  const text = turn.note ?? (!edits && turn.id === report.latest.id ? report.note : null);
  return h(
    "section",
    { id: "turn", "aria-label": "Turn" },
    h(
      "header",
      {},
      h(
        "div",
        {},
        h("h3", {}, title, " ", failed(turn) && tag(`Failed with ${turn.status}`, "bad")),
        h("p", { class: "remark" }, about.filter(Boolean).join(" · ")),
      ),
      steps(report, turn),
    ),
    h(
      "dl",
      { class: "outline" },
      part("Folded here", turn.why),
      part("Degraded", turn.degraded.join(" ")),
      part("Recent steps", recentSteps(turn)),
      part("Kept whole", excerpts(edits?.kept)),
      part("Looked up", turn.lookups.join("; ")),
      part("Recalled", excerpts(edits?.recalled)),
      part("Stubbed", excerpts(edits?.stubbed)),
    ),
    note(turn, text, find),
  );
}

function steps({ turns }, turn) {
  const index = turns.findIndex(({ id }) => id === turn.id);
  const step = (name, to, id) => h("a", { class: `button ${name}`, href: to ? link({ turn: id }) : null }, name);
  return h(
    "div",
    { class: "actions" },
    step("Previous", turns[index - 1], turns[index - 1]?.id),
    step("Next", turns[index + 1], turns[index + 1]?.id),
    step("Latest", turns[index + 1], null),
  );
}

const part = (name, content) =>
  content?.length > 0 && h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, content));

function recentSteps({ edits, messages }) {
  if (!edits) return "Not known. An older release sent this prompt, or its copy has expired.";
  const first = edits.recent_from;
  if (!first) return "Every message was sent. None had been folded.";
  if (!first.source) return "None. Every message had been folded.";
  return [
    `Messages ${whole(first.message)} to ${whole(messages)} were sent. Earlier ones were folded.`,
    excerpts([first]),
  ];
}

const excerpts = (list) =>
  list?.map(({ message, source, tokens, text }) =>
    h(
      "details",
      { "data-key": message },
      h("summary", {}, `Message ${whole(message)} `, h("span", { class: "quiet" }, `${source}, ${count(tokens, "token")}`)),
      text ? h("pre", {}, text) : h("p", { class: "remark" }, "No text is kept of it."),
    ),
  );

function note(turn, text, find) {
  const pieces = text && marked(text, find);
  const matches = text && (pieces.length - 1) / 2;
  const tools = h(
    "div",
    { class: "actions" },
    h("output", { class: "remark" }, find.text && `${whole(matches)}${matches === MOST_MARKS ? "+" : ""} found`),
    h("input", { id: "find", type: "search", value: find.text, placeholder: "Search the note", "aria-label": "Search the note" }),
    h("button", { id: "copy" }, find.copied ?? "Copy"),
  );
  const meaning = "The note is what the model reads in place of the folded messages.";
  return h(
    "div",
    { class: "note" },
    h("header", {}, h("div", {}, h("h3", {}, "Note"), h("p", { class: "remark" }, meaning)), text && tools),
    text
      ? h("pre", { id: "note", role: "region", "aria-label": "Note", tabindex: 0 }, pieces)
      : h("p", { class: "quiet" }, whyNoNote(turn)),
  );
}

function whyNoNote({ note_hidden: hidden, shadow, edits }) {
  if (hidden) return "This tenant's notes are hidden.";
  if (shadow) return "Shadow mode keeps no text.";
  return edits ? "This prompt had none." : "It is not known.";
}

/** Text and matches in turn. */
function marked(text, { text: wanted, skipped }) {
  if (!wanted) return [text];
  const literal = wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const matches = [...text.matchAll(new RegExp(literal, "gi"))].slice(0, MOST_MARKS);
  const pieces = [];
  let end = 0;
  matches.forEach(({ 0: match, index }, number) => {
    pieces.push(text.slice(end, index), h("mark", { "aria-current": number === skipped % matches.length && "true" }, match));
    end = index + match.length;
  });
  return [...pieces, text.slice(end)];
}
