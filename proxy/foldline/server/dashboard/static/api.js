// The admin API. The token stays in this tab, and travels only in a header.

const TOKEN = "foldline.token";
const TIMEOUT = 20_000; // milliseconds
const ERASING_TIMEOUT = 300_000; // an end user may have thousands of conversations

export class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (value) => sessionStorage.setItem(TOKEN, value),
  clear: () => sessionStorage.removeItem(TOKEN),
};

// `foldline run` and `demo` print a link that holds their token. It is taken out of the address at once.
const linked = new URLSearchParams(location.hash.slice(1)).get("token");
if (linked) {
  token.set(linked);
  history.replaceState(null, "", location.pathname);
}

export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

async function call(method, path, timeout = TIMEOUT) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  let response, body;
  try {
    response = await fetch(`foldline/api/${path}`, { method, headers, signal: AbortSignal.timeout(timeout) });
    if (response.status === 204) return null;
    const type = response.headers.get("content-type") ?? "";
    if (type.includes("json")) body = await response.json();
    else if (type.includes("csv")) body = await fileIn(response);
  } catch {
    throw new Failure("Foldline does not answer.");
  }
  if (response.ok && body) return body;
  throw new Failure(
    body?.detail ?? `Foldline's API gave no usable answer (status ${response.status}).`,
    response.status,
  );
}

async function fileIn(response) {
  const [, name] = /filename="(.+)"/.exec(response.headers.get("content-disposition"));
  return new File([await response.blob()], name);
}

/** Null if there is none: it was forgotten, or has expired. */
const find = (path) => call("GET", path).catch((failure) => (failure.status === 404 ? null : Promise.reject(failure)));

const one = (id) => `conversations/${encodeURIComponent(id)}`;

export const totals = ({ tenant, since, until }) => call("GET", `totals?${query({ tenant, since, until })}`);
export const csv = ({ tenant, since, until }) => call("GET", `totals.csv?${query({ tenant, since, until })}`);
export const tools = ({ tenant, since, until }) => call("GET", `tools?${query({ tenant, since, until })}`);
export const conversations = ({ tenant, since, until, search, order }, cursor) =>
  call("GET", `conversations?${query({ tenant, since, until, search, order, cursor, limit: 25 })}`);
export const conversation = (id) => find(one(id));
export const turn = (id, turn) => find(`${one(id)}/turns/${encodeURIComponent(turn)}`);
export const request = (requestId) => find(`requests/${encodeURIComponent(requestId)}`);
export const fold = (id) => call("POST", `${one(id)}/compact`);
export const withdrawFold = (id) => call("DELETE", `${one(id)}/compact`);
export const forget = (id) => call("DELETE", one(id), ERASING_TIMEOUT);
export const eraseUser = (tenant, user) => call("DELETE", `conversations?${query({ tenant, user })}`, ERASING_TIMEOUT);
