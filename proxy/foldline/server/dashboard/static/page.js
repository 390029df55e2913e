// The page is a function of `state` and of its place. Only the latest refresh may change the state.

import * as api from "./api.js";
import { brand, controls } from "./controls.js";
import { detail, nothingOpen } from "./conversation.js";
import { h, patch } from "./dom.js";
import { list } from "./list.js";
import { filter, link, place, trail } from "./place.js";
import { toolsByTenant } from "./tools.js";
import { allAdvice, breakdown, glossary, headline, range, rollout, welcome } from "./totals.js";

// Times are in milliseconds.
const SHORTEST_PAUSE = 2000; // between refreshes
const LONGEST_PAUSE = 30_000;
const PAUSE_PER_WORK = 10; // after a slow refresh, as of a search, the pause is this many times as long as that took
const FAILURE_SHOWN = 10_000;

export const $ = (id) => document.getElementById(id);

export const state = {
  data: null,
  tenants: [],
  locked: false,
  problem: null, // why the latest refresh failed
  failure: null, // why the latest action failed, and when
  refusal: null, // why the open conversation cannot be folded
  pointedAt: null, // the index of a turn in the chart
  find: { text: "", skipped: 0 },
  chartWidth: 600,
};
let timer;
let latestRefresh = 0;

async function load() {
  const here = place();
  const loadedFor = filter();
  const search = here.search?.trim();
  const [totals, page, tools, byRequestId] = await Promise.all([
    api.totals(here),
    api.conversations(here, trail().at(-1)),
    api.tools(here),
    search ? api.request(search) : null,
  ]);
  const id = here.conversation ?? page.conversations[0]?.id;
  const report = id && (await api.conversation(id));
  const turn = report && (await loadTurn(report.id, here.turn ?? report.latest.id));
  return { loadedFor, totals, page, tools, byRequestId, id, report, turn, time: Date.now() };
}

/** A turn never changes, so one that is known in full is not asked for again. */
function loadTurn(conversation, id) {
  const known = state.data?.turn;
  return known?.conversation === conversation && known.id === id && known.edits ? known : api.turn(conversation, id);
}

export async function refresh() {
  clearTimeout(timer);
  const mine = ++latestRefresh;
  const began = Date.now();
  const outcome = await load().catch((failure) => failure);
  if (mine !== latestRefresh) return;
  if (outcome.status === 401) return lock(api.token.get() ? "That token is wrong." : "");
  if (outcome instanceof Error) reject(outcome);
  else accept(outcome);
  render();
  const work = state.problem ? 0 : Date.now() - began;
  const pause = Math.min(Math.max(SHORTEST_PAUSE, PAUSE_PER_WORK * work), LONGEST_PAUSE);
  if (!document.hidden) timer = setTimeout(refresh, pause);
}

/** The last figures stay, unless they would now stand under the controls of another filter. */
function reject(problem) {
  state.problem = problem;
  if (state.data?.loadedFor !== filter()) state.data = null;
}

function accept(data) {
  if (state.problem || data.time - state.failure?.time > FAILURE_SHOWN) state.failure = null;
  Object.assign(state, { data, tenants: data.totals.tenants, locked: false, problem: null });
  // Once open, a conversation stays open, or the buttons could act on one that has just taken its place.
  if (data.id && !place().conversation) history.replaceState(null, "", link({ conversation: data.id }));
}

export function lock(reason) {
  clearTimeout(timer);
  latestRefresh++;
  api.token.clear();
  Object.assign(state, { data: null, tenants: [], locked: true, problem: null, failure: null });
  $("refused").textContent = reason;
  render();
  $("token").focus();
}

export function render() {
  $("sign-in").hidden = !state.locked;
  $("skip").hidden = !state.data?.report;
  patch($("top"), brand(), (state.data || state.problem) && controls(state));
  patch($("problem"), trouble(state));
  patch($("view"), state.data && view(state.data));
  const width = $("chart")?.clientWidth;
  if (width && width !== state.chartWidth) {
    state.chartWidth = width;
    patch($("view"), view(state.data));
  }
}

/** The index of the turn that the chart points at: the one under the pointer, else the open one. */
export function pointed() {
  const { report, turn } = state.data;
  const open = report.turns.findIndex(({ id }) => id === turn?.id);
  return Math.min(state.pointedAt ?? (open < 0 ? Infinity : open), report.turns.length - 1);
}

function trouble({ failure, problem }) {
  if (failure) return h("p", {}, `That did not work. ${failure.message}`);
  if (problem?.status === 400)
    return h("p", {}, `This cannot be shown. ${problem.message} `, h("a", { href: "#" }, "Start over"));
  return problem && h("p", {}, `${problem.message} Trying again.`);
}

function view(data) {
  const { totals, page, id, report } = data;
  if (!totals.rows.length && !page.conversations.length && !location.hash.slice(1))
    return welcome(new URL("v1", location).href);
  const advised = new Set(totals.advice.map(({ code }) => code));
  const open = report
    ? detail(data, { ...state, at: pointed(), advised })
    : nothingOpen(id ? "This conversation was forgotten, or has expired." : "No conversation is open.");
  return [
    headline(totals),
    range(totals),
    allAdvice(totals),
    rollout(totals),
    h("div", { class: "conversations" }, list(page, report?.id, data.byRequestId), open),
    breakdown(totals),
    toolsByTenant(data.tools),
    glossary(),
  ];
}
