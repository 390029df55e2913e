// The conversation that is open.

import { chart } from "./chart.js";
import { h } from "./dom.js";
import { count, dollars, moment, percent, short, whole } from "./format.js";
import { advice, cost, figure, projection, savedBy, sentence, signed, trouble } from "./parts.js";
import { link } from "./place.js";
import { toolReport } from "./tools.js";
import { prompt } from "./turn.js";

export const nothingOpen = (message) => h("section", { class: "card empty" }, h("p", { class: "quiet" }, message));

/** `at` is the index of the turn that the chart points at. Advice that the page already shows is in `advised`. */
export function detail({ report, turn }, { at, chartWidth, refusal, find, advised }) {
  const { figures } = report;
  const noFold = refusal ?? declined(report);
  return h(
    "section",
    { id: "detail", class: "card", "data-key": report.id, "aria-label": "Conversation" },
    heading(report),
    h("div", { role: "status" }, noFold && h("p", { class: "advice" }, h("b", {}, "No fold. "), sentence(noFold))),
    report.advice.map((one) => advice(advised.has(one.code) ? { ...one, remedy: "" } : one)),
    report.turns.length > 0 && chart(report, at, chartWidth),
    h(
      "dl",
      { class: "facts" },
      figure("Saved", signed(savedBy(figures), dollars), `${short(figures.saved_against_baseline)} tokens`),
      figure("Turns", whole(report.turn_count), [trouble(figures.failed_requests), " failed"]),
      figure("Folds", whole(figures.folds), count(figures.lookups, "look-up")),
      figure("Cache hits", percent(figures.cache_hit_rate), "of prompt tokens"),
      figure("Turns past overflow", whole(figures.requests_past_overflow), "too large as they came"),
      figure("Rework", whole(figures.rework_calls), "calls redone after a fold"),
      figure("Degraded", trouble(figures.degraded_requests), "served with a part missing"),
    ),
    figures.projected && projection(figures.projected),
    h(
      "div",
      { class: "halves" },
      h("div", {}, h("h3", {}, "Events"), events(report)),
      h("div", {}, h("h3", {}, "Cost"), cost(figures)),
    ),
    report.tools && toolReport(report.tools, "Tools"),
    prompt(report, turn, find),
  );
}

/** Why the latest request did not fold, if it was asked to. */
function declined({ events, latest, fold_requested: requested }) {
  if (requested) return null;
  return events.find(({ event, turn }) => event === "fold_declined" && turn === latest.id)?.why;
}

function heading({ id, label, user, tenant, model, strategy, shadow, fold_requested: requested }) {
  const about = [user && `user ${user}`, tenant, model, strategy, shadow && "shadow mode", id !== label && id];
  return h(
    "header",
    {},
    h("div", {}, h("h2", { dir: "auto" }, label), h("p", { class: "remark" }, about.filter(Boolean).join(" · "))),
    h(
      "div",
      { class: "actions" },
      h(
        "button",
        { id: "fold", "data-pending": requested },
        requested ? "Will fold next. Withdraw" : "Fold at the next request",
      ),
      h("button", { id: "forget", class: "danger" }, "Forget"),
    ),
  );
}

const NAMES = {
  auto_compact: "Fold",
  manual_compact: "Fold",
  overflow_detected: "Fold",
  shadow_compact: "Projected fold",
  fold_declined: "No fold",
  clear: "Cleared",
  degraded: "Degraded",
  summary: "Summary",
  delegate: "Delegated reading",
  embedding: "Embedding",
  lookup: "Look-up",
  failed: "Failed",
};

function events(report) {
  if (!report.events.length) return h("p", { class: "quiet" }, "Nothing has happened yet.");
  const numbers = new Map(report.turns.map((turn, index) => [turn.id, report.first_turn + index]));
  const row = ({ time, event, detail, why, turn, tokens_before: before, tokens_after: after }) => {
    const bad = ["degraded", "failed"].includes(event);
    return h(
      "li",
      { "data-key": `${time} ${event} ${detail}` },
      h("time", { class: "quiet" }, moment(time)),
      h(
        "div",
        {},
        h("b", { class: bad && "bad" }, NAMES[event] ?? event),
        " ",
        h("bdi", {}, before == null ? detail : `${short(before)} → ${short(after)}`),
        why && h("p", { class: "remark" }, sentence(why)),
      ),
      numbers.has(turn) && h("a", { class: "to-turn", href: link({ turn }) }, `Turn ${whole(numbers.get(turn))}`),
    );
  };
  return h("ol", { class: "events", "aria-label": "Events" }, report.events.toReversed().map(row));
}
