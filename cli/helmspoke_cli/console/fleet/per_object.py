"""Works something out once for each version of an object, however many pages ask for it."""

from collections.abc import Callable
from typing import TypeVar

from helmspoke_core.fleet.objects import HubObject

T = TypeVar("T")


def per_object(work_out: Callable[[HubObject], T]) -> Callable[[HubObject], T]:
    """Keep the result on the object, as `cached_property` does, so that it goes with it."""
    name = f"{work_out.__module__}.{work_out.__name__}"

    def remembered(item: HubObject) -> T:
        known: dict[str, T] = item.__dict__
        if name not in known:
            known[name] = work_out(item)
        return known[name]

    return remembered
