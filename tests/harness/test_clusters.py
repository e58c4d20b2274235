"""The plugin that sorts tests by their need for a cluster, run on a small suite of its own."""

import re
import sys
from pathlib import Path

from tests.harness import run

SUITE = """
import shutil, subprocess
import pytest
from tests.harness import clusters, eventually

clusters.SANDBOX_PROGRAM = "stand-in"  # With the real name, the outer run would object as well.

@pytest.fixture(scope="session")
def cluster_programs(): ...

@pytest.fixture(scope="session")
def shared_sandbox(cluster_programs): ...

@pytest.fixture
def start(sandbox_watch, tmp_path):
    (tmp_path / "stand-in").symlink_to(shutil.which("sh"))
    started = []

    def start():
        started.append(subprocess.Popen(tmp_path / "stand-in", stdin=subprocess.PIPE))
        eventually(lambda: len(sandbox_watch.starts) == len(started))
        return started[-1]

    yield start
    for process in started:
        process.communicate()

def test_shared(shared_sandbox): ...

def test_side_by_side(cluster_programs, start):
    start()
    start()

def test_in_turn(cluster_programs, start):
    start().communicate()
    start()

def test_undeclared(start):
    start()

def test_plain(): ...
"""


def run_suite(folder, *args):
    (folder / "test_suite.py").write_text(SUITE)
    env = {"PYTHONPATH": str(Path(__file__).parents[2]), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    options = ("-p", "tests.harness.clusters", f"--basetemp={folder / 'tmp'}", "-v", *args)
    return run(sys.executable, "-m", "pytest", *options, folder, env=env, check=False)


def test_a_sandbox_that_is_undeclared_or_beside_another_fails_the_run(tmp_path):
    done = run_suite(tmp_path)

    assert done.returncode == 1
    assert re.findall(r"::test_(\w+) ([A-Z]+)", done.stdout) == [
        ("undeclared", "PASSED"),
        ("undeclared", "ERROR"),
        ("plain", "PASSED"),
        ("side_by_side", "PASSED"),
        ("side_by_side", "ERROR"),
        ("in_turn", "PASSED"),
        ("shared", "PASSED"),
    ]
    assert "ask for the fixture `cluster_programs`" in done.stdout
    assert "sandboxes ran side by side" in done.stdout


def test_the_marker_follows_from_the_fixtures(tmp_path):
    done = run_suite(tmp_path, "--collect-only", "-m", "not cluster")

    assert re.findall(r"<Function test_(\w+)>", done.stdout) == ["undeclared", "plain"]
