"""A soak of a realistic length, with the hub in the test's process and on a virtual clock.

The API servers and the agents are the sandbox's, and keep real time.
"""

import asyncio
import contextlib
import time
from datetime import datetime, timedelta

from helmspoke_core.kube.client import connect
from helmspoke_core.service import background
from helmspoke_hub import app
from helmspoke_hub.settings import HubSettings

SOAK = 30 * 60
NEVER = timedelta(hours=12)


@contextlib.asynccontextmanager
async def hub_in_this_process(fleet):
    """Replace the sandbox's hub with one whose sessions and watches never time out."""
    option = fleet.sandbox.processes.get("hub").option
    settings = HubSettings(
        address=option("--address"),
        listen=option("--listen"),
        enroll_address=option("--enroll-address"),
        enroll_listen=option("--enroll-listen"),
        offline_after=NEVER,
    )
    with fleet.stopped("hub"):
        async with (
            connect(option("--kubeconfig"), watch_seconds=NEVER.seconds) as kube,
            background() as start,
        ):
            start(app._work(settings, kube))
            yield


async def test_the_next_wave_starts_when_a_soak_of_half_an_hour_ends(fleet, sets, clock):
    def start_soak():
        web = sets.create("web", {"values": {"v": 1}}, rollout=sets.canary()).ready(ready=2)
        web.patch(rollout=sets.canary(soak=f"{SOAK}s")).ready()
        return web.edit(values={"v": 2}).wait("Soaking", updated=1)

    def values_for_west():
        return web.child("west").get()["spec"]["values"]

    sets.join("east", ring="canary")
    sets.join("west")
    async with hub_in_this_process(fleet):
        web = await asyncio.to_thread(start_soak)  # The clock makes no jump while a thread works.
        end = datetime.fromisoformat(web.status["soakingSince"]).timestamp() + SOAK

        await asyncio.sleep(end - 2 - time.time())
        assert values_for_west() == {"v": 1}

        await asyncio.sleep(4)
        assert values_for_west() == {"v": 2}

        await asyncio.to_thread(web.ready, updated=2)
        assert web.child("west").echoed() == {"v": 2}
