// The page is a function of `state` and of the place in its address. Only the latest refresh may change the state.

import * as api from "./api.js";
import { turnAt } from "./chart.js";
import { detail, list, nothingOpen } from "./conversations.js";
import { h, patch } from "./dom.js";
import { day, moment } from "./format.js";
import { breakdown, headline, welcome } from "./totals.js";

const EVERY = 2000;

const $ = (id) => document.getElementById(id);
const state = {
  data: null,
  tenants: new Set(),
  locked: false,
  problem: null,
  refusal: null,
  pointedAt: null,
  chartWidth: 600,
};
let timer;
let latestRefresh = 0;

const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const link = (changes) => `#${api.query({ ...place(), ...changes })}`;

async function load() {
  const { tenant, cursor, conversation } = place();
  const [totals, page] = await Promise.all([api.totals(tenant), api.conversations(tenant, cursor)]);
  const id = conversation ?? page.conversations[0]?.id;
  return { totals, page, id, report: id && (await api.conversation(id)), time: Date.now() };
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++latestRefresh;
  const outcome = await load().catch((failure) => failure);
  if (mine !== latestRefresh) return;
  if (outcome.status === 401) return lock(api.token.get() ? "That token is wrong." : "");
  if (outcome instanceof Error) state.problem = `${outcome.message} Trying again.`;
  else accept(outcome);
  render();
  if (!document.hidden) timer = setTimeout(refresh, EVERY);
}

function accept(data) {
  Object.assign(state, { data, locked: false, problem: null });
  for (const row of data.totals.rows) state.tenants.add(row.tenant);
  // Once open, a conversation stays open, or the buttons could act on one that has just taken its place.
  if (data.id && !place().conversation) history.replaceState(null, "", link({ conversation: data.id }));
}

function lock(reason) {
  clearTimeout(timer);
  latestRefresh++;
  api.token.clear();
  Object.assign(state, { data: null, tenants: new Set(), locked: true, problem: null, refusal: null });
  $("refused").textContent = reason;
  render();
  $("token").focus();
}

function render() {
  const problem = state.refusal ?? state.problem;
  $("sign-in").hidden = !state.locked;
  patch($("top"), h("h1", {}, h("img", { src: "dashboard/icon.svg", alt: "" }), "Foldline"), state.data && controls());
  patch($("problem"), problem && h("p", {}, problem));
  patch($("view"), state.data && view(state.data));
  const width = $("chart")?.clientWidth;
  if (width && width !== state.chartWidth) {
    state.chartWidth = width;
    patch($("view"), view(state.data));
  }
}

function controls() {
  const { tenant } = place();
  const option = (value, name) => h("option", { value, "data-key": value, selected: value === (tenant ?? "") }, name);
  const tenants = [...new Set([...state.tenants, tenant])].filter(Boolean).sort();
  return [
    h(
      "span",
      { class: state.problem ? "pulse bad" : "pulse" },
      state.problem ? `As of ${moment(state.data.time)}` : "Live",
    ),
    h("span", { class: "since" }, `Since ${day(state.data.totals.since)}`),
    h(
      "select",
      { id: "tenant", "aria-label": "Tenant" },
      option("", "All tenants"),
      tenants.map((name) => option(name, name)),
    ),
    api.token.get() && h("button", { id: "sign-out" }, "Sign out"),
  ];
}

function view({ totals, page, id, report }) {
  if (!totals.rows.length && !page.conversations.length) return welcome(new URL("v1", location).href);
  const open = report
    ? detail(report, state.pointedAt, state.chartWidth)
    : nothingOpen(id ? "This conversation was forgotten, or has expired." : "No conversation is open.");
  return [headline(totals), h("div", { class: "conversations" }, list(page, place(), link), open), breakdown(totals)];
}

/** Its failure stays on the page until the next action, where a refresh's goes when one succeeds. */
async function act(action) {
  state.refusal = await action().then(
    () => null,
    (failure) => `That did not work. ${failure.message}`,
  );
  await refresh();
}

function point(index) {
  const last = state.data.report.turns.length - 1;
  const pointedAt = index >= last ? null : Math.max(index, 0); // null follows the latest request
  if (pointedAt !== state.pointedAt) {
    state.pointedAt = pointedAt;
    render();
  }
}

const CLICKS = {
  fold: () => state.data.report.fold_requested || act(() => api.fold(state.data.id)),
  forget() {
    $("confirm").dataset.conversation = state.data.id;
    $("confirm").showModal();
  },
  confirmed: () => act(() => api.forget($("confirm").dataset.conversation)),
  "sign-out": () => lock(""),
};

addEventListener("click", ({ target }) => CLICKS[target.id]?.());

addEventListener("change", ({ target }) => {
  if (target.id === "tenant") location.hash = `#${api.query({ tenant: target.value })}`;
});

addEventListener("keydown", (event) => {
  if (event.target.id !== "chart" || event.altKey || event.metaKey) return;
  const at = state.pointedAt ?? state.data.report.turns.length - 1;
  const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: Infinity }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  point(next);
});

addEventListener("pointermove", ({ target, clientX }) => {
  const box = target.closest?.("#chart")?.getBoundingClientRect();
  if (box) point(turnAt(clientX - box.left, box.width, state.data.report.turns.length));
  else if ($("chart") && document.activeElement !== $("chart")) point(Infinity);
});

addEventListener("hashchange", async () => {
  const before = state.data?.id;
  Object.assign(state, { pointedAt: null, refusal: null });
  await refresh();
  if ($("tenant")) $("tenant").value = place().tenant ?? "";
  if (state.data?.id !== before) $("detail")?.firstChild.scrollIntoView({ block: "nearest" });
});

$("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  api.token.set($("token").value.trim());
  event.target.reset();
  refresh();
});

addEventListener("resize", render);
addEventListener("visibilitychange", () => document.hidden || state.locked || refresh());

render();
refresh();
