import re
import signal
import socket
import subprocess

import httpx
import pytest
from click.testing import CliRunner

from combandit.service.cli.demo import demo
from tests.support.api import Calls
from tests.support.server import COMMAND, eventually


@pytest.fixture
def running(tmp_path, monkeypatch):
    """The demo's process and calls to it. All that it writes goes to `tmp_path`."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "demo", "--port", "0"], cwd=tmp_path, **pipes) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield process, Calls(client)
        finally:
            process.kill()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_sessions_learn_and_nothing_is_left_behind(running, tmp_path, stop):
    process, api = running
    eventually(lambda: api.learned("carousel") and api.learned("routing"))
    eventually(lambda: api.get("/effects", "landing")["informed"])
    assert api.get("/effects", "landing")["action_count"] == 4 * 4 * 3 - 4 - 3
    assert api.get("/lift", "carousel")["holdout"]["units"] > 0
    assert api.http.delete("/sessions/routing").status_code == 204  # The others' traffic goes on.
    before = api.get(session="carousel")["decisions"]
    eventually(lambda: api.get(session="carousel")["decisions"] > before + 50)

    process.send_signal(stop)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 0
    assert len(errors.splitlines()) == 1, errors
    assert list(tmp_path.iterdir()) == []


def test_a_port_in_use_is_an_error_of_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(demo, ["--port", str(taken.getsockname()[1])])
    assert result.exit_code == 1
    assert len(result.output.splitlines()) == 1
    assert "give another --port" in result.output
