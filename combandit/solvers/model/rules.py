"""Users' rules, turned into rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from combandit.solvers import limits
from combandit.solvers.errors import InvalidProblem
from combandit.solvers.model.catalogue import Catalogue
from combandit.solvers.model.rows import Rows
from combandit.solvers.model.scope import count_items
from combandit.solvers.spec import Rule, Value, rule_label

Groups = list[list[Value] | None]


class CompiledRules(NamedTuple):
    rows: Rows
    apart: Rows
    """Rows that hold for the items of every two neighbouring slots."""
    largest: int
    """An upper bound on the number of items in an action."""
    groups: Groups
    """For each rule, the value of `per` in each of its rows. Without `per` it is None, and has one row."""


def compile_rules(rules: Sequence[Rule], catalogue: Catalogue, slots: int) -> CompiledRules:
    blocks: list[Rows] = []
    apart: list[Rows] = []
    groups: Groups = []
    rows = coefficients = 0
    for number, rule in enumerate(rules, 1):
        label = rule_label(rule, number)
        if rule.apart and not slots:
            raise InvalidProblem(f"{label} keeps neighbouring slots apart, so `actions` needs `slots`")
        block, values = _rows(rule, catalogue, rule.name or f"rule {number}", label)
        groups.append(values)
        if rule.apart:
            apart.append(block)
            # At most every other slot can hold one value. With that, most impossible sets are never tried.
            block = replace(block, upper=block.upper * ((slots + 1) // 2))
        blocks.append(block)
        rows, coefficients = rows + len(block), coefficients + len(block.value)
        if rows > limits.ROWS:
            raise InvalidProblem(f"{label} passes the limit of {limits.ROWS:,} rules after `per` is expanded")
        if coefficients > limits.COEFFICIENTS:
            raise InvalidProblem(
                f"{label} passes the limit of {limits.COEFFICIENTS:,} items in all rules' scopes together"
            )
    count = int(catalogue.active.sum())
    largest = min((_most_items(block, count) for block in blocks), default=count)
    return CompiledRules(Rows.stack(blocks), Rows.stack(apart), largest, groups)


def _rows(rule: Rule, catalogue: Catalogue, name: str, label: str) -> tuple[Rows, list[Value] | None]:
    if rule.apart:
        rule = rule.model_copy(update={"per": rule.apart, "max": 1})
    counted = count_items(
        rule if rule.terms is None else _among_terms(rule, catalogue, label), catalogue, label
    )
    amount = counted.amount
    if rule.terms:
        amount = np.array([rule.terms[catalogue.ids[item]] for item in counted.item.tolist()], float)
    lower = -np.inf if rule.min is None else rule.min
    upper = np.inf if rule.max is None else rule.max
    count = 1 if counted.values is None else len(counted.values)
    return Rows.of(count, [(counted.group, counted.item, amount)], lower, upper, name), counted.values


def _among_terms(rule: Rule, catalogue: Catalogue, label: str) -> Rule:
    """The rule with its `items` narrowed to those that have a term."""
    terms = list(rule.terms or ())
    catalogue.positions([*terms, *(rule.items or ())], label)
    return rule.model_copy(update={"items": list(set(terms).intersection(rule.items or terms))})


def _most_items(block: Rows, item_count: int) -> int:
    """An upper bound on the size of an action, from one rule alone."""
    cheapest = np.full(len(block), np.inf)
    np.minimum.at(cheapest, block.row, block.value)
    capped = (cheapest > 0) & np.isfinite(cheapest)
    with np.errstate(over="ignore"):
        fit = np.floor(np.maximum(block.upper[capped], 0) / cheapest[capped] * (1 + 1e-9))
    left_out = np.maximum(np.diff(block.starts)[capped] - fit, 0).sum()
    # Under `per` on a list, leaving one item out relieves several rows.
    most_rows = np.bincount(block.column).max(initial=1) if len(block) > 1 else 1
    return item_count - int(np.ceil(left_out / most_rows))
