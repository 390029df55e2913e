// The sums over all conversations.

import { h } from "./dom.js";
import { count, day, dollars, fine, fineDollars, finePercent, percent, short, whole } from "./format.js";
import { advice, cost, figure, projection, savedBy, signed, table, trouble, whyNoCost } from "./parts.js";
import { place } from "./place.js";

const NAMED = 3; // accounts, in one piece of advice

export function headline({ overall: all }) {
  const { money } = all;
  const against = "against a client that compacts for itself";
  return h(
    "dl",
    { class: "headline card", "aria-label": "Totals" },
    figure(
      "Saved",
      [signed(savedBy(all), dollars), money?.baseline > 0 && h("small", {}, percent(money.saved / money.baseline))],
      money ? `${against}; ${dollars(money.paid.total)} paid` : whyNoCost(all),
    ),
    figure(
      "Tokens saved",
      signed(all.saved_against_baseline, short),
      `${short(all.tokens_saved)} against an endless window`,
    ),
    figure("Cache hit rate", percent(all.cache_hit_rate), `${short(all.tokens_cached)} tokens read from the cache`),
    figure("Folds", whole(all.folds), `in ${count(all.requests, "request")}`),
    figure("Failed", trouble(all.failed_requests), "requests answered with an error"),
    figure("Degraded", trouble(all.degraded_requests), "served without some part of Foldline"),
  );
}

/** Where the totals start, if that is after the first day that was asked for. */
export function range({ first_day: firstDay }) {
  const { since } = place();
  if (!since || !firstDay || firstDay <= since) return null;
  return h("p", { class: "remark range" }, `These totals start on ${day(firstDay)}. None are kept from the days before.`);
}

export function allAdvice({ advice: all, rows }) {
  const where = ({ code }) => {
    const seen = rows.filter((row) => row.advice.some((its) => its.code === code));
    const names = seen.slice(0, NAMED).map((row) => `${row.tenant} · ${row.model}`);
    return names.join(", ") + (seen.length > NAMED ? ` and ${seen.length - NAMED} more` : "");
  };
  return all.map((one) => advice(one, where(one)));
}

const GROUP_COLUMNS = {
  Group: (group) => group.name,
  Conversations: (group) => whole(group.conversations),
  "Cost per turn": (group) => fineDollars(group.cost_per_turn),
  "Cost each": (group) => fineDollars(group.cost_per_conversation),
  "Turns each": (group) => fine(group.turns_per_conversation),
  "Rework per turn": (group) => fine(group.rework_per_turn),
  Errors: (group) => finePercent(group.error_rate),
  "Seconds per turn": (group) => fine(group.seconds_per_turn),
};

export function rollout({ overall, comparison }) {
  if (!overall.projected && !comparison) return null;
  return h(
    "div",
    { class: "rollout card" },
    overall.projected && projection(overall.projected),
    comparison && measured(comparison),
  );
}

function measured({ live, shadow, verdict, left_out: leftOut }) {
  const groups = [
    { name: "Compacted", ...live },
    { name: "Shadowed", ...shadow },
  ];
  const why = "that changed group, or whose tenant and model the other group lacks";
  return h(
    "section",
    {},
    h("h3", {}, "The rollout's two groups, as measured"),
    h("p", { class: "verdict" }, verdict),
    table("Groups", groups, GROUP_COLUMNS, 1),
    leftOut > 0 && h("p", { class: "remark" }, `Leaves out ${count(leftOut, "conversation")} ${why}.`),
  );
}

const COLUMNS = {
  Tenant: (row) => row.tenant,
  Model: (row) => row.model,
  Requests: ({ figures }) => whole(figures.requests),
  Failed: ({ figures }) => trouble(figures.failed_requests),
  Degraded: ({ figures }) => trouble(figures.degraded_requests),
  Folds: ({ figures }) => whole(figures.folds),
  Rework: ({ figures }) => whole(figures.rework_calls),
  "Cache hits": ({ figures }) => percent(figures.cache_hit_rate),
  "Tokens saved": ({ figures }) => signed(figures.saved_against_baseline, short),
  Paid: ({ figures }) => dollars(figures.money?.paid.total),
  Saved: ({ figures }) => signed(figures.money?.saved, dollars),
};

export const breakdown = ({ overall, rows }) =>
  h(
    "div",
    { class: "breakdown" },
    h("section", { class: "card" }, h("h2", {}, "Total cost"), cost(overall)),
    h("section", { class: "card" }, h("h2", {}, "By tenant and model"), table("By tenant and model", rows, COLUMNS, 2)),
  );

const WORDS = {
  Fold: "One compaction. Older steps are replaced by a note, and the recent ones stay word for word.",
  "Compacting itself":
    "What the client would do without Foldline: send its whole history until it would compact, then pay for a " +
    "summary and go on from that. Savings are measured against this.",
  "Endless window": "The client's own requests, as if every one of them had fitted. No real client gets this.",
  "Turns past overflow": "Turns that were served although the client's own request would not have fitted the window.",
  "Look-up": "The model asked for something that had been left out, and Foldline gave it back.",
  Stubbed: "A tool's result of which the model was sent only a part, or a line that says it was left out.",
  "Terse and listed tools":
    "Definitions that were shortened to make room. A terse one lacks its prose, and a listed one is only a name.",
  Projected: "What a conversation in shadow mode would have come to. Its requests were really sent as they came.",
  Rework: "Tool calls that the model made again after their result was folded away. Test runs count too.",
  Degraded: "Requests served without some part, such as the store or a summary. A conversation's events say which.",
};

export const glossary = () =>
  h(
    "dl",
    { class: "glossary", "aria-label": "What the words mean" },
    Object.entries(WORDS).map(([word, meaning]) => figure(word, meaning)),
  );

export const welcome = (baseUrl) =>
  h(
    "section",
    { class: "card empty" },
    h("h2", {}, "No requests yet"),
    h("p", {}, "Give a client this base URL, and its conversations will show here."),
    h("p", {}, h("code", {}, baseUrl)),
    h("p", { class: "remark" }, "Or see it at work with no key: ", h("code", {}, "foldline demo")),
  );
