// Where the operator is: the tenant, dates, search, page, conversation and turn. It lives in the address, after the #.

import { query } from "./api.js";

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** The address of the page with some parts of its place changed. */
export const link = (changes) => `#${query({ ...place(), ...changes })}`;

/** The cursors of the pages on the way to this one, so that there is a way back. */
export const trail = () => place().cursor?.split(",") ?? [];

/** The part of the place that chooses which figures are shown. */
export function filter() {
  const { tenant, since, until } = place();
  return String(query({ tenant, since, until }));
}
