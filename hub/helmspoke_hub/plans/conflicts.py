"""Finds the releases of a plan that want the same Helm release, or the same copy of an output.

An agent sees only what is installed, so it can't find a conflict between two new releases.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from helmspoke_core.api.kinds import HELM_RELEASE, Key, Ref
from helmspoke_core.faults import Fault, Reason
from helmspoke_hub.plans import readers
from helmspoke_hub.plans.overlay import Overlay
from helmspoke_hub.state.objects import Release


async def conflicts_among(overlay: Overlay, keys: Iterable[Key]) -> dict[Key, Fault]:
    """The fault of each release that newly wants a name which another of them has or wants."""
    claimants: dict[_Claim, list[Key]] = defaultdict(list)
    for key in keys:
        await overlay.pace()
        if (release := overlay.view.release(key)) and not release.meta.deleting:
            for claim in _claims(release):
                claimants[claim].append(key)
    faults = {}
    for claim, rivals in claimants.items():
        for key in rivals if len(rivals) > 1 else ():
            await overlay.pace()
            if claim not in _claims(overlay.stored.release(key)):
                faults[key] = claim.conflict_with(next(each for each in rivals if each != key))
    return faults


@dataclass(frozen=True, slots=True)
class _Claim:
    """A name that only one release can have: a Helm release in a cluster, or a copy on the hub."""

    ref: Ref
    cluster: str = ""

    def conflict_with(self, other: Key) -> Fault:
        if self.cluster:
            return Fault(
                Reason.RELEASE_CONFLICT,
                f"HelmRelease {other} has the same Helm release, {self.ref.key}, on the same "
                "cluster: give one of them another releaseName",
            )
        return Fault(
            Reason.OUTPUT_CONFLICT,
            f"HelmRelease {other} also copies an output to {self.ref} on the hub: give one of "
            "the copies another name with `as`",
        )


def _claims(release: Release | None) -> set[_Claim]:
    if release is None or isinstance(spec := release.parsed, str):
        return set()
    helm = _Claim(Ref(HELM_RELEASE.name, spec.helm_key(release.key)), spec.cluster)
    return {helm, *map(_Claim, readers.copies_of_outputs(release).values())}
