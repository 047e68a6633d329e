"""The examples of the worked jobs, through the API and the commands, against a real server with a key."""

import os
import re
import sys
import sysconfig

import pytest

from tests.support.data import ROOT
from tests.support.programs import program, run
from tests.support.server import Server

KEY = {"COMBANDIT_API_KEY": "a key for the three jobs"}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), environment=KEY) as server:
        path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
        environment = os.environ | KEY | {"COMBANDIT_URL": server.url, "PATH": path, "NO_PROXY": "*"}
        yield lambda name: run(
            sys.executable if name.endswith(".py") else program("sh"),
            ROOT / "examples" / name,
            env=environment,
        )


def best_action(report):
    return re.findall(r"'(.+?)'", report.partition("Best action:")[2])


def test_the_carousel_earns_more_margin_within_its_quotas(example):
    output = example("carousel/run.py")
    before, in_all = map(int, re.findall(r"shown (\d+) times", output))
    assert in_all - before < before / 3
    assert re.findall("Sold out: (.*)", output)[-1] == "striped-lantern"
    assert all(43 <= int(share) <= 50 for share in re.findall(r"Sponsor: (\d+)%", output))
    ours, theirs = map(float, re.findall(r"a visit: ([\d.]+), against ([\d.]+)", output)[-1])
    assert ours > theirs


def test_the_carousel_from_the_shell(example):
    output = example("carousel/run.sh")
    assert re.findall(r'"status": "(\w+)"', output) == ["accepted", "late"]
    assert re.search(r"floral-lantern \(retired\) +2 +1 ", output)
    assert "floral-lantern" not in best_action(output)


def test_campaigns_learn_each_audience_from_a_cumulative_export(example):
    output = example("email/run.py")
    (first, none), (second, repeated) = re.findall(r"(\d+) new clicks, (\d+) known", output)
    assert (none, repeated) == ("0", first)
    assert int(second) > 1.5 * int(first)
    assert re.findall("plan: (.*)", output) == ["discount, tutorial", "gift-card, webinar"]


def test_a_campaign_from_the_shell(example):
    output = example("email/run.sh")
    assert "email,decision,holdout,item_1,item_2" in output
    assert "1,000 decisions (0 open, 0 with late rewards), 2,000 observations" in output
    assert sorted(best_action(output)) == ["discount", "tutorial"]


def test_routing_finds_the_quickest_way(example):
    output = example("routing/run.py")
    assert "Quickest route: ring-north, ring-east, tunnel" in output
    assert "tunnel" not in re.search("closed: (.*)", output)[1]
    assert "harbour: ring-east, tunnel" in output


def test_routing_from_the_shell(example):
    output = example("routing/run.sh")
    assert "2 decisions (1 open, 0 with late rewards), 183 observations" in output
    assert best_action(output) == ["ring-north", "ring-east", "tunnel"]


def test_the_landing_page_finds_the_best_page(example):
    output = example("landing/run.py")
    assert "the same page: True" in output
    assert "Best of 21 pages: try-free, video, trial" in output
    assert "Short video: +" in output
    assert example("landing/run.py") == output


def test_the_landing_page_from_the_shell(example):
    output = example("landing/run.sh")
    assert re.findall(r'"status": "(\w+)"', output) == ["accepted", "accepted", "late", "duplicate"]
    assert "2 decisions (0 open, 1 with late rewards)" in output
    assert "chance of best" in output
