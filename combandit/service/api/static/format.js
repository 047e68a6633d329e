// Numbers and times as people read them.

import { now } from "./api.js";

const NONE = "–";
const MOST_NAMES = 6;
const UNITS = [["day", 86_400], ["hour", 3_600], ["minute", 60], ["second", 1]];

const format = (options) => {
  const formatter = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? NONE : formatter.format(value).replace("-", "−"));
};

/** Like `format`, but a number that would be too long for its place gets an exponent. */
const anySize = (options) => {
  const [plain, scientific] = [format(options), format({ ...options, notation: "scientific" })];
  return (value) => (value && (Math.abs(value) < 1e-5 || Math.abs(value) >= 1e10) ? scientific : plain)(value);
};
const threeDigits = { maximumSignificantDigits: 3, maximumFractionDigits: 0, roundingPriority: "morePrecision" };

export const count = format({ maximumFractionDigits: 0 });
export const exact = format({ maximumSignificantDigits: 15 });
export const brief = anySize({ notation: "compact", maximumSignificantDigits: 6 });
export const number = anySize(threeDigits);
export const signed = anySize({ ...threeDigits, signDisplay: "exceptZero" });
export const percent = format({ style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });
export const signedPercent = format({ style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1, signDisplay: "exceptZero" });
export const rate = format({ style: "percent", maximumSignificantDigits: 3 });

export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** The first few names, and how many more there are. */
export function some(names, separator = ", ") {
  const rest = names.length > MOST_NAMES ? [`${count(names.length - MOST_NAMES)} more`] : [];
  return [...names.slice(0, MOST_NAMES), ...rest].join(separator);
}

export function duration(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size || seconds === size) ?? UNITS.at(-1);
  return plural(Math.round(seconds / size), unit);
}

export const moment = (instant) => new Date(instant).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

export const secondsSince = (instant) => (now() - Date.parse(instant)) / 1000;

export function ago(instant) {
  if (!instant) return "never";
  return secondsSince(instant) < 3 ? "just now" : `${duration(secondsSince(instant))} ago`;
}

/** What a session's numbers are called. */
export const noun = (session) => (session.goal === "minimize" ? "cost" : "reward");

/** What an action's total is called: under a `value`, it is in that attribute's units. */
export const totalNoun = (session) => session.value ?? noun(session);

/** The format of what one item earns. */
export const itemReward = (session) => (session.rewards.kind === "binary" ? rate : number);

/** Maps the range from `low` to `high` onto the one from `start` to `end`. */
export function scale(low, high, start, end) {
  return (value) => start + (high > low ? (value - low) / (high - low) : 0.5) * (end - start);
}
