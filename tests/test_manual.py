"""The manual's examples run, and its lists match the code."""

import json
import re
import subprocess

import pytest

from combandit.service.cli.serve import serve
from combandit.service.messages.problems import CODES
from tests.support.data import ROOT
from tests.support.server import Server

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("manual")) as server:
        yield server


@pytest.mark.parametrize("page", ["README.md", "docs/concepts.md", "docs/context.md", "docs/scores.md"])
def test_the_curl_calls_work_as_pasted(server, page):
    blocks = re.findall(r"```sh\n(curl .*?)```", (ROOT / page).read_text(), re.DOTALL)
    script = "".join(blocks).replace("localhost:8000", f"localhost:{server.port}")
    strict = 'set -e; curl() { command curl --fail-with-body --noproxy localhost "$@"; echo; }\n'
    result = subprocess.run(["sh", "-c", strict + script], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    answers = [json.loads(line) for line in result.stdout.splitlines() if line]
    assert len(answers) == script.count("curl ") >= 3
    assert ({"status": "accepted", "closed": True} in answers) == ("/observe" in script)


def test_every_error_code_is_listed():
    listed = re.findall(r"^\| (\d+) \| `(\w+)`", (ROOT / "docs/errors.md").read_text(), re.MULTILINE)
    assert {code: int(status) for status, code in listed} == {
        code: status for code, (status, _) in CODES.items()
    }


def test_every_setting_is_listed():
    listed = re.findall(r"^\| `(--[\w-]+)` \| `(\w+)`", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert dict(listed) == {option.opts[0]: option.envvar for option in serve.params}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
