"""Schemathesis makes requests from the schema, valid and not, and checks each answer against it."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.api import Calls
from tests.support.server import Server

EXAMPLES = os.environ.get("EXAMPLES", "10")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
HOOKS = """
import schemathesis
schemathesis.serializer.alias("application/gzip", "application/octet-stream")
"""


def test_no_answer_is_a_500_or_outside_the_schema(tmp_path):
    with Server(tmp_path) as server:
        api = Calls(server.client)
        api.create(holdout={"share": 0.5}, features={"device": "categorical"})
        decision = api.select(unit="u")["decision"]
        # Real ids let the requests get past "not found".
        (tmp_path / "schemathesis.toml").write_text(
            f'[parameters]\n"path.id" = "s"\n"path.decision" = "{decision}"\n'
        )
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
        options = [
            "--checks",
            CHECKS,
            "--max-examples",
            EXAMPLES,
            "--seed",
            "1",
            "--phases",
            "examples,fuzzing",
        ]
        options += ["--exclude-operation-id", "delete_session", "--suppress-health-check", "all"]
        (tmp_path / "hooks.py").write_text(HOOKS)
        environment = os.environ | {"SCHEMATHESIS_HOOKS": "hooks"}
        result = subprocess.run(
            [*command, *options], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        print(result.stdout)
    assert '"status": 500' not in server.log.read_text()
