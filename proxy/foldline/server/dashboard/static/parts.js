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

/** A saving, which shows in red where it is a loss. */
export const signed = (amount, format) => h("span", { class: amount < 0 && "bad" }, format(amount));

/** A count that ought to be zero. */
export const trouble = (number) => h("span", { class: number > 0 && "bad" }, whole(number));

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

/** A sentence from the API, in which backticks mark a setting or a command. */
export const sentence = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));

export const tag = (text, kind = "") => h("span", { class: `tag ${kind}` }, text);

export const advice = ({ code, problem, remedy }, where) =>
  h(
    "p",
    { class: "advice", "data-key": code },
    h("b", {}, problem),
    " ",
    sentence(remedy),
    where && h("span", { class: "remark" }, ` Seen in ${where}.`),
  );

const noneServed = (figures) => figures.requests === figures.failed_requests;

/** In dollars. Where nothing was served, nothing was saved, whatever the price. */
export const savedBy = (figures) => figures.money?.saved ?? (noneServed(figures) ? 0 : null);

export function whyNoCost(figures) {
  if (!figures.requests) return "There was no request.";
  if (noneServed(figures)) return "No request was served.";
  return sentence("No price is known. Set one under `models`.");
}

export function cost(figures) {
  const { money } = figures;
  if (!money) return h("p", { class: "quiet" }, whyNoCost(figures));
  const { paid, baseline, uncompacted, estimated_requests: estimated, unpriced_calls: unpriced } = money;
  const compared = (name, amount, kind) =>
    h(
      "div",
      {},
      h("dt", {}, name),
      h("dd", {}, bar(amount / Math.max(paid.total, baseline, uncompacted), kind), dollars(amount)),
    );
  return [
    h(
      "dl",
      { class: "compared" },
      compared("Endless window", uncompacted, "history"),
      compared("Compacting itself", baseline, "baseline"),
      compared("Paid", paid.total, "forwarded"),
    ),
    h(
      "dl",
      { class: "pairs" },
      Object.entries(PAID).map(([kind, name]) => figure(name, dollars(paid[kind]))),
    ),
    h("dl", { class: "pairs sum" }, figure("Saved against compacting itself", signed(money.saved, dollars))),
    h("dl", { class: "pairs flush" }, figure("Against an endless window", signed(money.net, dollars))),
    estimated > 0 &&
      h("p", { class: "remark" }, `Estimated for ${count(estimated, "answer")} that came with no usage.`),
    unpriced > 0 && h("p", { class: "remark" }, `Leaves out ${count(unpriced, "call")} of unknown price.`),
  ];
}

/** What shadow mode would have saved. It stands beside the live figures, never in their place. */
export const projection = ({ requests, folds, tokens_saved: tokens, paid, saved }) =>
  h(
    "section",
    { class: "projection", "aria-label": "Projected" },
    h("h3", {}, "If shadow mode were live ", tag("Projected", "shadow")),
    h(
      "dl",
      {},
      figure("Would save", signed(saved, dollars), paid > 0 && `${percent(saved / paid)} of ${dollars(paid)} paid`),
      figure("Tokens", short(tokens), `in ${count(requests, "request")}`),
      figure("Folds", whole(folds), "side calls left out"),
    ),
  );
