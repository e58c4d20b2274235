"""A virtual clock for async tests: when every task is waiting, time jumps to the next timer.

    async def test_a_retry_comes_within_the_hour(clock):
        ...
        await asyncio.sleep(3600)  # returns at once, after every timer of that hour has fired
        assert clock.elapsed == 3600

looptime provides the event loop's time. `time.monotonic()` in the test's thread follows it, and
time-machine makes `time.time()` and `datetime.now()` follow it. Other processes, such as a
sandbox's hub, keep real time. So does a reference to `time.monotonic` that was taken at import.
"""

import asyncio
import contextlib
import functools
import threading
import time

import looptime
import pytest
import time_machine

from helmspoke_core.kube.client import Kube

_PATIENCE = 10
"""The real seconds after which a call counts as hung, and the clock stops waiting for it."""


class VirtualClock:
    """The time of the running event loop, which the `clock` fixture gives to a test."""

    def __init__(self, loop, wall_clock, patch):
        self._loop = loop
        self._wall_clock = wall_clock
        self._patch = patch
        self._loop_time = loop.time
        self._started = self._last_loop_time = loop.time()
        self._offset = 0
        self._calls = set()
        self._started_on_wall = time.time()

    @property
    def elapsed(self):
        """The virtual seconds since the test began, to the microsecond."""
        return round(self.now() - self._started, 6)

    def now(self):
        """The virtual `time.monotonic()`.

        The loop calls this before it runs a timer, so this is where the wall clock catches up.
        """
        loop_time = self._loop_time()
        if self._calls:
            self._offset -= loop_time - self._last_loop_time
        self._last_loop_time = loop_time
        now = loop_time + self._offset
        self._wall_clock.move_to(self._started_on_wall + now - self._started)
        return now

    def jump(self, seconds):
        """Let time pass while no task runs, as when the process is paused."""
        self._offset += seconds
        self.now()

    def waits_for(self, owner, name):
        """Stop the clock during each call of the async method `owner.name`, which does real I/O.

        Otherwise the method's timeout would expire before any server could answer.
        """
        method = getattr(owner, name)

        @functools.wraps(method)
        async def waited_for(*args, **kwargs):
            returned = threading.Event()
            # While an executor has unfinished work, looptime waits for I/O instead of jumping.
            call = self._loop.run_in_executor(None, returned.wait, _PATIENCE)
            self._calls.add(call)
            call.add_done_callback(self._calls.remove)
            try:
                return await method(*args, **kwargs)
            finally:
                returned.set()

        self._patch.setattr(owner, name, waited_for)


@contextlib.contextmanager
def virtual_clock():
    """Put the running loop on a virtual clock, which waits for requests to an API server."""
    real_monotonic, thread = time.monotonic, threading.current_thread()
    loop = looptime.patch_event_loop(
        asyncio.get_running_loop(),
        start=round(real_monotonic()),
        noop_cycles=0,  # Idle turns of the loop before each jump: they make long tests slow.
        _enabled=False,
    )
    with (
        loop.looptime_enabled(),
        time_machine.travel(round(time.time()), tick=False) as wall_clock,
        pytest.MonkeyPatch.context() as patch,
    ):
        clock = VirtualClock(loop, wall_clock, patch)

        def monotonic():
            return clock.now() if threading.current_thread() is thread else real_monotonic()

        patch.setattr(loop, "time", clock.now)
        patch.setattr(time, "monotonic", monotonic)
        clock.waits_for(Kube, "request")
        yield clock
