"""A pytest plugin that knows which tests need a cluster, and lets one sandbox run at a time.

A fixture that starts a sandbox asks for the fixture `cluster_programs`. Each test that depends on
it gets the marker `cluster`, which `make test-fast` leaves out. A test fails if it starts a sandbox
without that marker, or while another sandbox runs.
"""

import contextlib
import threading

import psutil
import pytest

SANDBOX_PROGRAM = "etcd"
"""Each sandbox runs exactly one process of this name, from its start to its end."""

_SECONDS_BETWEEN_SCANS = 0.5  # A sandbox takes several times as long to start.


def pytest_configure(config):
    config.addinivalue_line("markers", "cluster: needs a sandbox. Its fixtures set this marker.")


def pytest_itemcollected(item):
    if _needs_cluster(item):
        item.add_marker("cluster")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session):
    """Run the tests with no cluster, then those with their own sandbox, then the rest.

    The shared sandbox stays up until the run ends, so its tests have to come last.
    """
    session.items.sort(key=lambda i: (_needs_cluster(i), "shared_sandbox" in i.fixturenames))


def _needs_cluster(item):
    return "cluster_programs" in item.fixturenames


class SandboxWatch:
    """A record of the sandboxes that this process, or any command that it runs, has started.

    A sandbox outlives the command that started it, so each is remembered until it ends.
    """

    def __init__(self):
        self.starts = []
        """For each start that no test has answered for yet, the folders of all that ran then."""
        self._running = {}

    def scan_until(self, stop):
        while not stop.wait(_SECONDS_BETWEEN_SCANS):
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    if process not in self._running and process.name() == SANDBOX_PROGRAM:
                        self._note_start(process, process.cwd())

    def _note_start(self, process, folder):
        self._running = {p: where for p, where in self._running.items() if _is_alive(p)}
        self._running[process] = folder
        self.starts.append(list(self._running.values()))


def _is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture(scope="session")
def sandbox_watch():
    watch, stop = SandboxWatch(), threading.Event()
    scanning = threading.Thread(target=watch.scan_until, args=[stop], daemon=True)
    scanning.start()
    yield watch
    stop.set()
    scanning.join()


@pytest.fixture(autouse=True)
def _check_sandbox_starts(sandbox_watch, request):
    yield
    starts, sandbox_watch.starts = sandbox_watch.starts, []
    for folders in starts:
        if not _needs_cluster(request.node):
            message = f"a sandbox started in {folders[-1]}: ask for the fixture `cluster_programs`"
            pytest.fail(message, pytrace=False)
        if len(folders) > 1:
            pytest.fail(f"sandboxes ran side by side in {' and '.join(folders)}", pytrace=False)
