// The list of conversations, and the one that is open.

import { chart } from "./chart.js";
import { h } from "./dom.js";
import { ago, count, moment, percent, short, whole } from "./format.js";
import { bar, cost, degraded, figure, net, savedShare, table } from "./parts.js";

/** `link` gives the address of the page with some part of its place changed. */
export function list(page, place, link) {
  const entry = ({ id, label, tenant, model, latest, figures }) =>
    h(
      "li",
      { "data-key": id },
      h(
        "a",
        { href: link({ conversation: id }), "aria-current": id === place.conversation && "true" },
        h("b", { dir: "auto" }, label),
        h("span", {}, ago(latest.time)),
        h("span", {}, `${tenant} · ${model}`),
        h("span", {}, `${savedShare(figures)} saved`),
        bar(latest.budget && latest.forwarded / latest.budget, "forwarded"),
        h("span", {}, short(latest.forwarded), latest.budget != null && ` of ${short(latest.budget)}`),
      ),
    );
  return h(
    "nav",
    { class: "card list", "aria-label": "Conversations" },
    h("h2", {}, "Conversations"),
    page.conversations.length
      ? h("ul", {}, page.conversations.map(entry))
      : h("p", { class: "quiet" }, "None to show. A conversation is listed from its second request."),
    h(
      "footer",
      {},
      place.cursor && h("a", { class: "newest", href: link({ cursor: null }) }, "Newest"),
      page.next && h("a", { class: "older", href: link({ cursor: page.next }) }, "Older"),
    ),
  );
}

export const nothingOpen = (message) => h("section", { class: "card empty" }, h("p", { class: "quiet" }, message));

export function detail(report, pointedAt, chartWidth) {
  const { figures, turns } = report;
  const first = Math.max(figures.requests - turns.length, 0) + 1;
  return h(
    "section",
    { id: "detail", class: "card", "data-key": report.id, "aria-label": "Conversation" },
    heading(report),
    turns.length > 0 && chart(turns, first, Math.min(pointedAt ?? Infinity, turns.length - 1), chartWidth),
    h(
      "dl",
      { class: "facts" },
      figure("Requests", whole(figures.requests)),
      report.shadow
        ? figure("Would save", short(figures.shadow_tokens_saved))
        : figure("Saved", short(figures.tokens_saved)),
      figure("Net saving", net(figures.money)),
      figure("Cache hits", percent(figures.cache_hit_rate)),
      figure("Folds", whole(figures.folds)),
      figure("Past overflow", count(figures.requests_past_overflow, "turn")),
      figure("Rework", count(figures.rework_calls, "call")),
      figure("Degraded", degraded(figures.degraded_requests)),
    ),
    h(
      "div",
      { class: "halves" },
      h("div", {}, h("h3", {}, "Events"), events(report)),
      h("div", {}, h("h3", {}, "Cost"), cost(figures)),
    ),
    h("h3", {}, "Note"),
    note(report),
  );
}

function heading({ label, tenant, model, strategy, shadow, fold_requested: requested }) {
  const about = [
    tenant,
    model,
    strategy,
    ...(shadow ? ["shadow mode: the chart shows what would have been forwarded"] : []),
  ];
  return h(
    "header",
    {},
    h("div", {}, h("h2", { dir: "auto" }, label), h("p", { class: "remark" }, about.join(" · "))),
    h(
      "div",
      { class: "actions" },
      // Unlike `disabled`, this leaves the focus where it is.
      h(
        "button",
        { id: "fold", "aria-disabled": String(requested) },
        requested ? "Will fold at the next request" : "Fold at the next request",
      ),
      h("button", { id: "forget", class: "danger" }, "Forget"),
    ),
  );
}

const EVENT_COLUMNS = {
  Time: (event) => moment(event.time),
  Event: (event) => [
    h("span", { class: event.event === "degraded" && "bad" }, event.event),
    " ",
    h("span", { class: "quiet" }, event.detail),
  ],
  Tokens: (event) => event.tokens_before != null && `${short(event.tokens_before)} → ${short(event.tokens_after)}`,
  Saved: (event) => event.tokens_saved != null && short(event.tokens_saved),
};

function events(report) {
  if (!report.events.length) return h("p", { class: "quiet" }, "Nothing has happened yet.");
  return table("Events", report.events.toReversed(), EVENT_COLUMNS, 2);
}

function note(report) {
  if (report.note_hidden) return h("p", { class: "quiet" }, "This tenant's notes are hidden.");
  if (!report.note) return h("p", { class: "quiet" }, "None. A note stands in for the steps that were folded.");
  return h("pre", { role: "region", "aria-label": "Note", tabindex: 0 }, report.note);
}
