// The sums over all conversations.

import { h } from "./dom.js";
import { count, dollars, percent, short, whole } from "./format.js";
import { cost, degraded, figure, net, savedRemark, savedShare, table } from "./parts.js";

export function headline({ overall: all }) {
  const { money } = all;
  return h(
    "dl",
    { class: "headline card", "aria-label": "Totals" },
    figure("Tokens saved", short(all.tokens_saved), savedRemark(all)),
    figure(
      "Net saving",
      net(money),
      money ? `${dollars(money.paid.total)} paid, ${dollars(money.uncompacted)} uncompacted` : "no price is known",
    ),
    figure("Cache hit rate", percent(all.cache_hit_rate), `${short(all.tokens_cached)} tokens from the cache`),
    figure("Folds", whole(all.folds), `${count(all.rework_calls, "call")} of rework`),
    figure(
      "Turns past overflow",
      whole(all.requests_past_overflow),
      `${count(all.overflows_recovered, "overflow")} recovered`,
    ),
    figure("Degraded", degraded(all.degraded_requests), `of ${count(all.requests, "request")}`),
  );
}

const COLUMNS = {
  Tenant: (row) => row.tenant,
  Model: (row) => row.model,
  Requests: ({ figures }) => whole(figures.requests),
  Saved: ({ figures }) => [short(figures.tokens_saved), " ", h("span", { class: "quiet" }, `(${savedShare(figures)})`)],
  "Cache hits": ({ figures }) => percent(figures.cache_hit_rate),
  Folds: ({ figures }) => whole(figures.folds),
  Degraded: ({ figures }) => degraded(figures.degraded_requests),
  Paid: ({ figures }) => dollars(figures.money?.paid.total),
  Uncompacted: ({ figures }) => dollars(figures.money?.uncompacted),
  Net: ({ figures }) => net(figures.money),
};

export const breakdown = ({ overall, rows }) =>
  h(
    "div",
    { class: "breakdown" },
    h("section", { class: "card" }, h("h2", {}, "Total cost"), cost(overall)),
    h("section", { class: "card" }, h("h2", {}, "By tenant and model"), table("By tenant and model", rows, COLUMNS, 2)),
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
