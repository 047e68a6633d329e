// The table of items. Its buttons carry `data-order` or `data-item`, and items.js acts on them.

import { html } from "./dom.js";
import { count, itemReward, number, percent } from "./format.js";
import { whisker } from "./whisker.js";

export function itemTable({ items, decisions }, session, sorting, picked) {
  const amount = itemReward(session);
  const ends = items.flatMap((item) => item.worth_interval ?? []);
  const axis = [Math.min(...ends), Math.max(...ends)];

  const range = ({ worth, worth_interval: interval }) =>
    interval && html("div", {}, whisker(worth, interval, axis), interval.map(session.value ? number : amount).join(" to "));
  const product = ({ worth, estimate, value }) => [
    number(worth),
    worth != null && value != null && [" ", html("small", {}, `${amount(estimate)} × ${number(value)}`)],
  ];
  const observed = ({ observations, total }) => [
    count(observations),
    observations > 0 && [" ", html("small", {}, `total ${number(total)}`)],
  ];
  const share = ({ selected }) => {
    const value = decisions ? Math.min(selected / decisions, 1) : null;
    return html("div", {}, html("meter", { value: value ?? 0, "aria-hidden": "true" }), percent(value));
  };
  const columns = [
    session.value
      ? { style: "figure", order: "worth", title: "Worth", cell: product }
      : { style: "figure", order: "estimate", title: "Estimate", cell: (item) => amount(item.estimate) },
    { style: "interval", title: "95% interval", cell: range },
    { style: "mean", order: "mean", title: "Mean", cell: (item) => amount(item.mean) },
    { style: "observed", order: "observations", title: "Observed", cell: observed },
    { style: "share", order: "selected", title: "Traffic", cell: share },
  ];

  const heading = ({ style, order, title }) =>
    html(
      `th.${style}`,
      { scope: "col", "aria-sort": order === sorting.order && sorting.direction },
      order ? html("button", { "data-order": order }, title) : title,
    );
  const label = ({ id, name, retired }) =>
    html(
      "button",
      { "data-item": id, "data-key": id, "aria-pressed": `${id === picked}` },
      html("bdi", {}, name ?? id),
      name && [" ", html("small", {}, id)],
      retired && [" ", html("small", {}, "retired")],
    );
  const row = (item) =>
    html(
      item.observations ? "tr" : "tr.unobserved",
      {},
      html("th.name", { scope: "row" }, label(item)),
      columns.map(({ style, cell }) => html(`td.${style}`, {}, cell(item))),
    );
  const head = html("tr", {}, [{ style: "name", order: "name", title: "Item" }, ...columns].map(heading));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, items.map(row)));
}
