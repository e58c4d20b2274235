"""The versions of Helm that the agent accepts."""

import re

from helmspoke_core.faults import UserError

_HELM_4 = re.compile(r"v4\.(\d+)(?:\.(\d+))?")
_BROKEN = (
    ((0, 0), (1, 0), "deletes an object when an upgrade changes its apiVersion"),
    ((2, 1), (2, 1), "waits for its whole timeout after it has deleted a hook"),
)
"""The first and the last minor and patch version with a fault, and the fault."""


def check_version(version: str) -> None:
    """Raise `UserError` unless `helm version` has printed one that the agent can work with."""
    if (found := _HELM_4.match(version)) is None:
        raise UserError(
            f"the agent needs Helm 4, but the helm on PATH is {version or 'broken'}: install "
            "Helm 4. It manages the releases that Helm 3 installed, too."
        )
    if found[2] is None:  # A build from source knows only its minor version.
        return
    for first, last, fault in _BROKEN:
        if first <= (int(found[1]), int(found[2])) <= last:
            raise UserError(
                f"the helm on PATH is {version}, which {fault}: install Helm 4.1.1 or later, "
                "but not 4.2.1"
            )
