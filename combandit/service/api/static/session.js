// One session: its activity, and the cards that report on it.

import { url } from "./api.js";
import { audienceForm } from "./audience.js";
import { bestCard } from "./best.js";
import { fill, html, update } from "./dom.js";
import { effectsCard } from "./effects.js";
import { ago, count, duration, noun, percent, plural } from "./format.js";
import { historyCard } from "./history.js";
import { itemsCard } from "./items.js";
import { liftCard } from "./lift.js";
import { modeButton } from "./mode.js";
import { notices } from "./notices.js";
import { heartbeat } from "./poll.js";
import { quotasCard } from "./quotas.js";
import { retractionsCard } from "./retractions.js";
import { rulesCard } from "./rule-costs.js";
import { timelineCard } from "./timeline.js";
import { trendCard } from "./trend.js";

export function sessionPage(id, signal) {
  const path = `sessions/${encodeURIComponent(id)}`;
  const tags = html("ul.tags");
  const controls = html("div.controls");
  const body = html("div");
  let report = null;

  function clear() {
    report?.stop();
    report = null;
    fill(tags);
    fill(controls);
    fill(body);
  }

  const beat = heartbeat({
    signal,
    target: () => url(path, { items: false }),
    show(session) {
      // A session that was deleted and created again shares only its id with the one on show.
      if (report?.createdAt !== session.created_at) {
        clear();
        report = sessionReport(path, session, signal, () => beat.refresh());
        fill(controls, report.controls);
        fill(body, report.content);
      }
      update(tags, settings(session).map((text) => html("li", {}, text)));
      report.show(session);
    },
    changed(error) {
      if (error?.code === "unknown_session") clear();
      else if (!error) report.refresh();
    },
  });

  const title = html("header.title", {}, html("h1", { tabindex: -1 }, id), tags, controls);
  return { title: id, content: [title, body], follow: (delay) => report?.follow(delay) };
}

function sessionReport(path, session, pageSignal, refreshSession) {
  const stopping = new AbortController();
  // What the cards share. A card is `{ node, refresh, follow }`.
  const view = {
    session,
    path,
    signal: AbortSignal.any([pageSignal, stopping.signal]),
    url: (name, parameters) => url(`${path}/${name}`, parameters),
    names: new Map(),
  };
  view.changing = {
    signal: view.signal,
    done() {
      refreshSession();
      refresh();
    },
  };
  view.audience = audienceForm(view, () => follow(0));
  const [timeline, lift, items, best, trend] = [timelineCard, liftCard, itemsCard, bestCard, trendCard].map((make) => make(view));
  const [rules, quotas, history, retractions, mode] = [rulesCard, quotasCard, historyCard, retractionsCard, modeButton].map((make) => make(view));
  const effects = session.rewards.per === "action" ? [effectsCard(view)] : [];
  const cards = [view.audience, ...effects, timeline, lift, items, best, trend, rules, quotas, history, retractions, mode];
  const refresh = () => cards.forEach((card) => card.refresh());
  const follow = (delay) => cards.forEach((card) => card.follow(delay));

  const noticeList = html("div", { role: "status" });
  const figures = html("dl.figures");
  const side = html("div.side", {}, best.node, trend.node, rules.node);
  const reports = [timeline.node, lift.node, quotas.node, view.audience.node, effects.map((card) => card.node), items.node, side, history.node, retractions.node];
  return {
    createdAt: session.created_at,
    controls: mode.node,
    content: [noticeList, figures, html("div.reports", {}, reports)],
    follow,
    refresh,
    stop: () => stopping.abort(),
    show(latest) {
      view.session = latest;
      update(noticeList, notices(latest));
      update(figures, activity(latest));
      follow(0);
    },
  };
}

function settings({ item_count, policy, goal, rewards, value, holdout, half_life, sticky }) {
  return [
    plural(item_count, "item"),
    `policy ${policy.name}`,
    `${goal} ${rewards.kind} ${noun({ goal })}s`,
    rewards.per === "action" && `one ${noun({ goal })} for each action`,
    sticky && `sticky for ${duration(sticky)}`,
    value && `times ${value}`,
    holdout && `${percent(holdout.share).replace(".0", "")} held out`,
    half_life && `half-life ${duration(half_life)}`,
  ].filter(Boolean);
}

function activity(session) {
  const figure = (name, value, note) =>
    html("div.card", {}, html("dt", {}, name), html("dd", {}, value), html("dd.note", {}, note));
  return [
    figure("Decisions", count(session.decisions), session.decisions ? `the latest ${ago(session.last_decision_at)}` : "none yet"),
    figure("Open", count(session.open_decisions), `for up to ${duration(session.rewards.window)}`),
    figure("Late", count(session.late_decisions), "rewarded after they closed"),
    figure("Last reward", ago(session.last_reward_at), `session created ${ago(session.created_at)}`),
  ];
}
