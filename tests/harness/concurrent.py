"""A pytest plugin that runs several tests at a time on one sandbox, with `--concurrent`.

A test may have the marker `concurrent` if it keeps to its own namespaces. It must not stop a
service, change what a whole cluster shares, or count what other tests cause too, such as log lines,
metrics and Helm processes. Without the option, it is a test like any other.
"""

import contextlib
import tempfile
from pathlib import Path

import pytest

from helmspoke_sandbox.sandbox import Sandbox
from tests.harness.fleet import running_sandbox

_FOLDER = pytest.StashKey[str]()


def pytest_addoption(parser):
    parser.addoption("--concurrent", action="store_true", help="let the workers share a sandbox")


def pytest_configure(config):
    config.addinivalue_line("markers", "concurrent: may run beside others on the shared sandbox.")


def pytest_configure_node(node):
    """Start the sandbox before the first worker, and tell each worker its folder."""
    config = node.config
    if not config.getoption("--concurrent"):
        return
    if _FOLDER not in config.stash:
        stack = contextlib.ExitStack()
        config.add_cleanup(stack.close)
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="helmspoke-"))
        stack.enter_context(running_sandbox(Path(folder)))
        config.stash[_FOLDER] = folder
    node.workerinput["sandbox"] = config.stash[_FOLDER]


class BorrowedSandbox(Sandbox):
    """A worker's handle on the sandbox that all workers share."""

    def _refuse(self, *_, **__):
        pytest.fail("this would disturb other tests: remove the marker `concurrent`")

    stop = remove = add_replica = add_cluster = add_installation = _refuse


def borrowed_sandbox(config):
    """The sandbox that this worker shares with others, if it does."""
    folder = getattr(config, "workerinput", {}).get("sandbox")
    return folder and BorrowedSandbox(Path(folder))
