"""Other programs that some tests run."""

import os
import shutil
import subprocess
import sysconfig

import pytest

DELIVERY = "`pip install -r requirements/delivery.txt` brings it"


def missing(reason):
    """Skip the test, except under .ci/run, which installs everything."""
    (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)(reason)


def program(name, remedy="the system's package manager has it"):
    """Its path, in this Python's environment or on the PATH."""
    found = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    return found or missing(f"`{name}` is not installed; {remedy}")


def run(*command, **options):
    """Check that the command succeeds, and give its output."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout
