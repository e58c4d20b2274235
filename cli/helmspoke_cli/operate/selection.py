"""Works out which objects a command's arguments and flags mean, by the rules of kubectl."""

import re
from collections.abc import Callable, Sequence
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
_FIELDS: dict[str, Callable[[HubObject], str | None]] = {
    "metadata.name": lambda item: item.meta.key.name,
    "metadata.namespace": lambda item: item.meta.key.namespace,
    "spec.cluster": lambda item: item.cluster or None,
}
"""What `--field-selector` takes, as the API server does. None: this kind has no such field."""


class Named(NamedTuple):
    """An object that the user named, and the kinds that it may have."""

    kinds: Kinds
    name: str
    namespace: str | None = None
    """The namespace, if the name was written with one."""


class FieldTerm(NamedTuple):
    """One term of a field selector."""

    field: str
    equal: bool
    value: str

    def admits(self, item: HubObject) -> bool:
        found = _FIELDS[self.field](item)
        return found is not None and (found == self.value) == self.equal


@dataclass(frozen=True, slots=True)
class Selection:
    """The objects that a command acts on: the named ones, or else all that pass the filters."""

    kinds: Kinds = DEPLOYABLE
    names: tuple[Named, ...] = ()
    namespace: str | None = None
    """None means the kubeconfig context's namespace, and empty means all namespaces."""
    labels: str = ""
    cluster: str | None = None
    fields: tuple[FieldTerm, ...] = ()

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
        fields: str = "",
    ) -> Self:
        """Parse a command's arguments. Without `everything`, a name or a filter is required."""
        kinds, rest = DEPLOYABLE, list(words or ())
        listing = everything or bool(labels or cluster or fields)
        if rest and rest[0].lower() in _KINDS and (listing or len(rest) > 1):
            kinds = _KINDS[rest.pop(0).lower()]
        names = tuple(dict.fromkeys(_named(word, kinds) for word in rest))
        if names and (labels or cluster or fields):
            raise UserError("give either names, or -l, --cluster and --field-selector")
        if not names and not listing:
            raise UserError("name a release or a set, or choose several with --all or -l")
        written = {named.namespace for named in names}
        if namespace and (other := min(filter(None, written - {namespace}), default=None)):
            raise UserError(f"a name says namespace {other}, and -n says {namespace}: give one")
        scope = "" if all_namespaces else namespace or None
        if len(written) == 1 and None not in written:
            scope = written.pop()
        terms = tuple(map(_field_term, filter(None, fields.split(","))))
        return cls(kinds, names, scope, labels, cluster and check_name(cluster), terms)

    def within(self, allowed: Kinds, otherwise: str) -> Self:
        """Return this selection, or raise `UserError` if it has a kind that is not `allowed`."""
        for kinds in [named.kinds for named in self.names] or [self.kinds]:
            if wrong := next((kind for kind in kinds if kind not in allowed), None):
                noun = "source" if len(kinds) > 1 and wrong.name in SOURCE_KINDS else wrong.name
                raise UserError(f"{'an' if noun[0] in 'AEIOU' else 'a'} {noun} {otherwise}")
        return self

    def admits(self, item: HubObject) -> bool:
        """Whether an object matches. The API server checks the labels and the namespace."""
        if self.names:
            return any(item.kind in n.kinds and item.meta.key.name == n.name for n in self.names)
        placed = item.meta.key.name if item.kind == TARGET_CLUSTER else item.cluster
        return self.cluster in (None, placed) and all(term.admits(item) for term in self.fields)


def _named(word: str, kinds: Kinds) -> Named:
    """Parse `[KIND/][NAMESPACE/]NAME`. A first part that can be a kind is one."""
    *before, name = word.split("/")
    if before and before[0].lower() in _KINDS:
        kinds = _KINDS[before.pop(0).lower()]
    if len(before) > 1 or (before and not re.fullmatch(r"[a-z0-9][-a-z0-9]*", before[0])):
        raise UserError(
            f"{word!r} is not [KIND/][NAMESPACE/]NAME: a KIND is release, set, cluster or source"
        )
    if before and not kinds[0].namespaced:
        raise UserError(f"a {kinds[0].name} has no namespace: leave {before[0]}/ out of {word}")
    return Named(kinds, check_name(name), before[0] if before else None)


def _field_term(text: str) -> FieldTerm:
    found = re.fullmatch(r"\s*([\w.]+)\s*(!=|==?)\s*([^=\s]*)\s*", text)
    if not (found and found[1] in _FIELDS):
        raise UserError(
            f"--field-selector {text!r} must be FIELD=VALUE or FIELD!=VALUE, where FIELD is one "
            f"of {', '.join(_FIELDS)}"
        )
    return FieldTerm(found[1], found[2] != "!=", found[3])
