// What the operator can do. Each handler changes the state or the place, and the page follows.

import * as api from "./api.js";
import { turnAt } from "./chart.js";
import { dates } from "./controls.js";
import { h, patch } from "./dom.js";
import { $, lock, pointed, refresh, render, state } from "./page.js";
import { link, place } from "./place.js";

const TYPING_PAUSE = 250;
let typing;

async function act(action) {
  Object.assign(state, { failure: null, refusal: null });
  try {
    await action();
  } catch (failure) {
    state.failure = { message: failure.message, time: Date.now() };
  }
  await refresh();
}

const go = (changes) => (location.hash = link(changes));

function point(index) {
  const pointedAt = index === null ? null : Math.min(Math.max(index, 0), state.data.report.turns.length - 1);
  if (pointedAt !== state.pointedAt) {
    state.pointedAt = pointedAt;
    render();
  }
}

function turnUnder({ clientX }) {
  const box = $("chart").getBoundingClientRect();
  return turnAt(clientX - box.left, box.width, state.data.report.turns.length);
}

const openPointed = () => go({ turn: state.data.report.turns[pointed()].id });

function findInNote(text, skipped) {
  state.find = { text, skipped };
  render();
  const match = $("note").querySelector("[aria-current]");
  if (match) $("note").scrollTop = match.offsetTop - $("note").clientHeight / 3;
}

async function copyNote() {
  try {
    await navigator.clipboard.writeText($("note").textContent);
    state.find.copied = "Copied";
  } catch {
    getSelection().selectAllChildren($("note")); // a page that is served over plain HTTP has no clipboard
    state.find.copied = "Selected";
  }
  render();
}

async function downloadCsv() {
  const href = URL.createObjectURL(await api.csv(place()));
  h("a", { href, download: "foldline-totals.csv" }).click();
  URL.revokeObjectURL(href);
}

async function toggleFold() {
  const { id, fold_requested: requested, fold_refusal: refusal } = state.data.report;
  if (requested) await api.withdrawFold(id);
  else if (refusal) state.refusal = refusal;
  else await api.fold(id);
}

function askToForget() {
  const { id, tenant, user } = state.data.report;
  Object.assign($("confirm").dataset, { id, tenant, user: user ?? "" });
  const box = h("input", { id: "all-of-user", type: "checkbox" });
  patch($("whose"));
  patch($("whose"), user && h("label", {}, box, " And all the others of the user ", h("b", {}, user), " in this tenant"));
  $("confirm").showModal();
}

function forget() {
  const { id, tenant, user } = $("confirm").dataset;
  return $("all-of-user")?.checked ? api.eraseUser(tenant, user) : api.forget(id);
}

const CLICKS = {
  skip: () => $("fold").focus(),
  fold: () => act(toggleFold),
  forget: askToForget,
  confirmed: () => act(forget),
  csv: () => act(downloadCsv),
  copy: copyNote,
  "sign-out": () => lock(""),
};

const CHANGES = {
  tenant: (tenant) => go({ tenant, cursor: null, conversation: null, turn: null }),
  order: (order) => go({ order, cursor: null }),
  since: (since) => go({ since }),
  until: (until) => go({ until }),
};

const INPUTS = {
  find: (text) => findInNote(text, 0),
  search(search) {
    history.replaceState(null, "", link({ search, cursor: null }));
    clearTimeout(typing);
    typing = setTimeout(refresh, TYPING_PAUSE);
  },
};

const CHART_KEYS = {
  ArrowLeft: () => point(pointed() - 1),
  ArrowRight: () => point(pointed() + 1),
  Home: () => point(0),
  End: () => point(Infinity),
  Enter: openPointed,
};

function keysOf(target) {
  if (target.id === "chart") return CHART_KEYS;
  if (target.id === "find") return { Enter: () => findInNote(state.find.text, state.find.skipped + 1) };
  const entry = target.closest?.(".list li");
  const focus = (neighbour) => () => neighbour?.firstChild.focus();
  return entry ? { ArrowUp: focus(entry.previousSibling), ArrowDown: focus(entry.nextSibling) } : {};
}

addEventListener("click", (event) => {
  if (!event.target.closest?.("#chart")) return CLICKS[event.target.id]?.();
  point(turnUnder(event));
  openPointed();
});

addEventListener("change", ({ target }) => CHANGES[target.id]?.(target.value));
addEventListener("input", ({ target }) => INPUTS[target.id]?.(target.value));

addEventListener("keydown", (event) => {
  const action = !event.altKey && !event.metaKey && keysOf(event.target)[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});

addEventListener("pointermove", (event) => {
  if (event.target.closest?.("#chart")) point(turnUnder(event));
  else if ($("chart") && document.activeElement !== $("chart")) point(null);
});

addEventListener("hashchange", async () => {
  const before = state.data;
  Object.assign(state, { pointedAt: null, failure: null, refusal: null, find: { text: state.find.text, skipped: 0 } });
  await refresh();
  if (!state.data) return;
  // A field that has been edited no longer follows its attribute, as after the Back button.
  const fields = { tenant: "", order: "", search: "", ...place(), ...dates(state.data.totals) };
  for (const id of ["tenant", "order", "search", "since", "until"])
    if ($(id) && $(id).value !== fields[id]) $(id).value = fields[id];
  if (place().turn && state.data.turn?.id !== before?.turn?.id) $("turn")?.firstChild.scrollIntoView({ block: "nearest" });
  else if (state.data.id !== before?.id) $("detail")?.firstChild.scrollIntoView({ block: "nearest" });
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
