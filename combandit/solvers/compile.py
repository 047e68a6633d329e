"""From items and actions as users write them to an `ActionSet`."""

from collections.abc import Sequence
from dataclasses import replace

from combandit.solvers import spec
from combandit.solvers.errors import InvalidProblem
from combandit.solvers.model.action_set import ActionSet, HelperSearch
from combandit.solvers.model.catalogue import ID, Catalogue, ItemChanges
from combandit.solvers.model.kinds.matching import Matching
from combandit.solvers.model.kinds.model import Model, binary_items, read_model
from combandit.solvers.model.kinds.path import Path
from combandit.solvers.model.kinds.sets import Sets
from combandit.solvers.model.kinds.shape import Shape
from combandit.solvers.model.kinds.spanning_tree import SpanningTree
from combandit.solvers.model.rows import NO_ROWS, Rows
from combandit.solvers.model.rule_checks import RuleChecks
from combandit.solvers.model.rule_table import RuleTable, TabledRows, table_of
from combandit.solvers.model.rules import compile_rules
from combandit.solvers.query import Indices

Items = Sequence[spec.Item] | Catalogue | None


def compile_actions(items: Items, actions: spec.Actions, *, fresh: bool = True) -> ActionSet:
    """Item i keeps position i. Rules that are `fresh` from a user are also checked for near misses."""
    catalogue, shape = _shape(items, actions, fresh)
    slots = len(actions.slots or ())
    rules = compile_rules(actions.rules, catalogue, slots)
    if fresh:
        RuleChecks(catalogue).check_session(actions)
    size = getattr(actions, "size", None)
    largest = min(shape.largest, size or rules.largest, rules.largest)
    rows = Rows.stack([shape.rows, rules.rows]).over(shape.usable).tightened()
    if actions.kind == "subset" and not any(rule.apart for rule in actions.rules):
        rows = TabledRows.of_table(RuleTable(actions.rules, rules, shape.usable), rows)
    return ActionSet(
        actions.kind,
        catalogue.ids,
        catalogue.index,
        catalogue.active,
        shape,
        size,
        rows,
        largest,
        _helper_search,
        catalogue,
        slots,
        rules.apart.over(shape.usable).tightened() if slots > 1 else NO_ROWS,
    )


def reads(actions: spec.Actions, changes: ItemChanges) -> bool:
    """Whether the changes touch anything that the allowed actions depend on."""
    ends = ("from", "to") if actions.kind in ("matching", "path", "spanning_tree") else ()
    names = {*ends, *(name for rule in actions.rules for name in rule.attributes)}
    return changes.changes_play or any(map(changes.changes, names))


def patched(
    actions: ActionSet, stated: spec.Actions, changes: ItemChanges
) -> tuple[ActionSet, Indices] | None:
    """The actions after a few changes, and the items that moved in the rules. None if they must be compiled.

    Only subsets of a fixed size are patched.
    """
    catalogue, table = changes.after, table_of(actions.rows)
    if table is None or not actions.size or catalogue.means_id(ID) != changes.before.means_id(ID):
        return None
    catalogue.check_size()
    if (found := table.changed(changes)) is None:
        return None
    rows = TabledRows.of_table(found[0], lambda: compile_actions(catalogue, stated, fresh=False).rows)
    ids, index, active, shape = catalogue.ids, catalogue.index, catalogue.active, Shape(catalogue)
    result = replace(
        actions, catalogue=catalogue, ids=ids, index=index, active=active, shape=shape, rows=rows
    )
    return result, found[1]


def _shape(items: Items, actions: spec.Actions, fresh: bool) -> tuple[Catalogue, Shape]:
    if actions.kind == "model":
        file = read_model(actions, fresh=fresh)
        catalogue = _catalogue(binary_items(file) if items is None else items)
        return catalogue, Model(catalogue, file)
    if items is None:
        raise InvalidProblem(f"`items` is required for actions of kind `{actions.kind}`")
    catalogue = _catalogue(items)
    match actions.kind:
        case "subset":
            return catalogue, Shape(catalogue)
        case "sets":
            return catalogue, Sets(catalogue, actions)
        case "matching":
            return catalogue, Matching(catalogue)
        case "path":
            return catalogue, Path(catalogue, actions)
        case "spanning_tree":
            return catalogue, SpanningTree(catalogue)


def _catalogue(items: Sequence[spec.Item] | Catalogue) -> Catalogue:
    catalogue = Catalogue.of(items)
    catalogue.check_size()
    return catalogue


def _helper_search(actions: ActionSet) -> HelperSearch:
    # Imported late, so that only a model with helpers loads OR-Tools.
    from combandit.solvers.backends.ortools_mip import OrToolsMip

    return OrToolsMip(actions).solve
