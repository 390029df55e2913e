// The bar at the top: whether the figures are live, and whose and of which days they are.

import { token } from "./api.js";
import { h } from "./dom.js";
import { moment } from "./format.js";
import { place } from "./place.js";

export const brand = () => h("h1", {}, h("img", { src: "dashboard/icon.svg", alt: "" }), "Foldline");

export function controls({ totals, time }, stale) {
  const { tenant = "" } = place();
  const option = (value, name) => h("option", { value, "data-key": value, selected: value === tenant }, name);
  const tenants = [...new Set([...totals.tenants, tenant])].filter(Boolean).sort();
  const date = (id, name) => h("input", { id, type: "date", "aria-label": name, value: dates(totals)[id] });
  return [
    h("span", { class: stale ? "pulse bad" : "pulse" }, stale ? `As of ${moment(time)}` : "Live"),
    h(
      "span",
      { class: "dates", title: "The days that the totals cover, in UTC" },
      date("since", "First day"),
      "to",
      date("until", "Last day"),
    ),
    h(
      "select",
      { id: "tenant", "aria-label": "Tenant" },
      option("", "All tenants"),
      tenants.map((name) => option(name, name)),
    ),
    h("button", { id: "csv", "aria-label": "Download the totals as CSV" }, "CSV"),
    token.get() && h("button", { id: "sign-out" }, "Sign out"),
  ];
}

/** Those that were chosen, else all that the totals cover. */
export const dates = (totals) => ({
  since: place().since ?? totals.since.slice(0, 10),
  until: place().until ?? totals.until.slice(0, 10),
});
