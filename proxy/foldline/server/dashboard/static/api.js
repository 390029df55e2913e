// The admin API. The token stays in this tab, and travels only in a header.

const TOKEN = "foldline.token";
const PATIENCE = 10_000;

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

export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

async function call(method, path) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  let response, body;
  try {
    response = await fetch(`foldline/api/${path}`, { method, headers, signal: AbortSignal.timeout(PATIENCE) });
    body = response.headers.get("content-type")?.includes("json") && response.status !== 204 && (await response.json());
  } catch {
    throw new Failure("Foldline does not answer.");
  }
  if (response.status === 204 || (response.ok && body)) return body;
  throw new Failure(
    body?.detail ?? `Foldline's API gave no usable answer (status ${response.status}).`,
    response.status,
  );
}

const one = (id) => `conversations/${encodeURIComponent(id)}`;

export const totals = (tenant) => call("GET", `totals?${query({ tenant })}`);
export const conversations = (tenant, cursor) => call("GET", `conversations?${query({ tenant, cursor, limit: 25 })}`);
export const fold = (id) => call("POST", `${one(id)}/compact`);
export const forget = (id) => call("DELETE", one(id));

/** Null once it is forgotten or has expired. */
export const conversation = (id) =>
  call("GET", one(id)).catch((failure) => (failure.status === 404 ? null : Promise.reject(failure)));
