"""Set up `.venv` with the pinned versions, then run combandit or its tests in it.

python3 scripts/run.py serve        # or any other combandit command
python3 scripts/run.py test         # any further arguments go to pytest
python3 scripts/run.py benchmark    # any further arguments name benchmarks
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TOOLS = {"test": ["pytest", "--numprocesses=auto"], "benchmark": ["benchmarks"]}


def install(group: str) -> None:
    """Does nothing while the pins are the ones last installed."""
    pins = ROOT / "requirements" / f"{group}.txt"
    wanted = pins.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    installed = ENVIRONMENT / f"{group}.installed"
    if installed.exists() and installed.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT} ...", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "-r", pins, "--editable", ROOT]):
        sys.exit("The installation failed; pip's message is above.")
    installed.write_bytes(wanted)


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("combandit needs Python 3.11 or newer.")
    tool = arguments[0] if arguments and arguments[0] in TOOLS else None
    install(tool or "runtime")
    if tool:
        os.chdir(ROOT)
    module = [*TOOLS[tool], *arguments[1:]] if tool else ["combandit.service.cli", *arguments]
    command = [str(PYTHON), "-m", *module]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)  # Signals then reach the service itself.


if __name__ == "__main__":
    main(sys.argv[1:])
