// What is learned from one reward for each action: the best actions, each item's effect, and the strongest pairs.

import { card } from "./card.js";
import { emptyNote, html, update } from "./dom.js";
import { count, itemReward, noun, percent, signed } from "./format.js";
import { whisker } from "./whisker.js";

const MOST_ITEMS = 200;

export function effectsCard(view) {
  const content = html("div");
  const effects = card({
    name: "effects",
    title: "What works",
    content,
    signal: view.signal,
    target: () => view.url("effects", { context: view.audience.context() }),
    timeout: () => (view.session.time_limit + 30) * 1000,
    show(report) {
      update(effects.scope, view.audience.caption());
      const nothing = `No ${noun(view.session)} has been learned yet.`;
      update(content, report.informed ? sections(report, view.session) : emptyNote(nothing));
    },
  });
  return effects;
}

function sections({ average, items, pairs, actions, action_count }, session) {
  const amount = itemReward(session);
  const names = new Map(items.map(({ id, name }) => [id, name ?? id]));
  const label = (ids, separator) => ids.map((id, index) => [index > 0 && separator, html("bdi", {}, names.get(id) ?? id)]);
  const better = session.goal === "minimize" ? -1 : 1;
  // A rate's change is in percentage points. A path's items have costs of their own, which are no changes.
  const inPoints = session.rewards.kind === "binary" && average != null;
  const change = average == null ? amount : (value) => signed(Number((inPoints ? 100 * value : value).toPrecision(2)));
  const tone = ([low, high]) => (average == null || low * high <= 0 ? "unsure" : low * better > 0 ? "helps" : "hurts");
  const effectRow = (ids, { effect, interval }) => ({ label: label(ids, " + "), value: effect, interval, tone: tone(interval) });
  const effectTable = (heading, rows) => table([heading, inPoints ? "Points" : average == null ? "Cost" : "Effect"], rows, change, 0);

  const leaders = actions.map(({ items, value, interval, chance_of_best }) => ({
    label: items.length ? label(items, " · ") : "No item",
    value,
    interval,
    chance: percent(chance_of_best),
  }));
  const ranked = items.toSorted((one, other) => better * (other.effect - one.effect));
  return html(
    "div.parts",
    {},
    section(
      "leaders",
      action_count ? `The best of ${count(action_count)} actions` : "The best actions",
      leaders.length ? null : "Solving is too slow to tell.",
      leaders.length > 0 && table(["Action", "Estimate", "Chance of best"], leaders, amount),
    ),
    section(
      "singles",
      "Items",
      average == null ? "Routes that share a stretch cannot tell its items apart." : `Each against its alternatives, in an average action of ${amount(average)}.`,
      effectTable("Item", ranked.slice(0, MOST_ITEMS).map((item) => effectRow([item.id], item))),
      ranked.length > MOST_ITEMS && html("p.note", {}, `and ${count(ranked.length - MOST_ITEMS)} more`),
    ),
    section(
      "pairs",
      "Strongest pairs",
      pairs ? "What two items add together, beyond their own effects." : "Pairs are learned only where the actions can be listed.",
      pairs && effectTable("Pair", pairs.map((pair) => effectRow(pair.items, pair))),
    ),
  );
}

const section = (name, title, note, ...content) =>
  html(`section.${name}`, {}, html("h3", {}, title), note && html("p.note", {}, note), content);

function table([subject, figure, last], rows, amount, mark = null) {
  const ends = [...rows.flatMap((row) => row.interval), ...(mark == null ? [] : [mark])];
  const axis = [Math.min(...ends), Math.max(...ends)];
  const heading = (style, title) => title && html(`th.${style}`, { scope: "col" }, title);
  const head = html("tr", {}, heading("name", subject), heading("figure", figure), heading("interval", "95% interval"), heading("chance", last));
  const line = ({ label, value, interval, tone, chance }) =>
    html(
      "tr",
      { class: tone },
      html("th", { scope: "row" }, label),
      html("td.figure", {}, amount(value)),
      html("td.interval", {}, html("div", {}, whisker(value, interval, axis, mark), interval.map(amount).join(" to "))),
      chance && html("td.chance", {}, chance),
    );
  return html("div.table", { tabindex: 0, role: "group", "aria-label": `${subject}s` }, html("table", {}, html("thead", {}, head), html("tbody", {}, rows.map(line))));
}
