// Pieces that the totals and a single conversation both show.

import { h, svg } from "./dom.js";
import { count, dollars, percent, short, whole } from "./format.js";

const PAID = {
  input: "Input",
  cache_read: "Cache reads",
  cache_write: "Cache writes",
  output: "Output",
  side_calls: "Side calls",
};

export const net = (money) => h("span", { class: money?.net < 0 && "bad" }, dollars(money?.net));

export const degraded = (number) => h("span", { class: number > 0 && "bad" }, whole(number));

export const savedShare = (figures) => percent(figures.tokens_saved / (figures.tokens_received || 1));

export const figure = (name, value, remark) =>
  h("div", {}, h("dt", {}, name), h("dd", {}, value), remark && h("dd", { class: "remark" }, remark));

export const bar = (share, kind) =>
  svg(
    "svg",
    { class: `bar ${kind}`, "aria-hidden": "true" },
    svg("rect", { width: `${(100 * Math.min(share || 0, 1)).toFixed(1)}%`, height: "100%" }),
  );

/** `columns` gives each heading its cell. The first `words` columns hold text, and the rest figures. */
export function table(name, rows, columns, words) {
  const cells = (tag, contents) =>
    h(
      "tr",
      {},
      contents.map((content, index) => h(tag, { class: index >= words && "number" }, content)),
    );
  const head = h("thead", {}, cells("th", Object.keys(columns)));
  const body = h(
    "tbody",
    {},
    rows.map((row) =>
      cells(
        "td",
        Object.values(columns).map((cell) => cell(row)),
      ),
    ),
  );
  return h("div", { class: "scroll", role: "region", "aria-label": name, tabindex: 0 }, h("table", {}, head, body));
}

export function cost({ money }) {
  if (!money)
    return h("p", { class: "quiet" }, "Unknown: no call had a known price. Set one under models in the settings.");
  const { paid, uncompacted, estimated_requests: estimated, unpriced_calls: unpriced } = money;
  const compared = (name, amount, kind) =>
    h(
      "div",
      {},
      h("dt", {}, name),
      h("dd", {}, bar(amount / Math.max(paid.total, uncompacted), kind), dollars(amount)),
    );
  return [
    h(
      "dl",
      { class: "compared" },
      compared("Uncompacted", uncompacted, "history"),
      compared("Paid", paid.total, "forwarded"),
    ),
    h(
      "dl",
      { class: "pairs" },
      Object.entries(PAID).map(([kind, name]) => figure(name, dollars(paid[kind]))),
    ),
    h("dl", { class: "pairs sum" }, figure("Net saving", net(money))),
    estimated > 0 &&
      h("p", { class: "remark" }, `Estimated for ${count(estimated, "answer")} that came with no usage.`),
    unpriced > 0 && h("p", { class: "remark" }, `Leaves out ${count(unpriced, "call")} of unknown price.`),
  ];
}

export function savedRemark(figures) {
  const shadow = figures.shadow_tokens_saved;
  return shadow
    ? `${short(shadow)} more in shadow mode`
    : `${savedShare(figures)} of ${short(figures.tokens_received)} received`;
}
