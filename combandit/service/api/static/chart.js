// Lines over time, whose points can be read by mouse, touch or keyboard.

import { roundLevels, roundTimes } from "./axes.js";
import { emptyNote, html, svg, update } from "./dom.js";
import { scale } from "./format.js";

const MARGIN = { top: 12, right: 20, bottom: 26 };
const DIGIT_WIDTH = 8; // Pixels.

/**
 * `draw` takes:
 * - `series`: a list of `{ name, style, points }`, where a point is `{ time, value, reading, interval }`.
 * - `label`, for screen readers, and `tick`, which formats a value on the axis.
 * - `fromZero`: whether the axis must hold zero.
 * - `settledUntil`: the time after which lines are dashed.
 * - `empty`: what to say where there are no points.
 */
export function lineChart() {
  let data = null;
  let times = [];
  let x = null;
  let reading = null; // It is a time and not an index, so that it outlasts a refresh.

  const nearest = (distance) => times.reduce((best, time) => (distance(time) < distance(best) ? time : best));
  const read = (time) => {
    reading = time;
    render();
  };
  const point = ({ clientX }) => {
    const offset = clientX - plot.getBoundingClientRect().left;
    if (times.length) read(nearest((time) => Math.abs(x(time) - offset)));
  };
  const keydown = (event) => {
    const last = times.length - 1;
    const at = reading == null ? last : times.indexOf(reading);
    const to = { ArrowLeft: at - 1, ArrowDown: at - 1, ArrowRight: at + 1, ArrowUp: at + 1, Home: 0, End: last }[event.key];
    if (event.key === "Escape") read(null);
    if (to == null || event.altKey || event.metaKey) return;
    event.preventDefault();
    read(times[Math.min(Math.max(to, 0), last)]);
  };
  const legend = html("p.legend");
  const plot = html("div.plot", {
    keydown,
    pointerdown: point,
    pointermove: point,
    // A finger leaves as soon as it lifts, and its reading must stay.
    pointerleave: ({ pointerType }) => pointerType === "mouse" && plot !== document.activeElement && read(null),
    focus: () => read(reading ?? times.at(-1)),
    blur: () => read(null),
  });

  function render() {
    if (!data || !plot.clientWidth) return;
    const series = data.series.filter(({ points }) => points.length);
    times = [...new Set(series.flatMap(({ points }) => points.map(({ time }) => time)))].sort((a, b) => a - b);
    if (!times.length) {
      for (const name of plot.getAttributeNames()) if (name !== "class") plot.removeAttribute(name);
      update(legend);
      return update(plot, emptyNote(data.empty));
    }
    if (reading != null) reading = nearest((time) => Math.abs(time - reading));
    update(legend, legendAt(reading, series, times.at(-1) > data.settledUntil));
    Object.assign(plot, {
      tabIndex: 0,
      role: "slider",
      ariaLabel: data.label,
      ariaValueMin: 0,
      ariaValueMax: times.length - 1,
      ariaValueNow: reading == null ? times.length - 1 : times.indexOf(reading),
      ariaValueText: [...legend.children].map((part) => part.textContent).join(", "),
    });
    const drawn = drawing({ ...data, series }, times, reading, plot.clientWidth, plot.clientHeight);
    x = drawn.x;
    update(plot, drawn.node);
  }

  new ResizeObserver(render).observe(plot);
  return {
    content: [legend, plot],
    draw(latest) {
      data = { settledUntil: Infinity, ...latest };
      render();
    },
  };
}

function legendAt(time, series, hasDashes) {
  const entry = ({ name, style, points }) => {
    const point = points.find((each) => each.time === time);
    return html(`span.key.${style}`, {}, html("bdi", {}, name), time != null && ` ${point?.reading ?? "–"}`);
  };
  const note = time == null ? hasDashes && "Dashed: some are still open" : new Date(time).toLocaleString();
  return [series.map(entry), note && html("span", {}, note)];
}

function drawing({ series, tick, fromZero, settledUntil }, times, reading, width, height) {
  // Early intervals are wide enough to flatten the lines, so the axis makes room only for the latest.
  const values = series.flatMap(({ points }) => [...points.map(({ value }) => value), ...(points.at(-1).interval ?? [])]);
  const levels = roundLevels(fromZero ? [0, ...values] : values);
  const left = 12 + DIGIT_WIDTH * Math.max(...levels.map((level) => tick(level).length));
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const x = scale(times[0], times.at(-1), left + 8, right);
  const unclipped = scale(levels[0], levels.at(-1), bottom, MARGIN.top);
  const y = (value) => Math.min(Math.max(unclipped(value), MARGIN.top), bottom);
  const path = (points, pick = ({ value }) => value) => points.map((point) => `${x(point.time)},${y(pick(point))}`).join(" ");

  const band = (points) => {
    const [lows, highs] = [path(points, ({ interval }) => interval[0]), path(points.toReversed(), ({ interval }) => interval[1])];
    return svg("polygon", { points: `${lows} ${highs}` });
  };
  const line = ({ style, points }) => {
    const settled = points.filter(({ time }) => time <= settledUntil);
    const dotted = points.filter((point) => points.length < width / 20 || point === points.at(-1) || point.time === reading);
    return svg(
      "g",
      { class: style },
      band(points.filter(({ interval }) => interval)),
      svg("polyline", { points: path(settled) }),
      svg("polyline", { class: "unsettled", points: path(points.slice(Math.max(settled.length - 1, 0))) }),
      dotted.map(({ time, value }) => svg("circle", { cx: x(time), cy: y(value), r: time === reading ? 4.5 : 3 })),
    );
  };
  const gridLine = (value) => [
    svg("line", { class: "grid", x1: left, x2: right + 8, y1: y(value), y2: y(value) }),
    svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, tick(value)),
  ];
  const timeLabel = ({ time, label }) => {
    const lastThatFits = width - (DIGIT_WIDTH * label.length) / 2;
    return svg("text", { x: Math.min(x(time), lastThatFits), y: height - 6, "text-anchor": "middle" }, label);
  };

  const node = svg(
    "svg",
    { width, height, "aria-hidden": "true" },
    svg("g", {}, levels.map(gridLine), roundTimes(times[0], times.at(-1), width / 90).map(timeLabel)),
    series.toReversed().map(line),
    reading != null && svg("line", { class: "cursor", x1: x(reading), x2: x(reading), y1: MARGIN.top, y2: bottom }),
  );
  return { node, x };
}
