"""When a release that is at rest is reconciled again."""

import random

from helmspoke_agent.lifecycle.loop import LifecycleResult

MANY_RELEASES = 200


def seconds_until_next(interval: float, result: LifecycleResult, releases: int) -> float:
    """The release's interval, with jitter. `releases` is the number that the agent has.

    If a watch reports every change, the interval is only a safety net. It is then stretched, so
    that more than `MANY_RELEASES` take no more CPU at rest than that many do.
    """
    stretch = max(releases / MANY_RELEASES, 1) if result.is_watched else 1
    delay = max(interval, 1) * stretch * random.uniform(0.95, 1.05)
    return delay if result.again_in is None else min(delay, result.again_in)
