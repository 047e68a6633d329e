"""Public data that lives beside the checkout, not in it."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDER = ROOT.parent / "shared" / "data"


def public_file(name):
    if not (FOLDER / name).exists():
        pytest.skip(f"the public data file ../shared/data/{name} is not present")
    return FOLDER / name
