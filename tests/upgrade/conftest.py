"""Fixtures for the two versions that are compared: this checkout and the released commit."""

import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.harness import run
from tests.shipping.pages import ROOT

RELEASED_COMMIT = "4f982d9"


class Checkout(NamedTuple):
    """One version's source folder, and the Python that has its libraries."""

    root: Path
    python: Path


@pytest.fixture(scope="session")
def current():
    return Checkout(ROOT, Path(sys.executable))


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The released commit, with the libraries that it locked."""
    root = tmp_path_factory.mktemp("released")
    archive = root / "source.tar"
    if run("git", "-C", ROOT, "archive", "-o", archive, RELEASED_COMMIT, check=False).returncode:
        pytest.fail(f"this clone lacks the commit {RELEASED_COMMIT}: run `git fetch --unshallow`")
    run("tar", "-xf", archive, "-C", root)
    uv, python = Path(sys.executable).with_name("uv"), root / ".venv" / "bin" / "python"
    run(uv, "venv", "--python", sys.executable, root / ".venv")
    requirements = ("-r", root / "requirements.lock", "-e", root)
    run(uv, "pip", "install", "--compile-bytecode", "--python", python, *requirements, timeout=280)
    return Checkout(root, python)
