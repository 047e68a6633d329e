"""What every client does alike: remote and embedded, blocking and async."""

import io
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import numpy as np
import pytest

from combandit import Client, Conflict, InvalidRequest, NotFound
from combandit.service.api.routes import TABLE
from combandit.service.domain.items import CatalogueItem
from combandit.service.facade import Service
from tests.support.api import document, documented_calls
from tests.support.server import eventually


def learned(bandit, session="s"):
    return {row.id: (row.observations, row.mean) for row in bandit.items(session) if row.observations}


def test_every_route_has_its_documented_method_and_one_in_the_facade():
    operations = {(route.method, route.path): route.name for route in TABLE.routes}
    for call, row in documented_calls().items():
        assert row.methods
        assert hasattr(Service, operations[call])
        for name, arguments in row.methods.items():
            describe = getattr(Client, name).__wrapped__
            samples = {"requests": [], "document": {}, "rewards": {}}
            request = describe(None, *(samples.get(each, "x") for each in arguments)).request
            assert (request.method, request.path, request.operation) == (*call, operations[call])


def test_a_round(bandit):
    choice = bandit.select(
        "s", unit="ann", context={"age": 30}, pin=["i0"], exclude=("i1",), only={"i0", "i2"}
    )
    assert (sorted(choice.items), choice.reused, choice.slots) == (["i0", "i2"], False, None)
    assert choice.expires_at - datetime.now(UTC) > timedelta(seconds=500)
    assert bandit.observe(choice.decision, rewards={"i0": 1}).closed is False
    assert bandit.observe(session="s", unit="ann", close=True).closed is True
    assert learned(bandit) == {"i0": (1, 1), "i2": (1, 0)}
    assert "i0" in bandit.best("s", context={"age": 30}).items
    assert bandit.decision(choice.decision).rewards == {"i0": 1}
    assert sum(point.reward for point in bandit.timeline("s", span=600).points) == 1
    assert bandit.void(bandit.select("s").decision).state == "void"


def test_a_large_document_comes_back_as_it_was_sent(bandit):
    items = [
        {"id": f'i{n},\n"é', "attributes": {"tags": ["a\nb"], "price": n / 4}, "prior": {"mean": 0.5}}
        for n in range(2_500)
    ]
    expected = [CatalogueItem(**each) for each in items]
    made = bandit.create(id="large", items=items, actions={"kind": "subset", "size": 1})
    for view in (made, bandit.change("large", mode="frozen"), bandit.restore("large", 1)):
        assert (list(view.items), view.items[-70], view.item_count) == (expected, expected[-70], 2_500)
    assert view.etag == bandit.session("large", items=False).etag
    assert bandit.create(made, id="copy").items == expected
    for session in ("large", "copy"):
        bandit.delete(session)


def test_a_page_of_items_has_the_totals_of_all(bandit):
    bandit.observe(bandit.select("s", pin=["i1", "i2"]).decision, close=True)
    page = bandit.item_page("s", limit=1)
    assert ([row.id for row in page.items], page.observations, page.next) == (["i0"], 2, "1")


def test_a_select_sees_the_observe_before_it(bandit):
    bandit.create(document(id="u", count=2, size=1, policy={"name": "cucb"}))
    bandit.observe(bandit.select("u", pin=["i1"]).decision, {"i1": 0})
    for _ in range(10):
        bandit.observe(bandit.select("u", pin=["i0"]).decision, {"i0": 0})
    seen = []
    for _ in range(5):
        choice = bandit.select("u", pin=["i0"], explain=True)
        seen.append(choice.weights["i0"])
        bandit.observe(choice.decision, {"i0": 1})
        assert learned(bandit, "u")["i0"][0] == 10 + len(seen)
    # Were a reward missed, the index could only fall, with the item's shrinking bonus.
    assert seen == sorted(set(seen))


def test_windows_close_by_themselves(bandit):
    bandit.change("s", rewards={"window": 0.01})
    choice = bandit.select("s")
    assert eventually(lambda: learned(bandit)) == dict.fromkeys(choice.items, (1, 0))


def test_threads_share_a_client(bandit):
    def visit(_):
        choice = bandit.select("s")
        bandit.observe(choice.decision, dict.fromkeys(choice.items, 1))
        return choice.decision

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(visit, range(24)))) == 24
    assert sum(count for count, _ in learned(bandit).values()) == 48


