"""Running a program: its input, environment, timeout and cancellation."""

import asyncio
import sys

import psutil
import pytest

from helmspoke_core.faults import UserError
from helmspoke_core.process import run
from tests.harness import eventually


async def test_a_program_gets_its_input_and_none_of_our_environment(monkeypatch):
    monkeypatch.setenv("HELMSPOKE_TOKEN", "private")
    script = 'cat; echo "[$HELMSPOKE_TOKEN][$GIVEN][$1]"; echo keep >&2; echo drop >&2; exit 3'

    done = await run(
        ["sh", "-c", script, "sh", "$(id)"],
        timeout=30,
        env={"GIVEN": "yes"},
        stdin=b"in ",
        stderr_filter=lambda line: line != "drop\n",
    )

    assert (done.code, done.stdout, done.stderr) == (3, b"in [][yes][$(id)]\n", "keep\n")


async def test_cancelling_ends_a_stubborn_program_and_its_children():
    child = asyncio.Future()
    script = "trap '' TERM; sleep 600 & echo $! >&2; wait"
    running = asyncio.create_task(
        run(["sh", "-c", script], timeout=None, stderr_filter=child.set_result, grace=0.1)
    )
    sleeper = psutil.Process(int(await child))

    running.cancel()
    await asyncio.wait([running])

    eventually(lambda: not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE)


async def test_a_program_that_takes_too_long_times_out():
    with pytest.raises(TimeoutError):
        await run([sys.executable, "-c", "import time; time.sleep(600)"], timeout=0.1)


async def test_a_missing_program_is_named():
    with pytest.raises(UserError, match="no-such-program was not found"):
        await run(["no-such-program"], timeout=1)
