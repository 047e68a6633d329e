// The card of rules, with what each costs: how much better the best action would be without it.

import { send } from "./api.js";
import { html, update } from "./dom.js";
import { number } from "./format.js";
import { rules } from "./rules.js";

const MOST_COSTED = 20;
const INTERVAL = 60_000; // Milliseconds. Each cost takes the service many solves.

export function rulesCard(view) {
  const scope = html("p.scope.note");
  const content = html("div");
  const node = html("section.card.rules", { "aria-label": "Rules" }, html("header", {}, html("h2", {}, "Rules")), scope, content);
  const question = () => JSON.stringify([view.session.actions, view.session.item_count, view.audience.context()]);
  let costs = [];
  let asking = new AbortController();
  let asked, timer;
  let due = 0;

  const draw = () => update(content, rules(view.session.actions, costs));

  async function askInTurn(signal) {
    const all = view.session.actions.rules;
    const context = JSON.parse(view.audience.context());
    for (const index of all.slice(0, MOST_COSTED).keys()) {
      if (signal.aborted) return;
      // Such a rule says what a page is made of. Nothing is known of pages with two headlines.
      if (view.session.rewards.per === "action" && all[index].per && all[index].max != null) continue;
      const request = { actions: { rules: all.toSpliced(index, 1) }, context };
      const cost = await send("POST", `${view.path}/what-if`, request, { signal }).then(
        ({ body }) => costOf(body, view.session),
        (error) => `Its cost is not known. ${error.message}`,
      );
      if (signal.aborted) return;
      costs[index] = cost;
      draw();
    }
    due = performance.now() + INTERVAL;
  }

  function refresh(delay = 0) {
    asking.abort();
    asking = new AbortController();
    due = Infinity;
    clearTimeout(timer);
    timer = setTimeout(askInTurn, delay, AbortSignal.any([asking.signal, view.signal]));
  }

  function follow(delay) {
    if (asked !== question()) [asked, costs, due] = [question(), [], 0];
    update(scope, view.session.actions.rules.length > 0 && view.audience.caption());
    draw();
    if (performance.now() >= due) refresh(delay);
  }

  return { node, refresh, follow };
}

function costOf({ informed, difference, difference_interval, optimal, today }, { goal }) {
  if (!informed) return null;
  // To lift a rule can only help, so the part of an interval below 0 says nothing about its cost.
  const [cost, ...ends] = [difference, ...difference_interval].map((value) => Math.max(goal === "minimize" ? -value : value, 0));
  const range = `${number(Math.min(...ends))} to ${number(Math.max(...ends))}`;
  return [`Costs ${number(cost)} a decision (95% interval ${range}).`, !(optimal && today.optimal) && " Not proven within the time limit."];
}
