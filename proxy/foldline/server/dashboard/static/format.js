// Figures as people read them. What is not known reads "unknown", never zero.

const UNKNOWN = "unknown";

function formatter(options) {
  const { format } = new Intl.NumberFormat("en-US", options);
  return (value) => (value == null ? UNKNOWN : format(value).replace("-", "−"));
}

export const whole = formatter({});
export const short = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = formatter({ style: "percent" });

const cents = formatter({ style: "currency", currency: "USD" });
const fractions = formatter({ style: "currency", currency: "USD", maximumSignificantDigits: 2 });
export const dollars = (value) => (value && Math.abs(value) < 0.01 ? fractions(value) : cents(value));

export const fine = formatter({ maximumSignificantDigits: 3 });
export const finePercent = formatter({ style: "percent", maximumFractionDigits: 1 });
export const fineDollars = formatter({ style: "currency", currency: "USD", maximumSignificantDigits: 3 });

export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

/** A date as the API gives it, such as 2026-01-31. It is in no time zone. */
export const day = (date) => new Date(date).toLocaleDateString("en-US", { dateStyle: "medium", timeZone: "UTC" });

const localDay = (time) => new Date(time).toLocaleDateString("en-US", { month: "short", day: "numeric" });

export function moment(time) {
  const clock = new Date(time).toLocaleTimeString("en-GB");
  return localDay(time) === localDay(Date.now()) ? clock : `${localDay(time)}, ${clock}`;
}

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} d ago`;
}
