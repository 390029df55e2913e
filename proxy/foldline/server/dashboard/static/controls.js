// The bar at the top: whether the figures are live, and whose and of which days they are.

import { token } from "./api.js";
import { h } from "./dom.js";
import { moment } from "./format.js";
import { place } from "./place.js";

// While a year is typed, a date field passes through the years 2, 20 and 202. These bounds make those invalid.
const DATE_BOUNDS = { min: "2000-01-01", max: "9999-12-31" };

export const brand = () => h("h1", {}, h("img", { src: "dashboard/icon.svg", alt: "" }), "Foldline");

/** They are shown without `data` too, so that a filter which was refused can be corrected. */
export function controls({ data, problem, tenants }) {
  const { tenant = "" } = place();
  const option = (value, name) => h("option", { value, "data-key": value, selected: value === tenant }, name);
  const names = [...new Set([...tenants, tenant])].filter(Boolean).sort();
  const chosen = dates(data?.totals);
  const date = (id, name) => h("input", { id, type: "date", "aria-label": name, value: chosen[id], ...DATE_BOUNDS });
  return [
    data && h("span", { class: problem ? "pulse bad" : "pulse" }, problem ? `As of ${moment(data.time)}` : "Live"),
    h(
      "span",
      { class: "dates", title: "The days that the totals and the list cover, in UTC" },
      date("since", "First day"),
      "to",
      date("until", "Last day"),
    ),
    h(
      "select",
      { id: "tenant", "aria-label": "Tenant" },
      option("", "All tenants"),
      names.map((name) => option(name, name)),
    ),
    h("button", { id: "csv", "aria-label": "Download the totals as CSV" }, "CSV"),
    token.get() && h("button", { id: "sign-out" }, "Sign out"),
  ];
}

/** Those that were chosen, else all that the totals cover. */
export const dates = (totals) => ({
  since: place().since ?? totals?.since.slice(0, 10) ?? "",
  until: place().until ?? totals?.last_day ?? "",
});
