// How a typical item's reward has moved, and how that of the item picked in the table has.

import { address, navigate } from "./address.js";
import { card } from "./card.js";
import { lineChart } from "./chart.js";
import { html, update } from "./dom.js";
import { brief, itemReward, noun, rate } from "./format.js";

export function trendCard(view) {
  const picked = () => address().get("item") || null;
  const perAction = view.session.rewards.per === "action";
  const chart = lineChart();
  const hint = html("p.note");
  const click = () => {
    trend.heading.focus(); // The button is about to be hidden.
    navigate({ item: null });
  };
  const clear = html("button", { click }, "Clear item");
  let shown = picked();

  const trend = card({
    name: "trend",
    title: "Trend",
    controls: clear,
    content: [chart.content, hint],
    signal: view.signal,
    target: () => view.url("trend", { item: picked() }),
    show({ points }) {
      const amount = itemReward(view.session);
      const series = (field, name, style) => ({
        name,
        style,
        points: points
          .filter((point) => point[field] != null)
          .map(({ at, [field]: value, [`${field}_interval`]: interval }) => ({
            time: Date.parse(at),
            value,
            interval,
            reading: amount(value) + (interval ? ` (${interval.map(amount).join(" to ")})` : ""),
          })),
      });
      const item = series("estimate", view.names.get(picked()) ?? picked(), "policy");
      chart.draw({
        series: [item, series("level", perAction ? "Typical action" : "Typical item", "level")],
        label: `An ${perAction ? "action" : "item"}'s ${noun(view.session)} over time`,
        tick: amount === rate ? rate : brief,
        empty: "Nothing has been learned yet.",
      });
      const itemHint = item.points.length ? "The band is a 95% interval." : "The picked item has no estimate yet.";
      update(hint, points.length > 0 && !perAction && (picked() ? itemHint : "Pick an item in the table to see how it moved."));
      if (picked() && picked() !== shown) trend.node.scrollIntoView({ block: "nearest" });
      shown = picked();
    },
  });
  trend.heading.tabIndex = -1;

  return {
    ...trend,
    follow(delay) {
      clear.hidden = !picked();
      update(trend.scope, view.audience.captionForAll());
      trend.follow(delay);
    },
  };
}
