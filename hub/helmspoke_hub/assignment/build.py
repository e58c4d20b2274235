"""Builds what a release's agent should have, from the release and everything it refers to."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from helmspoke_core.accounts import NoAccount
from helmspoke_core.api import names
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import SECRET, Key, Ref
from helmspoke_core.api.release import SourceKey
from helmspoke_core.api.sources import SecretRef, SourceSpec
from helmspoke_core.assignment import Controls, SourceSecrets, Stamp, address_of
from helmspoke_core.digests import canonical, keyed_digest
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.data import encode
from helmspoke_hub import access
from helmspoke_hub.assignment.inputs import Reader, no_such_source
from helmspoke_hub.assignment.revision_inputs import reader_for
from helmspoke_hub.state.cache import Release, World
from helmspoke_hub.state.data_cache import DataObject, DataRef

MAX_ASSIGNMENT_BYTES = 4 * 2**20
MAX_CREDENTIALS_BYTES = 2 * 2**20
"""Both fit in one message: one that didn't would end the session for the whole cluster."""

_CONTROL_FIELDS = ("suspend", "deletionPolicy", "serviceAccountName", "setRevision")
_NOT_IN_DESIRED = (*_CONTROL_FIELDS, "dependencyPins")


@dataclass(frozen=True, slots=True)
class Assignment:
    """With a `fault`, there is no desired part: the agent keeps what it has."""

    stamp: Stamp
    desired: bytes = field(repr=False)
    controls: bytes = field(repr=False)
    fault: Fault | None
    suspended: bool
    producers: tuple[Key, ...]
    """The releases whose output copies were read."""
    absent: tuple[Ref, ...] = ()
    """The optional inputs that were not found."""
    dependencies: Mapping[str, str] = field(default_factory=dict)


def assignment_of(world: World, release: Release) -> Assignment:
    return world.tracker.cached(
        ("assignment", release.key), lambda: _Builder(world, release.key).build()
    )


class _Builder:
    def __init__(self, world: World, key: Key) -> None:
        release = world.release(key)
        assert release
        self._world = world
        self._release = release
        self._spec = release.spec
        self._namespace = key.namespace
        self._cluster = world.cluster(self._spec.cluster)
        self._confined = access.is_confined(key.namespace, self._cluster)
        self._reader = Reader(world, key.namespace, confined=self._confined)

    def build(self) -> Assignment:
        annotations = self._release.meta.annotations
        controls = Controls(
            requested_at=annotations.get(names.REQUESTED_AT),
            force_at=annotations.get(names.FORCE_AT),
            reset_at=annotations.get(names.RESET_AT),
            # These stay if the release may not use its cluster.
            suspend=True,
            service_account=NoAccount.on_wire,
        )
        desired, fault = b"", None
        try:
            controls = controls.model_copy(update=self._permission())
            self._reader = reader_for(self._world, self._release, confined=self._confined)
            sources = self._sources()
            controls = controls.model_copy(update={"credentials": self._credentials(sources)})
            desired = self._desired(sources)
        except Fault as error:
            fault = error.with_traceback(None)
        document = canonical(controls.model_dump(mode="json", exclude_defaults=True))
        meta, key = self._release.meta, self._world.digest_key
        pins = self._spec.dependency_pins if desired else {}
        wanted = keyed_digest(key, desired + canonical(pins) if pins else desired)
        stamp = Stamp(wanted, keyed_digest(key, document), meta.uid, meta.generation)
        producers, absent = tuple(self._reader.producers), tuple(self._reader.absent)
        return Assignment(
            stamp, desired, document, fault, controls.suspend, producers, absent, pins
        )

    def _permission(self) -> dict[str, object]:
        name, cluster = self._spec.cluster, self._cluster
        if cluster is None:
            raise Fault(
                Reason.CLUSTER_NOT_FOUND,
                f"TargetCluster {name} does not exist: add it with `helmspoke cluster add {name}`",
            )
        return {
            "service_account": access.account_of(self._spec, self._namespace, cluster.spec).on_wire,
            "suspend": self._spec.suspend or cluster.spec.suspend,
        }

    def _desired(self, sources: dict[SourceKey, SourceSpec]) -> bytes:
        entries = enumerate(self._spec.values_from)
        desired: Json = {
            "spec": {k: v for k, v in self._spec.as_set().items() if k not in _NOT_IN_DESIRED},
            "sources": [
                {"kind": source.kind, **source.key._asdict(), "spec": spec.as_set()}
                for source, spec in sources.items()
            ],
            "inputs": {str(i): self._reader.input(e).as_set() for i, e in entries if e.on_hub},
        }
        if len(document := canonical(desired)) > MAX_ASSIGNMENT_BYTES:
            raise Fault(
                Reason.VALUES_ERROR,
                f"The spec and its inputs on the hub exceed {MAX_ASSIGNMENT_BYTES >> 20} MiB: "
                "move large values to a Git or OCI file, and name it in valuesRef",
            )
        return document

    def _sources(self) -> dict[SourceKey, SourceSpec]:
        uses = [(self._spec.chart_source(self._namespace), False)] + [
            (SourceKey(ref.kind, ref.key(self._namespace)), ref.optional)
            for ref in self._spec.values_ref
        ]
        found = {}
        for key, optional in uses:
            if source := self._reader.source(key):
                found[key] = source
            elif optional:
                self._reader.absent.append(Ref(*key))
            else:
                raise no_such_source(key, self._namespace)
        return found

    def _credentials(self, sources: dict[SourceKey, SourceSpec]) -> dict[str, SourceSecrets]:
        credentials = {}
        for key, spec in sources.items():
            roles = {
                role: encode(self._credential(key, ref, namespace).data)
                for role, (ref, namespace) in self._secret_refs(key, spec).items()
                if ref.location == "Hub"
            }
            if roles:
                credentials[str(key)] = SourceSecrets(address=address_of(spec), roles=roles)
        if (
            sum(len(each.model_dump_json()) for each in credentials.values())
            > MAX_CREDENTIALS_BYTES
        ):
            raise Fault(
                Reason.SOURCE_NOT_READY,
                f"The Secrets of this release's sources exceed {MAX_CREDENTIALS_BYTES >> 20} MiB "
                "together: keep only credentials in them, or set location: Target",
            )
        return credentials

    def _secret_refs(self, key: SourceKey, spec: SourceSpec) -> dict[str, tuple[SecretRef, str]]:
        """Each Secret of a source, with the namespace of whoever names it."""
        refs = {role: (ref, key.key.namespace) for role, ref in spec.secret_refs().items()}
        if chart_key := self._spec.chart_verification_key(key):
            refs["verify"] = (chart_key, self._namespace)
        return refs

    def _credential(self, source: SourceKey, ref: SecretRef, namespace: str) -> DataObject:
        secret = DataRef(SECRET, Key(namespace, ref.name))
        if found := self._reader.data(secret):
            return found
        raise Fault(
            Reason.SOURCE_NOT_READY,
            f"{secret}, which {source} needs, does not exist on the hub: create it, "
            "or set location: Target to read it in the target cluster",
        )
