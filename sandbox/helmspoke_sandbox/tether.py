"""Stops a sandbox when the process that owns it ends, however that process ends.

Services run in their own Unix sessions, so nothing stops them when their owner dies. After an error
or a signal, the owner stops them itself. After SIGKILL, a small guard process does, which waits for
a pipe from the owner to close.
"""

import contextlib
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType

from helmspoke_sandbox.processes import ProcessTable

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextlib.contextmanager
def tethered(directory: Path, down: Callable[[], None]) -> Iterator[None]:
    """Call `down` if the block fails or is interrupted.

    Kill the services if the caller is killed.
    """
    guard = subprocess.Popen(
        [sys.executable, "-m", __name__, directory],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        with _handling(signal.default_int_handler):
            yield
    except BaseException:
        with _handling(signal.SIG_IGN):  # A second Ctrl-C must not interrupt the cleanup.
            down()
        raise
    finally:
        guard.kill()
        guard.communicate()


@contextlib.contextmanager
def _handling(
    handler: Callable[[int, FrameType | None], object] | signal.Handlers,
) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


if __name__ == "__main__":
    sys.stdin.read()  # This returns when the owner has exited.
    ProcessTable(Path(sys.argv[1])).kill_all()
