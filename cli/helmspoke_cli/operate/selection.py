"""Works out which objects a command's arguments and flags mean, by the rules of kubectl."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from helmspoke_cli.options import check_name
from helmspoke_core.api.crds import DEFINITIONS
from helmspoke_core.api.kinds import (
    HELM_RELEASE,
    HELM_RELEASE_SET,
    SOURCE_KINDS,
    TARGET_CLUSTER,
    Kind,
)
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.objects import HubObject

Kinds = tuple[Kind, ...]

DEPLOYABLE: Kinds = (HELM_RELEASE, HELM_RELEASE_SET)
"""The kinds that a name with no kind can mean, in the order in which they are tried."""
WITH_STATUS: Kinds = (*DEPLOYABLE, TARGET_CLUSTER)
EVERY_KIND: Kinds = (*WITH_STATUS, *SOURCE_KINDS.values())

_SHORT: dict[str, Kinds] = {
    "release": (HELM_RELEASE,),
    "set": (HELM_RELEASE_SET,),
    "cluster": (TARGET_CLUSTER,),
    "source": tuple(SOURCE_KINDS.values()),
}
_KINDS: dict[str, Kinds] = {
    **{word + ending: kinds for word, kinds in _SHORT.items() for ending in ("", "s")},
    **{
        word: (each.kind,)
        for each in DEFINITIONS
        if not each.transient
        for base in (each.kind.name.lower(), each.kind.plural)
        for word in (base, f"{base}.{each.kind.group}", each.short_name)
    },
    "hr": (HELM_RELEASE,),
    "all": EVERY_KIND,
}


class Named(NamedTuple):
    """An object that the user named, and the kinds that it may have."""

    kinds: Kinds
    name: str


@dataclass(frozen=True, slots=True)
class Selection:
    """The objects that a command acts on: the named ones, or else all that pass the filters."""

    kinds: Kinds = DEPLOYABLE
    names: tuple[Named, ...] = ()
    namespace: str | None = None
    """None means the kubeconfig context's namespace, and empty means all namespaces."""
    labels: str = ""
    cluster: str | None = None

    @classmethod
    def of(
        cls,
        words: Sequence[str] | None,
        namespace: str | None = None,
        all_namespaces: bool = False,
        labels: str = "",
        cluster: str | None = None,
        *,
        everything: bool = True,
    ) -> Self:
        """Parse a command's arguments. Without `everything`, a name or a filter is required."""
        kinds, rest = DEPLOYABLE, list(words or ())
        listing = everything or bool(labels or cluster)
        if rest and rest[0].lower() in _KINDS and (listing or len(rest) > 1):
            kinds = _KINDS[rest.pop(0).lower()]
        names = tuple(dict.fromkeys(_named(word, kinds) for word in rest))
        if names and (all_namespaces or labels or cluster):
            raise UserError("give either names, in one namespace, or -A, -l and --cluster")
        if not names and not listing:
            raise UserError("name a release or a set, or choose several with --all or -l")
        return cls(kinds, names, "" if all_namespaces else namespace or None, labels, cluster)

    def within(self, allowed: Kinds, otherwise: str) -> Self:
        """Return this selection, or raise `UserError` if it has a kind that is not `allowed`."""
        for kinds in (self.kinds, *(named.kinds for named in self.names)):
            if wrong := next((kind for kind in kinds if kind not in allowed), None):
                raise UserError(f"a {wrong.name} {otherwise}")
        return self

    def admits(self, item: HubObject) -> bool:
        """Whether an object matches. The API server checks the labels and the namespace."""
        if self.names:
            return any(item.kind in n.kinds and item.meta.key.name == n.name for n in self.names)
        placed = item.meta.key.name if item.kind == TARGET_CLUSTER else item.cluster
        return self.cluster in (None, placed)


def _named(word: str, kinds: Kinds) -> Named:
    kind, slash, name = word.rpartition("/")
    if slash and kind.lower() not in _KINDS:
        raise UserError(
            f"{kind!r} in {word!r} is not a kind: use release, set, cluster or source, "
            "and give a namespace with -n"
        )
    return Named(_KINDS[kind.lower()] if slash else kinds, check_name(name))
