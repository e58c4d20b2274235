"""Turns the outcomes of dry runs into a `ReleaseChange`. Only here do they become text."""

import asyncio
import contextlib
from base64 import b64decode
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.lifecycle.drift import as_helm_applies
from helmspoke_agent.plans import dangers
from helmspoke_agent.plans.censor import Censor, is_secret
from helmspoke_agent.plans.diff import compare
from helmspoke_agent.plans.dry_run import Outcome
from helmspoke_agent.plans.hiding import Hidden, Why, hidden_values, shown
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import CRD, LAST_APPLIED
from helmspoke_core.api.plan import Danger, ObjectChange, PlanAction, ReleaseChange
from helmspoke_core.faults import Reason
from helmspoke_core.kube.client import KubeError
from helmspoke_core.planning import gravest_first, shortened
from helmspoke_helm.manifests import ObjectRef

_COMPARED_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")
_CRD_VERSION = ("name", "served", "storage")
_LONGEST_CAUSE = 800
_MOST_REFUSALS = 20
WITHHELD = "the details stay in the cluster, as the agent's --plans or --helm-errors says"


def shows_values(target: Target) -> bool:
    settings = target.cluster.settings
    return settings.plans == "full" and settings.helm_errors == "full"


@dataclass(frozen=True, slots=True, repr=False)
class Planned:
    """The plan of one release, before it has passed the redactor."""

    change: ReleaseChange
    outputs: Mapping[str, Mapping[str, bytes]] = field(default_factory=dict)
    secrets: Sequence[object] = ()
    public_words: Set[str] = frozenset()
    """The words of the chart and of the objects' names."""


@dataclass(repr=False)
class Changes:
    """What a plan has found so far."""

    target: Target
    old: Censor
    """Hides what is live."""
    new: Censor
    foreign: Censor
    """Hides a live object that the deployed revision lacks. Any revision may have written it."""
    old_is_uncertain: bool = False
    """A live object may have fields of another revision than the one that `old` knows."""
    public: set[ObjectRef] = field(default_factory=set)
    """The objects that no template has made, such as those of `crds/`."""
    objects: list[ObjectChange] = field(default_factory=list)
    dangers: list[Danger] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    secret_data: list[object] = field(default_factory=list)
    """The data of the release's own Secrets, which a chart may repeat in other objects."""
    refusals: int = 0

    async def add(self, outcome: Outcome) -> bool:
        """List an object, if it changes. Returns whether it does."""
        if is_secret(outcome.ref):
            self.secret_data += _data_of(outcome)
        if outcome.before and outcome.after and _content(outcome.before) == _content(outcome.after):
            return False
        change = await asyncio.to_thread(self._describe, outcome)
        self.objects.append(change)
        self.dangers += dangers.of_change(outcome, f"{change.kind} {change.name}")
        return True

    async def add_refusal(self, outcome: Outcome) -> None:
        """The server's message may quote any field, so the hidden ones are taken out of it."""
        self.refusals += 1
        if self.refusals > _MOST_REFUSALS:
            return
        text, cause = str(outcome.refusal), WITHHELD
        if shows_values(self.target):
            sides = await asyncio.to_thread(self._concealed, outcome)
            data = _data_of(outcome) if is_secret(outcome.ref) else ()
            cause = await self._quote(text, *hidden_values(list(sides)), *data)
        self.dangers.append(dangers.of_refusal(await self.name_of(outcome.ref), cause, text))

    async def add_hooks(self, event: str, hooks: Iterable[ObjectRef]) -> None:
        names = [(ref.kind, await self.name_of(ref)) for ref in hooks]
        self.dangers += dangers.of_hooks(event, names)

    async def add_kept(self, ref: ObjectRef) -> None:
        name = await self.name_of(ref)
        self.notes.append(f"{name} would stay in the cluster, as its resource-policy is keep")

    async def add_ceded(self, ref: ObjectRef) -> None:
        name = await self.name_of(ref)
        self.notes.append(f"{name} would be left to the Helm release that took it over")

    @contextlib.asynccontextmanager
    async def hiding_names_in_errors(self) -> AsyncIterator[None]:
        """The error of any request may name an object."""
        try:
            yield
        except KubeError as error:
            raise KubeError(error.status, await self._quote(str(error))) from None

    async def _quote(self, text: str, *hidden: object) -> str:
        def names() -> list[object]:
            refs = [list(each.name(ref)) for each in (self.old, self.new) for ref in each.rendered]
            return list(hidden_values(refs))

        secrets = Secrets()
        await secrets.learn("values", [*hidden, *await asyncio.to_thread(names)])
        quoted, half = await secrets.quote(text), _LONGEST_CAUSE // 2
        # The server may print a whole object, and gives the cause after it.
        return quoted if len(quoted) <= 2 * half else f"{quoted[:half]} [...] {quoted[-half:]}"

    async def name_of(self, ref: ObjectRef) -> str:
        """An object's kind and name, as they may be shown."""
        _, kind, _, name = await asyncio.to_thread(self._visible, ref)
        return f"{kind} {name}"

    def result(self, action: PlanAction, command: str | None = None) -> ReleaseChange:
        """`command` is what Helm would run, if the plan calls that by another name."""
        command = command or action
        change = ReleaseChange(
            action=action,
            dangers=gravest_first(self.dangers),
            objects=tuple(self.objects),
            notes=tuple(dict.fromkeys(self.notes)),
        )
        if not self.refusals:
            return change
        count = "one of its objects" if self.refusals == 1 else f"{self.refusals} of its objects"
        return change.copy_with(
            action="fail",
            reason=Reason[f"{command.upper()}_FAILED"],
            message=f"The {command} would fail, because of {count}",
        )

    def _describe(self, outcome: Outcome) -> ObjectChange:
        _, kind, namespace, name = self._visible(outcome.ref)
        if outcome.kind and not outcome.kind.namespaced:
            namespace = ""
        change = ObjectChange(action="delete", kind=kind, namespace=namespace, name=name)
        if outcome.after is None:
            return change
        found = compare(*self._concealed(outcome), with_values=shows_values(self.target))
        return change.copy_with(
            action="update" if outcome.before else "create",
            fields=tuple(found.fields),
            folded=tuple(found.folded),
            cut=found.cut,
        )

    def _concealed(self, outcome: Outcome) -> tuple[Json, Json]:
        ref, before, after = outcome.ref, _content(outcome.before), _content(outcome.after)
        if is_secret(ref) and "stringData" in after:
            after = _content(as_helm_applies(outcome.after or {}, {}))
        if ref.kind == "Service" and outcome.before:
            after = _with_ports_assigned(after, [before, self.new.rendered.get(ref)])
        if ref.kind == CRD.name and not before:
            after = _without_schemas(after)
        if ref in self.public:
            return before, after
        if deployed := self.old.find(ref):
            old = self.old.conceal(deployed, before, strictly=self.old_is_uncertain)
        else:
            old = self.foreign.conceal(ref, before)
        return old, self.new.conceal(ref, after)

    def _visible(self, ref: ObjectRef) -> ObjectRef:
        censor = next((each for each in (self.new, self.old) if ref in each.rendered), self.foreign)
        parts = ref if ref in self.public else censor.name(ref)
        return ObjectRef(*(shortened(shown(part), 320) for part in parts))


