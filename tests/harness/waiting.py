"""Waiting for a condition. Tests use this in place of a sleep."""

import inspect
import os
from time import monotonic, sleep  # bound here, so that the virtual clock leaves them real

from helmspoke_sandbox.rest import ApiError

TIMEOUT = float(os.environ.get("HELMSPOKE_TEST_TIMEOUT", 60))


def eventually(check, timeout=TIMEOUT, explain=None):
    """Poll until `check` returns something truthy, and return that.

    A failed assertion, a missing field or a 404 counts as "not yet". `explain` adds to the
    failure's message.
    """
    __tracebackhide__ = True
    deadline = monotonic() + timeout
    pause = 0.02
    while True:
        try:
            if last := check():
                return last
        except (AssertionError, LookupError) as error:
            last = error
        except ApiError as error:
            if error.status != 404:
                raise
            last = error
        if monotonic() > deadline:
            details = explain() if explain else ""
            raise AssertionError(
                f"not true within {timeout} s: {_source(check)}\nlast result: {last!r}\n{details}"
            )
        sleep(pause)
        pause = min(pause * 1.5, 0.1)


def _source(check):
    try:
        return inspect.getsource(check).strip()
    except (OSError, TypeError):
        return repr(check)
