"""The commands that call a service, against a real one."""

import csv
import json
import subprocess
import sys
from collections import Counter

import pytest
from click.testing import CliRunner

from combandit import NotFound, Unavailable
from combandit.client.remote import Remote
from combandit.service.cli.main import main
from tests.support.api import document
from tests.support.data import public_file
from tests.support.server import Server, free_port

KEY = {"COMBANDIT_API_KEY": "a key for the commands"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), environment=KEY) as server:
        yield server


@pytest.fixture
def cli(server, tmp_path, monkeypatch):
    """Runs a command, beside a new session `s`. Gives its output, or its errors if it `fails`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False, **variables):
        environment = KEY | {"COMBANDIT_URL": server.url} | variables
        result = CliRunner().invoke(main, list(map(str, arguments)), env=environment, catch_exceptions=False)
        assert result.exit_code == int(fails), result.output
        return result.stderr if fails else result.stdout

    (tmp_path / "s.json").write_text(json.dumps(document(features={"age": "numeric"})))
    run("create", "s.json")
    yield run
    run("delete", "s", "--yes")


def test_quotas_are_listed_with_their_groups(cli, tmp_path):
    assert "has no quotas" in cli("quotas", "s")
    quotas = [{"name": "brands", "per": "brand", "max": 2}, {"per": "id", "per_unit": True, "max": 3}]
    (tmp_path / "change.json").write_text(json.dumps({"quotas": quotas}))
    cli("change", "s", "change.json")
    cli("select", "s", "--pin", "i0", "--pin", "i3")
    rows = [line.split() for line in cli("quotas", "s", "--top", 1).splitlines()[1:]]
    assert [row[:4] for row in rows[:2]] == [["brands", "ok", "2", "6"], ["b0", "exhausted", "2", "2"]]
    assert rows[2][:4] == ["quota", "2", "(per", "unit)"]


def learned(cli, session="s"):
    items = json.loads(cli("report", session, "--json"))["items"]
    return {item["id"]: (item["observations"], item["mean"]) for item in items if item["observations"]}


def test_the_open_bandit_data_loads_as_it_is(cli, tmp_path):
    log = public_file("open-bandit/random-log.csv")
    (tmp_path / "ob.json").write_text('{"id": "ob", "actions": {"kind": "subset", "size": 3}}')
    assert "34 items" in cli("create", "ob.json", "--items", public_file("open-bandit/items.csv"))
    assert "Imported 10,000 observations, total 46." in cli("import", "ob", log)
    assert "Nothing is new" in cli(
        "import", "ob", log, "--item-column", "item_id", "--reward-column", "click"
    )
    rows = list(csv.DictReader(log.read_text().splitlines()))
    shown, clicked = (
        Counter(r["item_id"] for r in rows),
        Counter(r["item_id"] for r in rows if r["click"] == "1"),
    )
    assert learned(cli, "ob") == {item: (n, pytest.approx(clicked[item] / n)) for item, n in shown.items()}
    assert "random-log.csv" in cli("imports", "ob")
    cli("undo", "ob", 1)
    assert learned(cli, "ob") == {}


def test_bad_rows_are_listed_and_options_are_named_as_flags(cli, tmp_path):
    (tmp_path / "bad.csv").write_text("item,reward\ni0,1\nhat,1\ni1,7\n")
    errors = cli("import", "s", "bad.csv", fails=True).splitlines()
    assert errors[:2] == ["line 3: the session has no item 'hat'", "line 4: the reward 7 is not 0 or 1"]
    (tmp_path / "old.csv").write_text("Artículo;Reward\ni0;1,0\n", "cp1252")
    assert "--encoding" in cli("import", "s", "old.csv", fails=True)
    assert "--item-column" in cli("import", "s", "old.csv", "--encoding", "cp1252", fails=True)
    cli("import", "s", "old.csv", "--encoding", "cp1252", "--item-column", "artículo")
    assert learned(cli) == {"i0": (1, 1)}


def test_choices_for_a_file_are_safe_sticky_and_importable(cli, tmp_path):
    (tmp_path / "to.csv").write_text("Name;User ID;Age\nA;007;31,5\n;;\nB;=cmd;\n")
    cli("select", "s", "to.csv", "--pin", "i0", "-o", "choices.csv")
    text = (tmp_path / "choices.csv").read_text("utf-8-sig")
    assert [row["User ID"] for row in csv.DictReader(text.splitlines())] == ["007", "'=cmd"]
    assert cli("select", "s", "to.csv", "--raw") == text.replace("'", "")
    logged = [json.loads(line) for line in cli("log", "s", "--since", "2020-01-01").splitlines()]
    assert {each["unit"]: each["context"] for each in logged} == {"007": {"age": 31.5}, "=cmd": None}
    options = ["--unit-column", "user id", "--item-column", "item_1", "--reward", 1]
    assert "Imported 2 rewards" in cli("import", "s", "choices.csv", *options)


def test_a_bad_list_of_recipients_makes_no_choice(cli, tmp_path):
    (tmp_path / "to.csv").write_text("email,age\na,3\nb,old\n")
    assert "line 3" in cli("select", "s", "to.csv", "-o", "choices.csv", fails=True)
    assert cli("log", "s") == ""
    assert not (tmp_path / "choices.csv").exists()


def test_a_session_is_exported_and_loaded(cli, tmp_path):
    shown = json.loads(cli("select", "s", "--pin", "i0"))
    cli("export", "s", "s.gz")
    whole = (tmp_path / "s.gz").read_bytes()
    cli("export", "nobody", "s.gz", fails=True)
    assert (tmp_path / "s.gz").read_bytes() == whole
    cli("delete", "s", "--yes")
    (tmp_path / "cut.gz").write_bytes(whole[:-9])
    assert "undamaged" in cli("load", "cut.gz", fails=True)
    assert "1 open" in cli("load", "s.gz")
    assert json.loads(cli("observe", shown["decision"], "i0=1", "--close"))["status"] == "accepted"
    cli("log", "s", "-o", "log.csv")
    assert (tmp_path / "log.csv").read_text("utf-8-sig").startswith("decision,created_at,")


@pytest.mark.parametrize(
    ("error", "warned"),
    [
        (Unavailable("disconnected", "it broke"), True),
        (Unavailable("store_unavailable", "", 503), True),
        (NotFound("", "", 404), False),
    ],
)
def test_an_import_that_is_not_confirmed_says_that_rows_may_be_in(cli, tmp_path, monkeypatch, error, warned):
    async def lose_the_answer(self, request):
        await send(self, request)
        raise error

    (tmp_path / "past.csv").write_text("item,reward\ni0,1\n")
    send = Remote.send
    with monkeypatch.context() as patch:
        patch.setattr(Remote, "send", lose_the_answer)
        assert ("may have gone in" in cli("import", "s", "past.csv", "--history", fails=True)) == warned


def test_keys(cli):
    key = cli("keys", "make", "shop").strip()
    assert "client" in cli("keys", "list")
    cli("select", "s", COMBANDIT_API_KEY=key)
    assert "may not" in cli("sessions", fails=True, COMBANDIT_API_KEY=key)
    cli("keys", "revoke", "shop")
    assert "COMBANDIT_API_KEY" in cli("select", "s", fails=True, COMBANDIT_API_KEY=key)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["import", "s", "missing.csv"], "missing.csv"),
        (["import", "nobody", "s.json"], "no session"),
        (["report", "a/b?c"], "no s"),
        (["create", "missing.json"], "missing.json"),
        (["create", __file__], "not JSON"),
        (["undo", "s", 9], "no import 9"),
        (["log", "s", "-o", "nowhere/log.csv"], "no folder"),
        (["sessions", "--url", "localhost"], "--url"),
        (["select", "s", "--pin", "hat"], "'hat'"),
    ],
)
def test_an_error_is_one_line(cli, arguments, words):
    (line,) = cli(*arguments, fails=True).splitlines()
    assert words in line


def test_a_service_that_is_not_running_is_named(cli):
    assert "combandit serve" in cli("sessions", "--url", f"http://127.0.0.1:{free_port()}", fails=True)


def test_the_commands_start_without_heavy_imports():
    check = (
        "import sys; from combandit.service.cli.main import main; main(['--help'], standalone_mode=False); "
        "assert not {'numpy', 'pydantic', 'httpx'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_history_and_scoped_keys(cli, tmp_path):
    key = {"COMBANDIT_API_KEY": cli("keys", "make", "ann", "--role", "admin", "--session", "s*").strip()}
    assert cli("keys", "list", **key).split()[-1] == "s*"
    (tmp_path / "change.json").write_text('{"half_life": 60}')
    cli("change", "s", "change.json", **key)
    shown = cli("revisions", "s", 2).splitlines()
    assert shown[1].split()[2:] == ["ann", "changed", "half_life"]
    assert shown[-1].split() == ["half_life", "null", "60.0"]
    assert "the last is 2" in cli("revisions", "s", 3, fails=True)
    assert cli("revert", "s", 1, "--dry-run").split()[-3:] == ["half_life", "60.0", "null"]
    cli("revert", "s", 1, fails=True)  # Nobody confirms.
    assert "as revision 3" in cli("revert", "s", 1, "--yes")
    cli("keys", "revoke", "ann")
    assert "key_revoked" in cli("audit", "--limit", 1)


def test_what_if_and_mode(cli, tmp_path):
    cli("observe", json.loads(cli("select", "s", "--pin", "i0"))["decision"], "i0=1", "--close")
    (tmp_path / "change.json").write_text('{"actions": {"size": 1}}')
    assert "Instead: 'i3', worth" in cli("what-if", "s", "change.json", "--pin", "i3")
    assert json.loads(cli("what-if", "s", "change.json", "--json"))["difference"] < 0
    cli("mode", "s", "frozen")
    assert json.loads(cli("report", "s", "--json"))["session"]["mode"] == "frozen"
    assert "needs a `holdout`" in cli("mode", "s", "baseline", fails=True)


def test_the_report_gives_the_lift_of_a_range(cli, tmp_path):
    (tmp_path / "held.json").write_text(json.dumps(document(id="held", holdout={"share": 0.5}, seed=1)))
    cli("create", "held.json")
    for unit in range(3):
        cli("select", "held", "--unit", unit)
    lift = json.loads(cli("report", "held", "--json", "--since", "2020-01-01"))["lift"]
    assert lift["policy"]["visits"] + lift["holdout"]["visits"] == 3
    assert "too early to tell (0 units against 0" in cli("report", "held", "--until", "2020-01-01")
    cli("delete", "held", "--yes")


def test_repairs(cli):
    for unit in ("bot", "ann"):
        cli("select", "s", "--unit", unit, "--pin", "i0")
        cli("observe", "s", "i0=1", "--unit", unit, "--close")
    cli("observe", "s", "i0=0", "--unit", "ann", "--replace")
    assert "would take back 1 decision" in cli("retract", "s", "--unit", "bot", "--dry-run")
    assert "Aborted" in cli("retract", "s", "--unit", "bot", fails=True)
    assert learned(cli)["i0"][0] == 2
    assert "Retraction 1 took back 1" in cli(
        "retract", "s", "--unit", "bot", "--since", "2020-01-01", "--yes"
    )
    assert learned(cli)["i0"] == (1, 0)
    assert "done" in cli("retractions", "s")
    assert "from 1 decision" in cli("erase", "bot", "--yes")
    cli("unretract", "s", 1)
    assert learned(cli)["i0"][0] == 2
    assert "bot" not in cli("log", "s")
