"""Delays between retries."""

import random


def backoff(failures: int, *, first: float, cap: float) -> float:
    """The seconds until the next retry. They double with each failure, from `first` up to `cap`.

    The result has jitter, so that the agents of a fleet don't all retry at the same moment.
    """
    return min(cap, first * 2.0 ** min(failures, 32)) * random.uniform(0.75, 1.0)
