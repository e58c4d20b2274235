"""One reason why an object would be refused."""

from collections.abc import Sequence
from typing import NamedTuple

FieldPath = tuple[str | int, ...]


class Problem(NamedTuple):
    """What is wrong with one field. Its text names fields and keys, and quotes no value."""

    path: FieldPath
    """From the object's root, such as `("spec", "dependsOn", 0, "name")`."""
    message: str
    """The cause and the remedy, without the path."""

    def __str__(self) -> str:
        return f"{field_name(self.path)}: {self.message}" if self.path else self.message


def field_name(path: Sequence[str | int]) -> str:
    """A path as Kubernetes writes it: `spec.dependsOn[0].name`. A very long key is cut."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in path)
    return "".join(steps).removeprefix(".")
