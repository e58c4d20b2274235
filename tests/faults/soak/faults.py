"""The faults that the soak draws from."""

import contextlib
import shutil
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tests.faults.lab import TARGETS
from tests.harness import eventually


class Fault(NamedTuple):
    """One kind of failure that the soak can cause and then end."""

    name: str
    during: Callable
    """Gives a context manager."""
    hits: str
    """Two faults that overlap hit different things."""
    down: str = ""
    """The cluster whose API server takes no edits meanwhile."""
    kills: bool = False
    weight: int = 1


def catalogue(lab, fleet, failovers):
    """Every fault. West's agent is never killed, so that one process lasts the whole run."""
    return [
        Fault("hub killed", partial(lab.killed, "hub"), "hub", kills=True, weight=2),
        Fault("hub fails over", partial(_failover, lab, failovers), "hub", kills=True),
        Fault("agent killed", partial(lab.killed, "agent-east"), "east", kills=True, weight=4),
        Fault("agent restarted", partial(_stopped, lab, "agent-east"), "east", kills=True),
        Fault("agent loses its cache", partial(_emptied, lab, "agent-east"), "east", kills=True),
        Fault("hub's API server down", partial(lab.api_server_killed, "hub"), "hub", down="hub"),
        Fault("hub's API server silent", lab.api.silent, "hub"),
        Fault("hub's watches silent", partial(lab.api.silent, "watch=true"), "hub"),
        Fault("CA rotated", partial(_rotation, fleet), "hub"),
        *(
            fault
            for c in TARGETS
            for fault in (
                Fault(f"{c}'s link cut", lab.links[c].cut, c),
                Fault(f"{c}'s link silent", lab.links[c].silent, c),
                Fault(f"{c}'s API server down", partial(lab.api_server_killed, c), c, down=c),
            )
        ),
    ]


def draw(rng, faults):
    first, second = rng.choices(faults, [fault.weight for fault in faults], k=2)
    alone = "hub fails over" in (first.name, second.name)
    apart = first.hits != second.hits
    return [first, second] if apart and not alone and rng.random() < 0.4 else [first]


@contextlib.contextmanager
def _failover(lab, seconds):
    """Fail over to a standby hub, and measure the time until both agents are connected to it."""
    lab.wait_connected(timeout=120)
    lab.sandbox.add_replica("hub", "standby")
    try:
        began = time.monotonic()
        with lab.killed("hub"):
            eventually(lambda: lab.metric("standby", "helmspoke_agents") == len(TARGETS), 120)
            seconds.append(time.monotonic() - began)
            yield
        lab.sandbox.stop("standby")
    finally:
        lab.sandbox.remove("standby")


@contextlib.contextmanager
def _rotation(fleet):
    fleet.helmspoke("ca", "rotate")
    yield
    fleet.helmspoke("ca", "retire", check=False)  # It refuses while an agent is behind.


@contextlib.contextmanager
def _stopped(lab, service):
    lab.sandbox.stop(service)
    try:
        yield
    finally:
        lab.sandbox.start(service)


@contextlib.contextmanager
def _emptied(lab, service):
    with _stopped(lab, service):
        shutil.rmtree(lab.sandbox.layout.private(service) / "cache")
        yield
