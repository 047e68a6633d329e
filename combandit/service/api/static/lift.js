// The policy against the holdout, over all visits or a range of days.

import { address, navigate, showParameter } from "./address.js";
import { card } from "./card.js";
import { emptyNote, html, update } from "./dom.js";
import { count, number, signed, signedPercent, totalNoun } from "./format.js";
import { whisker } from "./whisker.js";

const NO_HOLDOUT = "This session has no holdout. Give it one to measure what learning adds.";
const DAYS = { lift_from: "From", lift_to: "To" };

export function liftCard(view) {
  const fields = Object.keys(DAYS).map((name) =>
    html("input", {
      type: "date",
      name,
      max: "9998-12-31",
      // A year passes through 0002, 0020 and 0202 as it is typed.
      change: ({ target }) => target.value.startsWith("0") || navigate({ [name]: target.value }, { field: name }),
    }),
  );
  const all = html("button", { type: "button", click: () => navigate({ lift_from: "", lift_to: "" }) }, "All visits");
  const range = html("div.range", {}, fields.map((field) => html("label", {}, DAYS[field.name], field)), all);
  const content = html("div");
  const lift = card({
    name: "lift",
    title: "Lift over the holdout",
    controls: range,
    content,
    signal: view.signal,
    target: () => view.session.holdout && view.url("lift", chosenRange()),
    show: (report) => update(content, report ? comparison(report, view.session) : emptyNote(NO_HOLDOUT)),
  });
  let shown = null;
  return {
    ...lift,
    follow(delay) {
      // Setting a field at every poll would wipe a half-typed date.
      const chosen = JSON.stringify(chosenRange());
      if (chosen !== shown) fields.forEach((field) => showParameter(field, field.name));
      shown = chosen;
      range.hidden = !view.session.holdout;
      all.disabled = chosen === "{}";
      update(lift.scope, view.audience.captionForAll());
      lift.follow(delay);
    },
  };
}

/** The days are the reader's own, and the last one is included. What is no date sets no bound. */
function chosenRange() {
  const [since, until] = Object.keys(DAYS).map((name) => new Date(`${address().get(name)}T00:00`));
  until.setDate(until.getDate() + 1);
  const bounds = Object.entries({ since, until }).filter(([, day]) => !isNaN(day));
  return Object.fromEntries(bounds.map(([name, day]) => [name, day.toISOString()]));
}

function verdict(interval, goal) {
  if (!interval) return ["unsure", "Too early to tell"];
  const [low, high] = interval;
  if (low <= 0 && high >= 0) return ["unsure", "No clear difference yet"];
  return low > 0 === (goal === "maximize") ? ["good", "The policy is ahead"] : ["bad", "The policy is behind"];
}

const span = (interval, format) => interval.map(format).join(" to ");

function comparison({ policy, holdout, lift, interval, relative, relative_interval, per_visit, notices }, session) {
  if (![policy, holdout].some(({ visits }) => visits)) return emptyNote("There are no visits to compare.");
  const [tone, words] = verdict(interval, session.goal);
  const row = (name, { mean, units, visits }) =>
    html("tr", {}, html("th", {}, name), [number(mean), count(units), count(visits)].map((text) => html("td", {}, text)));
  const head = html("tr", {}, html("td"), ["Mean", "Units", "Visits"].map((text) => html("th", {}, text)));
  const inPercent = relative_interval ? ` (${span(relative_interval, signedPercent)})` : "";
  return html(
    `div.${tone}`,
    {},
    html("p.verdict", {}, words),
    lift != null &&
      html("p.headline", {}, html("b", {}, signed(lift)), ` ${totalNoun(session)} per unit`, relative != null && `, ${signedPercent(relative)}`),
    interval && [
      whisker(lift, interval, withZero(interval), 0),
      html("p.note", {}, `95% interval ${span(interval, signed)}${inPercent}, however often you look`),
    ],
    html("table", {}, head, row("Policy", policy), row("Holdout", holdout)),
    per_visit.relative_interval &&
      html("p.note", {}, `Per visit: ${signedPercent(per_visit.relative)} (${span(per_visit.relative_interval, signedPercent)})`),
    notices.map(({ detail }) => html("p.problem", {}, detail)),
  );
}

function withZero([low, high]) {
  const [start, end] = [Math.min(low, 0), Math.max(high, 0)];
  return [start - (end - start) / 8, end + (end - start) / 8];
}