def test_a_key_makes_a_call_count_once(bandit):
    key = f' "{uuid4()}\\'
    first = bandit.select("s", idempotency_key=key)
    assert bandit.select("s", idempotency_key=key) == first
    with pytest.raises(InvalidRequest, match="idempotency_mismatch"):
        bandit.select("s", unit="ann", idempotency_key=key)
    assert bandit.session("s").decisions == 1
    options = {"history": True, "idempotency_key": uuid4()}
    imported = bandit.import_file("s", b"item,reward\ni0,1\n", **options)
    assert bandit.import_file("s", b"item,reward\ni0,1\n", **options) == imported
    with pytest.raises(InvalidRequest, match="idempotency_mismatch"):
        bandit.import_file("s", b"item,reward\ni1,1\n", **options)


def test_a_batch_keeps_its_order_and_its_refusals(bandit):
    first, refused = bandit.select_batch({"session": name} for name in ("s", "nobody"))
    assert (type(refused), refused.code) == (NotFound, "unknown_session")
    reports = [{"decision": each, "close": True} for each in (None, first.decision, "x")]
    skipped, receipt, unknown = bandit.observe_batch(reports)
    assert (skipped, receipt.closed, unknown.code) == (None, True, "unknown_decision")
    assert bandit.select_batch([]) == []


def test_a_session_is_changed_copied_and_deleted(bandit):
    assert bandit.change("s", half_life=60).half_life == 60
    assert bandit.change("s", half_life=None, holdout={"share": 0.5}).half_life is None
    assert bandit.change_items("s", [{"id": "hat"}, {"id": "i0", "retired": True}]).added == 1
    assert bandit.change_items_from_csv("s", "id,price\nhat,3\n").changed == 1
    bandit.select("s", unit="ann")
    assert bandit.lift("s").lift is None
    copy = bandit.create(bandit.session("s"), id="a b?#%é")
    assert (copy.item_count, copy.decisions, copy.items[-1].attributes) == (7, 0, {"price": 3})
    assert bandit.session(copy.id, items=False).items is None
    assert bandit.create_from_csv({"id": "t", "actions": {"kind": "subset"}}, "id\nhat\n").item_count == 1
    assert bandit.delete("s") is None
    assert [each.id for each in bandit.sessions()] == [copy.id, "t"]


def test_changing_an_answer_changes_no_session(bandit):
    bandit.session("s").items[0].attributes["price"] = 99
    assert bandit.session("s").items[0].attributes["price"] == 1


def test_rows_come_from_every_page(bandit):
    bandit.create(document(id="many", count=1_001))
    assert [row.id for row in bandit.items("many")] == [f"i{n}" for n in range(1_001)]
    assert [row.id for row in bandit.items("many", limit=2, search="i99")] == ["i99", "i990"]


def test_pandas_takes_the_rows(bandit):
    pandas = pytest.importorskip("pandas")
    choice = bandit.select("s", unit="ann", only=pandas.Series(["i3", "i4"]))
    bandit.observe(choice.decision, {"i3": np.int64(1), "i4": np.float32(0)})
    items, log = pandas.DataFrame(bandit.items("s")), pandas.DataFrame(bandit.log("s"))
    assert items.set_index("id")["mean"].dropna().to_dict() == {"i3": 1, "i4": 0}
    assert log[["decision", "unit", "items"]].to_numpy().tolist() == [[choice.decision, "ann", choice.items]]
    assert log["created_at"].dt.year[0] >= 2025
    assert bandit.log("s", since=datetime.now(UTC)) == []


def test_files_go_in_and_out(bandit, tmp_path):
    (tmp_path / "past.csv").write_text("item,reward,years\ni0,1,30\n")
    result = bandit.import_file("s", tmp_path / "past.csv", history=True, context_column=["age=years"])
    assert [each.id for each in bandit.imports("s")] == [result.id]
    assert bandit.undo_import("s", result.id).state == "undone"
    after_a_preface = io.BytesIO(b"preface\nitem,reward\ni1,1\n")
    after_a_preface.readline()
    bandit.import_file("s", after_a_preface, history=True)
    choice = bandit.select("s")
    bandit.save_log("s", str(tmp_path / "log.csv"), format="csv")
    assert (tmp_path / "log.csv").read_text("utf-8-sig").count(choice.decision) == 2
    bandit.export("s", tmp_path / "s.gz")
    bandit.delete("s")
    with pytest.raises(NotFound):
        bandit.export("s", tmp_path / "s.gz")
    assert bandit.load(tmp_path / "s.gz", new_id="t").open_decisions == 1
    assert learned(bandit, "t") == {"i1": (1, 1)}
    with pytest.raises(FileNotFoundError):
        bandit.load(tmp_path / "missing.gz")


