// The admin API. The token stays in this tab, and travels only in a header.

const TOKEN = "foldline.token";
const PATIENCE = 20_000;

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

async function call(method, path) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  let response, body;
  try {
    response = await fetch(`foldline/api/${path}`, { method, headers, signal: AbortSignal.timeout(PATIENCE) });
    if (response.status === 204) return null;
    const type = response.headers.get("content-type") ?? "";
    body = type.includes("json") ? await response.json() : type.includes("csv") && (await response.blob());
  } catch {
    throw new Failure("Foldline does not answer.");
  }
  if (response.ok && body) return body;
  throw new Failure(
    body?.detail ?? `Foldline's API gave no usable answer (status ${response.status}).`,
    response.status,
  );
}

/** Null if there is none: it was forgotten, or has expired. */
const find = (path) => call("GET", path).catch((failure) => (failure.status === 404 ? null : Promise.reject(failure)));

const one = (id) => `conversations/${encodeURIComponent(id)}`;

export const totals = ({ tenant, since, until }) => call("GET", `totals?${query({ tenant, since, until })}`);
export const csv = ({ tenant, since, until }) => call("GET", `totals.csv?${query({ tenant, since, until })}`);
export const conversations = ({ tenant, search, order }, cursor) =>
  call("GET", `conversations?${query({ tenant, search, order, cursor, limit: 25 })}`);
export const conversation = (id) => find(one(id));
export const turn = (id, turn) => find(`${one(id)}/turns/${encodeURIComponent(turn)}`);
export const request = (requestId) => find(`requests/${encodeURIComponent(requestId)}`);
export const fold = (id) => call("POST", `${one(id)}/compact`);
export const withdrawFold = (id) => call("DELETE", `${one(id)}/compact`);
export const forget = (id) => call("DELETE", one(id));
export const eraseUser = (tenant, user) => call("DELETE", `conversations?${query({ tenant, user })}`);
