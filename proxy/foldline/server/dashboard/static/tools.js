// What tool definitions cost, and which of them the model never called.

import { h } from "./dom.js";
import { count, dollars, short, whole } from "./format.js";
import { table, tag } from "./parts.js";

const COLUMNS = {
  Tool: (tool) => tool.name,
  Use: (tool) => (tool.called ? "Called" : tag("Never called", "warning")),
  Requests: (tool) => whole(tool.requests),
  "Tokens each": (tool) => whole(Math.round(tool.tokens / tool.requests)),
  "Tokens in all": (tool) => short(tool.tokens),
};

/** `whose` opens the summary line, and keeps two reports apart. */
export function toolReport(report, whose) {
  const amount = (tokens, paid) => `${short(tokens)} tokens${paid == null ? "" : ` (${dollars(paid)})`}`;
  const unused = report.tools.filter((tool) => !tool.called).length;
  const all = `${count(report.tools.length, "definition")} took ${amount(report.tokens, report.paid)}.`;
  const waste = `The ${whole(unused)} never called took ${amount(report.never_called_tokens, report.never_called_paid)}.`;
  return h(
    "details",
    { class: "tools", "data-key": whose },
    h("summary", {}, h("b", {}, `${whose}:`), ` ${all} ${unused ? waste : "Each was called."}`),
    table(`Tool definitions: ${whose}`, report.tools, COLUMNS, 2),
  );
}

export function toolsByTenant(reports) {
  if (!reports.length) return null;
  return h(
    "section",
    { class: "card", "aria-label": "Tool definitions" },
    h("h2", {}, "Tool definitions"),
    reports.map((report) => toolReport(report, report.tenant)),
    h("p", { class: "remark" }, "Every request pays for its definitions. Remove unused ones in the client."),
  );
}