def test_solvers_keys_and_health(bandit):
    problem = {"items": [{"id": "a"}, {"id": "b"}], "actions": {"kind": "subset", "size": 1}}
    assert bandit.solve(problem, weights={"a": 1, "b": 2}).items == ["b"]
    assert "auto" in [solver.name for solver in bandit.solvers()]
    assert bandit.make_key("shop", "client").key.startswith("cb_")
    listed = bandit.keys()
    assert [(key.name, key.key) for key in listed] == [("shop", None)]
    bandit.revoke_key("shop")
    assert bandit.keys() == []
    assert bandit.check_alive().status == bandit.check_ready().status == "ok"
    assert "combandit_sessions 1.0" in bandit.metrics()


def test_refusals_are_typed_and_carry_the_code(bandit):
    none = {"kind": "subset", "size": 2, "rules": [{"name": "few", "max": 1}]}
    naive = datetime(2025, 1, 1)
    for refuse, kind, code, words in [
        (lambda: bandit.select("nobody", fallback=["i0"]), NotFound, "unknown_session", "nobody"),
        (lambda: bandit.delete("s/"), NotFound, "unknown_session", "s/"),
        (lambda: bandit.session(""), NotFound, "unknown_session", "''"),
        (lambda: bandit.observe("x", {}), NotFound, "unknown_decision", "'x'"),
        (lambda: bandit.observe(rewards={"i0": 1}), InvalidRequest, "invalid_request", "`decision`"),
        (lambda: bandit.select("s", unt="ann"), InvalidRequest, "invalid_request", "unt"),
        (lambda: bandit.select("s", unit=object()), InvalidRequest, "invalid_request", "JSON"),
        (lambda: bandit.select("s", context={"age": np.nan}), InvalidRequest, "invalid_request", "age"),
        (lambda: bandit.best("s", exclude=["i0"]), InvalidRequest, "invalid_request", "exclude"),
        (lambda: bandit.delete("s", force=True), InvalidRequest, "invalid_request", "force"),
        (lambda: bandit.items("s", limit=0), InvalidRequest, "invalid_request", "limit"),
        (lambda: bandit.log("s", since=naive), InvalidRequest, "invalid_request", "timezone"),
        (lambda: bandit.undo_import("s", 0), InvalidRequest, "invalid_request", "greater"),
        (lambda: bandit.select("s", only=[]), Conflict, "no_action", ""),
        (lambda: bandit.create(document(size=3)), Conflict, "session_exists", "'s'"),
    ]:
        with pytest.raises(kind) as caught:
            refuse()
        assert caught.value.code == code
        assert words in caught.value.detail
    with pytest.raises(InvalidRequest) as caught:
        bandit.change("s", actions=none)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.code, copy.status, "few" in copy.conflict) == ("infeasible", 422, True)
    with pytest.raises(InvalidRequest, match="invalid_file") as caught:
        bandit.import_file("s", b"item,reward\nhat,1\n", history=True)
    assert [fault["line"] for fault in caught.value.errors] == [2]


def test_revisions_and_etags(bandit):
    read = bandit.session("s", items=False)
    changed = bandit.change("s", half_life=60, if_match=read.etag)
    for stale in (read.etag, ""):
        with pytest.raises(Conflict, match="precondition_failed"):
            bandit.delete("s", if_match=stale)
    added = bandit.change_items("s", [{"id": "hat"}], if_match=changed.etag)
    preview = bandit.restore("s", 1, dry_run=True)
    assert preview.etag == added.etag == bandit.session("s").etag
    restored = bandit.restore("s", 1, if_match=preview.etag)
    assert (restored.half_life, restored.revision.changes) == (None, preview.revision.changes)
    assert [each.number for each in bandit.revisions("s")] == [4, 3, 2, 1]
    bandit.delete("s", if_match=restored.etag)
    assert bandit.audit(session="s", limit=1)[0].act == "session_deleted"
