"""The programs that CI doesn't run can still be started."""

import subprocess
import sys

import pytest

from tests.shipping.pages import ROOT


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("benchmarks --help", "--rounds"),
        ("tests.faults.soak --help", "--minutes"),
        ("pytest --collect-only -q tests/shipping/check_images.py", "tests collected"),
        ("pytest --collect-only -q @tests/shipping/main_flows.txt", "tests collected"),
    ],
)
def test_it_imports_all_that_it_needs(command, output):
    argv = [sys.executable, "-m", *command.split()]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert output in done.stdout
