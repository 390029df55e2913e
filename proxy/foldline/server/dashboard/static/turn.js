// What the model was sent in one turn: which messages, each edit, and the note. All its stored text can be searched.

import { failed } from "./chart.js";
import { h } from "./dom.js";
import { count, moment, whole } from "./format.js";
import { sentence, tag } from "./parts.js";
import { link } from "./place.js";
import { lines, MOST_MARKS } from "./text.js";

/** `find` has the text that is looked for, and how many times the operator has asked for the next match. */
export function prompt(report, turn, find) {
  if (!turn) return h("section", { id: "turn" }, h("p", { class: "quiet" }, "This turn is no longer kept."));
  const stored = h("div", {}, outline(turn, find.text), turn.reached_model && note(report, turn, find));
  const marks = stored.querySelectorAll("mark");
  marks[find.skipped % marks.length]?.setAttribute("aria-current", "true");
  for (const mark of marks) mark.closest("details")?.setAttribute("open", "");
  return h(
    "section",
    { id: "turn", "aria-label": "Turn" },
    heading(report, turn),
    turn.reached_model && search(turn, find, marks.length),
    stored,
  );
}

function heading(report, turn) {
  const number = whole(turn.number);
  const sent = turn.shadow ? "would have been sent" : "was sent";
  const title = turn.reached_model ? `What the model ${sent} in turn ${number}` : `Turn ${number} reached no model`;
  const size = turn.reached_model && `${whole(turn.forwarded)} of ${count(turn.received, "token")}`;
  return h(
    "header",
    {},
    h(
      "div",
      {},
      h("h3", {}, title, " ", failed(turn) && tag(`Failed with ${turn.status}`, "bad")),
      h("p", { class: "remark" }, [moment(turn.time), size, turn.request_id].filter(Boolean).join(" · ")),
    ),
    steps(report, turn),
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

/** Foldline does not store the recent steps, so finding nothing must not read as "the model did not have it". */
function search(turn, find, found) {
  const label = "Search this turn";
  let outcome = turn.not_stored;
  if (found) {
    const total = `${whole(found)}${found < MOST_MARKS ? "" : "+"}`;
    outcome = [h("b", {}, "The model had it."), ` Match ${whole((find.skipped % found) + 1)} of ${total}.`];
  } else if (find.text.trim()) {
    outcome = [h("b", {}, "Not in the stored text."), ` ${turn.not_stored}`];
  }
  return h(
    "div",
    { class: "search" },
    h("input", { id: "find", type: "search", value: find.text, placeholder: label, "aria-label": label }),
    h("output", { class: "remark" }, outcome),
  );
}

function outline(turn, wanted) {
  const edits = turn.reached_model ? turn.edits : null;
  const texts = (list, size = wholeSize) => list?.map((one) => excerpt(one, wanted, size));
  return h(
    "dl",
    { class: "outline" },
    part("Command", turn.command && `/context ${turn.command}`),
    part("Folded here", turn.why),
    part("Degraded", sentence(turn.degraded.join(" ")).filter(Boolean)),
    part("Messages", sentence(turn.sent)),
    part("First recent", edits?.recent_from?.source && texts([edits.recent_from])),
    part("Kept whole", texts(edits?.kept)),
    part("Looked up", turn.lookups.join("; ")),
    part("Recalled", texts(edits?.recalled, addedSize)),
    part("Found nothing", texts(edits?.not_found, addedSize)),
    part("Stubbed", texts(edits?.stubbed, stubbedSize)),
    part("Terse tools", turn.terse_tools.join(", ")),
    part("Listed tools", turn.listed_tools.join(", ")),
  );
}

const part = (name, content) =>
  content?.length > 0 && h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, content));

// Each takes the tokens that the model was sent, which an older release did not store, and those of the client's message.
const wholeSize = (sent, tokens) => count(tokens, "token");
const addedSize = (sent) => (sent == null ? "size unknown" : count(sent, "token"));
const stubbedSize = (sent, tokens) => `${whole(sent)} of ${count(tokens, "token")}`;

function excerpt({ message, source, tokens, sent_tokens: sent, text, cut }, wanted, size) {
  return h(
    "details",
    { "data-key": message },
    h("summary", {}, `Message ${whole(message)} `, h("span", { class: "quiet" }, `${source}, ${size(sent, tokens)}`)),
    text ? h("pre", {}, lines(text, wanted)) : h("p", { class: "remark" }, "No text is stored of it."),
    text && cut && h("p", { class: "remark" }, "Only this start is stored. The model was sent the whole message."),
  );
}

function note(report, turn, find) {
  // For the latest turn of an older release, the note is known although the rest is not.
  const text = turn.note ?? (!turn.edits && turn.id === report.latest.id ? report.note : null);
  const meaning = "The note is what the model reads in place of the folded messages.";
  return h(
    "div",
    { class: "note" },
    h(
      "header",
      {},
      h("div", {}, h("h3", {}, "Note"), h("p", { class: "remark" }, meaning)),
      text && h("button", { id: "copy" }, find.copied ?? "Copy"),
    ),
    text
      ? h("pre", { id: "note", role: "region", "aria-label": "Note", tabindex: 0 }, lines(text, find.text))
      : h("p", { class: "quiet" }, whyNoNote(turn)),
  );
}

function whyNoNote({ note_hidden: hidden, shadow, edits }) {
  if (hidden) return "This tenant's notes are hidden.";
  if (shadow) return "Shadow mode keeps no text.";
  return edits ? "This prompt had none." : "It is not known.";
}