def _content(body: Json | None) -> Json:
    """What is compared of an object: not its identity, its status, or the server's bookkeeping."""
    if body is None:
        return {}
    given = body["metadata"]
    metadata = {name: given[name] for name in _COMPARED_METADATA if given.get(name)}
    if isinstance(annotations := metadata.get("annotations"), dict):
        metadata["annotations"] = {k: v for k, v in annotations.items() if k != LAST_APPLIED}
    rest = {k: v for k, v in body.items() if k not in ("apiVersion", "kind", "metadata", "status")}
    return {"metadata": metadata, **rest} if metadata else rest


def _data_of(outcome: Outcome) -> Iterator[bytes]:
    for body in filter(None, (outcome.before, outcome.after)):
        data = as_helm_applies(body, {}).get("data")
        for value in data.values() if isinstance(data, dict) else ():
            with contextlib.suppress(ValueError, TypeError):
                yield b64decode(value)


def _with_ports_assigned(service: Json, known: list[Any]) -> Json:
    """A dry run picks a free node port, and the real run would pick another."""
    specs = [(each or {}).get("spec") or {} for each in known]
    parts = [part for spec in specs for part in (spec, *(spec.get("ports") or ()))]

    def marked(part: Json, key: str) -> Json:
        if key not in part or any(part[key] == other.get(key) for other in parts):
            return part
        return part | {key: Hidden(part[key], Why.ASSIGNED)}

    spec = marked(service.get("spec", {}), "healthCheckNodePort")
    if "ports" in spec:
        spec = spec | {"ports": [marked(port, "nodePort") for port in spec["ports"]]}
    return service | {"spec": spec}


def _without_schemas(crd: Json) -> Json:
    """The schemas of a new CRD take thousands of lines, which nobody reviews."""
    match crd:
        case {"spec": {"versions": [*versions]} as spec} if all(
            isinstance(v, dict) for v in versions
        ):
            short = [{k: v for k, v in each.items() if k in _CRD_VERSION} for each in versions]
            return crd | {"spec": spec | {"versions": short}}
    return crd
