// What an action is, and the rules that it obeys, in words.

import { html } from "./dom.js";
import { count, exact, plural, some } from "./format.js";

const MOST_RULES = 100;
const SIGNS = { gt: ">", gte: "≥", lt: "<", lte: "≤" };

const KINDS = {
  subset: ({ size, slots }) => (size || slots ? `Any ${plural(size ?? slots.length, "item")}` : "Any set of items"),
  sets: ({ sets }) => `One of ${plural(sets.length, "listed set")}`,
  matching: ({ size }) => (size ? `A matching of ${plural(size, "item")}` : "A matching"),
  path: ({ source, target }) => `A path from ${source} to ${target}`,
  spanning_tree: () => "A spanning tree",
  model: ({ format }) => `A solution of the session's ${format.toUpperCase()} model`,
};

/** `costs` has a sentence for each rule whose cost is known. */
export function rules(actions, costs) {
  const { kind, rules, slots } = actions;
  const entry = (rule, index) => [
    html("dt", {}, rule.name ?? `rule ${index + 1}`),
    html("dd", {}, sentence(rule), costs[index] && html("p.cost", {}, costs[index])),
  ];
  return [
    html("p", {}, KINDS[kind]?.(actions) ?? kind, slots && `, in the slots ${some(slots)}`),
    html("dl", {}, rules.slice(0, MOST_RULES).map(entry)),
    rules.length > MOST_RULES && html("p.note", {}, `and ${count(rules.length - MOST_RULES)} more`),
  ];
}

function sentence(rule) {
  const { min, max, apart, missing } = rule;
  return [
    counted(rule),
    `: ${apart ? `no two neighbours share ${apart}` : bounds(min, max)}`,
    missing && "; items without the attribute are skipped",
  ];
}

/** What a rule or a quota adds up. */
export function counted({ sum, terms, where, items, per }) {
  const pairs = (object, write) => Object.entries(object).map(([name, value]) => write(name, value));
  const weighted = terms && some(pairs(terms, (item, factor) => `${exact(factor)} × ${item}`), " + ");
  return [
    weighted || (sum ? `total ${sum}` : "items"),
    items && ` among ${some(items)}`,
    where && ` with ${some(pairs(where, (name, wanted) => `${name} ${condition(wanted)}`), " and ")}`,
    per && ` for each ${per}`,
  ];
}

function condition(wanted) {
  if (Array.isArray(wanted)) return `in (${some(wanted)})`;
  if (typeof wanted !== "object") return `= ${wanted}`;
  const test = ([name, value]) => {
    if (name === "not") return typeof value === "object" ? `not ${condition(value)}` : `≠ ${value}`;
    return name === "in" ? condition(value) : `${SIGNS[name]} ${exact(value)}`;
  };
  return Object.entries(wanted).map(test).join(" and ");
}

function bounds(min, max) {
  if (min == null) return `at most ${exact(max)}`;
  if (max == null) return `at least ${exact(min)}`;
  return min === max ? `exactly ${exact(min)}` : `${exact(min)} to ${exact(max)}`;
}
