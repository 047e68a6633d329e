// Mean reward per decision over time, for the policy and the holdout.

import { address, navigate } from "./address.js";
import { now } from "./api.js";
import { card } from "./card.js";
import { lineChart } from "./chart.js";
import { html, update } from "./dom.js";
import { brief, number, plural, totalNoun } from "./format.js";

const RANGES = { 900: "15 minutes", 3600: "1 hour", 86400: "24 hours", 604800: "7 days", 2592000: "30 days" };
const DEFAULT_RANGE = "86400";

export function timelineCard(view) {
  const range = () => Object.keys(RANGES).find((seconds) => seconds === address().get("range")) ?? DEFAULT_RANGE;
  const title = () => `Mean ${totalNoun(view.session)} per decision`;
  const options = Object.entries(RANGES).map(([value, text]) => html("option", { value }, text));
  const menu = html("select", { "aria-label": "Period", change: () => navigate({ range: menu.value }) }, options);
  const chart = lineChart();

  const timeline = card({
    name: "timeline",
    controls: menu,
    content: chart.content,
    signal: view.signal,
    target: () => view.url("timeline", { span: range() }),
    show({ step, points }) {
      const { open_decisions, rewards } = view.session;
      chart.draw({
        series: [
          { name: "Policy", style: "policy", points: points.filter(({ holdout }) => !holdout).map(chartPoint) },
          { name: "Holdout", style: "holdout", points: points.filter(({ holdout }) => holdout).map(chartPoint) },
        ],
        label: `${title()} over time`,
        tick: brief,
        fromZero: true,
        // Decisions with rewards often close first, so a step can mislead until all its windows have passed.
        settledUntil: open_decisions ? now() - (rewards.window + step) * 1000 : Infinity,
        empty: "No decision made in this period has closed.",
      });
    },
  });

  return {
    ...timeline,
    follow(delay) {
      if (menu.value !== range()) menu.value = range();
      update(timeline.heading, title());
      update(timeline.scope, view.audience.captionForAll());
      timeline.follow(delay);
    },
  };
}

function chartPoint({ at, reward, decisions }) {
  const value = reward / decisions;
  return { time: Date.parse(at), value, reading: `${number(value)} over ${plural(decisions, "decision")}` };
}
