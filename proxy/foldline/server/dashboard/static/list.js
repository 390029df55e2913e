// The list of conversations. It is one stop for the Tab key, and the arrow keys move within it.

import { failed } from "./chart.js";
import { h } from "./dom.js";
import { ago, count, dollars, short, whole } from "./format.js";
import { signed, tag } from "./parts.js";
import { link, place, trail } from "./place.js";

const ORDERS = { "": "Latest", cost: "Cost", saving: "Saving" };

/** `byRequestId` is the turn that the search has found, if it is a request id. */
export function list(page, openId, byRequestId) {
  const { search = "", order = "", cursor } = place();
  const rows = page.conversations;
  const stop = rows.find((row) => row.id === openId) ?? rows[0];
  const entries = rows.map((row) => entry(row, row.id === openId, row === stop));
  if (byRequestId) entries.unshift(found(byRequestId));
  return h(
    "nav",
    { class: "card list", "aria-label": "Conversations" },
    h(
      "header",
      {},
      h("h2", {}, "Conversations"),
      h(
        "select",
        { id: "order", "aria-label": "Order" },
        Object.entries(ORDERS).map(([value, name]) => h("option", { value, selected: value === order }, name)),
      ),
      h("input", {
        id: "search",
        type: "search",
        value: search,
        maxlength: 256,
        placeholder: "Label, id, user or request id",
        "aria-label": "Search conversations",
      }),
    ),
    // Another page is another element, so it starts at its top.
    entries.length
      ? h("ul", { "data-key": `${cursor} ${order} ${search}` }, entries)
      : h("p", { class: "quiet" }, whyNone()),
    h(
      "footer",
      {},
      cursor && h("a", { class: "back", href: link({ cursor: trail().slice(0, -1).join() }) }, order ? "Back" : "Newer"),
      page.next &&
        h("a", { class: "onward", href: link({ cursor: [...trail(), page.next].join() }) }, order ? "More" : "Older"),
    ),
  );
}

function whyNone() {
  const { search, since, until } = place();
  if (search) return "Nothing matches.";
  if (since || until) return "None is kept from these days. Conversations expire sooner than the totals do.";
  return "None to show. A conversation is listed from its second request.";
}

function entry({ id, label, user, tenant, model, shadow, turn_count: turns, latest, figures, advice }, isOpen, isStop) {
  const { money, projected } = figures;
  const [saved, tokens] = shadow
    ? [projected?.saved, projected?.tokens_saved]
    : [money?.saved, figures.saved_against_baseline];
  const saving = saved == null ? [signed(tokens, short), " tokens"] : signed(saved, dollars);
  return h(
    "li",
    { "data-key": id },
    h(
      "a",
      { href: link({ conversation: id, turn: null }), "aria-current": isOpen && "true", tabindex: isStop ? 0 : -1 },
      h("b", { dir: "auto" }, label),
      line([user, tenant, model].filter(Boolean).join(" · "), ago(latest.time)),
      line(
        [count(turns, "turn"), money && ` · ${dollars(money.paid.total)}`],
        [saving, shadow ? " projected" : " saved"],
      ),
      h(
        "div",
        { class: "tags" },
        shadow && tag("Shadow", "shadow"),
        failed(latest) && tag("Failing", "bad"),
        advice.length > 0 && tag("Has advice", "warning"),
      ),
    ),
  );
}

const line = (left, right) => h("div", { class: "sides" }, h("span", {}, left), h("span", {}, right));

const found = ({ conversation, id, label, number, time }) =>
  h(
    "li",
    {},
    h(
      "a",
      { class: "to-turn", href: link({ conversation, turn: id }) },
      h("b", { dir: "auto" }, label),
      line(`Turn ${whole(number)} has this request id`, ago(time)),
    ),
  );
