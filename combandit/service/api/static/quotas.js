// The card of quotas: how much of each is used, whether it is on plan, and its price.

import { card } from "./card.js";
import { html, update } from "./dom.js";
import { count, duration, exact, moment, number, percent, signed } from "./format.js";
import { counted } from "./rules.js";

const GROUPS_SHOWN = 5;
const STATES = { exhausted: "used up", unmet: "cannot be met" };

export function quotasCard(view) {
  const table = html("div.table");
  const note = "A price is what one more would be worth. Below 0, it is what the goal costs.";
  const listing = card({
    name: "quotas",
    title: "Quotas",
    content: [table, html("p.note", {}, note)],
    signal: view.signal,
    target: () => (view.session.quotas?.length ? view.url("quotas", { limit: GROUPS_SHOWN }) : null),
    show: (answer) => update(table, answer && quotaTable(answer.quotas, view.session.quotas)),
  });
  return {
    ...listing,
    follow(delay) {
      listing.node.hidden = !view.session.quotas?.length;
      listing.follow(delay);
    },
  };
}

function quotaTable(standings, stated) {
  const titles = ["Quota", "Used", "Share", "Pace", "Price"];
  const head = html("tr", {}, titles.map((title) => html("th", { scope: "col" }, title)));
  // For a moment after a change, the session and this list may be of different revisions.
  const termsOf = ({ name }) => stated.find((each, index) => (each.name ?? `quota ${index + 1}`) === name);
  return html("table", {}, html("thead", {}, head), standings.map((each) => html("tbody", {}, rows(each, termsOf(each)))));
}

function rows(standing, quota) {
  const { name, groups, group_count, exhausted_count, resets_at } = standing;
  const detail = [quota && terms(quota), resets_at && `; starts again ${moment(resets_at)}`];
  const rest = group_count - groups.length;
  const summary = `and ${count(rest)} more; ${count(exhausted_count)} of ${count(group_count)} used up`;
  return [
    row("tr", name, standing, html("small", {}, detail)),
    groups.map((group) => row("tr.group", `${group.value}`, group)),
    groups.length > 0 && rest > 0 && html("tr.group", {}, html("th.note", { colspan: 5 }, summary)),
  ];
}

function row(tag, name, { state, used, max, share, pace, price }, detail) {
  const bar = used != null && max > 0 && html("meter", { value: Math.min(used / max, 1), "aria-hidden": "true" });
  const cell = (label, ...content) => html("td", { "data-label": label }, content);
  return html(
    tag,
    {},
    html("th", { scope: "row" }, html("bdi", {}, name), state in STATES && [" ", html(`span.state.${state}`, {}, STATES[state])], detail),
    cell("Used", used == null ? "by unit" : [number(used), max != null && ` of ${number(max)}`], bar),
    cell("Share", percent(share)),
    cell("Pace", percent(pace)),
    cell("Price", signed(state === "exhausted" ? null : price)),
  );
}

function terms({ min, max, min_share, max_share, period, until, per_unit, counts, ...scope }) {
  const bounds = [
    min != null && `at least ${exact(min)}`,
    min_share != null && `at least ${percent(min_share)}`,
    max_share != null && `at most ${percent(max_share)}`,
    max != null && `at most ${typeof max === "string" ? `its ${max}` : exact(max)}`,
  ];
  return [
    counts === "rewards" && "rewards of ",
    counted(scope),
    `: ${bounds.filter(Boolean).join(", ")}`,
    per_unit && " for each unit",
    period && ` in ${period < 1 ? `${exact(period)} seconds` : duration(period)}`,
    until && `, until ${moment(until)}`,
  ];
}
