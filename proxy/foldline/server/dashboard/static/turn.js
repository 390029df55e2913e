// What the model was sent in one turn: the note, where the recent steps began, and each edit.

import { failed } from "./chart.js";
import { h } from "./dom.js";
import { count, moment, whole } from "./format.js";
import { lines, note } from "./note.js";
import { tag } from "./parts.js";
import { link } from "./place.js";

export function prompt(report, turn, find) {
  if (!turn) return h("section", { id: "turn" }, h("p", { class: "quiet" }, "This turn is no longer kept."));
  const { edits } = turn;
  const sent = turn.shadow || turn.command ? "would have been sent" : "was sent";
  const title = `What the model ${sent} in turn ${whole(turn.number)}`;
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
      part("Command", turn.command && `/context ${turn.command}, which Foldline answered itself`),
      part("Folded here", turn.why),
      part("Degraded", turn.degraded.join(" ")),
      part("Recent steps", recentSteps(turn)),
      part("Kept whole", excerpts(edits?.kept)),
      part("Looked up", turn.lookups.join("; ")),
      part("Recalled", excerpts(edits?.recalled)),
      part("Stubbed", excerpts(edits?.stubbed)),
    ),
    note(text, whyNoNote(turn), find),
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
    h("p", {}, `Messages ${whole(first.message)} to ${whole(messages)} were sent. Earlier ones were folded.`),
    excerpts([first]),
  ];
}

const excerpts = (list) =>
  list?.map(({ message, source, tokens, text }) =>
    h(
      "details",
      { "data-key": message },
      h("summary", {}, `Message ${whole(message)} `, h("span", { class: "quiet" }, `${source}, ${count(tokens, "token")}`)),
      text ? h("pre", {}, lines(text)) : h("p", { class: "remark" }, "No text is kept of it."),
    ),
  );

function whyNoNote({ note_hidden: hidden, shadow, edits }) {
  if (hidden) return "This tenant's notes are hidden.";
  if (shadow) return "Shadow mode keeps no text.";
  return edits ? "This prompt had none." : "It is not known.";
}
