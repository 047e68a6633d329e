// The best action by what is known.

import { card } from "./card.js";
import { emptyNote, html, update } from "./dom.js";
import { count, itemReward, noun, number, totalNoun } from "./format.js";

const MOST_SHOWN = 200;

export function bestCard(view) {
  const content = html("div");
  const best = card({
    name: "best",
    title: "Best action",
    content,
    signal: view.signal,
    target: () => view.url("best", { context: view.audience.context() }),
    timeout: () => (view.session.time_limit + 30) * 1000,
    show(answer) {
      update(best.scope, view.audience.caption());
      const nothing = `No ${noun(view.session)} has been learned yet, so no action is better than another.`;
      update(content, answer.informed ? action(answer, view.session) : emptyNote(nothing));
    },
  });
  return best;
}

function action({ items, names, slots, value, interval, left_to_gain, optimal }, session) {
  const ordered = slots != null || session.actions.kind === "path";
  const amount = session.rewards.per === "action" ? itemReward(session) : number;
  const label = (id) => (Object.hasOwn(names, id) ? [html("bdi", {}, names[id]), " ", html("small", {}, id)] : id);
  const entry = (id, index) => html("li", {}, ordered && [html("small", {}, slots?.[index] ?? index + 1), " "], label(id));
  return [
    items.length ? html("ul", {}, items.slice(0, MOST_SHOWN).map(entry)) : html("p", {}, "Choose no item."),
    items.length > MOST_SHOWN && html("p.note", {}, `and ${count(items.length - MOST_SHOWN)} more`),
    html("p.note", {}, `Expected ${totalNoun(session)} ${amount(value)} (95% interval ${interval.map(amount).join(" to ")}).`),
    left_to_gain != null && html("p.note", {}, `Left to gain: at most ${amount(left_to_gain)} a decision.`),
    !optimal && html("p.note", {}, "Not proven best within the time limit."),
  ];
}
