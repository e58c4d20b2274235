"""Output maps: for an output of a set, the keys of each member's copy, by cluster.

A set's maps are stored in one Secret beside its revisions, and readers see only what is stored. So
they get a burst of changes as one, and no restart or restore of the hub shows them a partial map.
"""

from base64 import b64encode
from collections.abc import Mapping
from functools import cached_property
from typing import Literal

from pydantic import Field, ValidationError

from helmspoke_core.api.base import Json, Model
from helmspoke_core.api.kinds import HELM_RELEASE_SET, SECRET, Key, Ref
from helmspoke_core.api.names import SET
from helmspoke_core.digests import canonical
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.data import encode
from helmspoke_hub.state.data_cache import DataRef
from helmspoke_hub.state.objects import ReleaseSet
from helmspoke_hub.state.tracker import Derived
from helmspoke_hub.state.view import HubView

TYPE = "helmspoke.io/set-outputs"
MAX_BYTES = 1000 * 2**10
"""The limit on all the maps of one set, as JSON. The rest of a Secret's room is for errors."""

_DATA_KEY = "outputs.json"


class OutputMap(Model):
    """One output of a set."""

    clusters: dict[str, dict[str, str]] = Field(default_factory=dict, repr=False)
    secret: bool = False
    """Some of it came from a Secret."""
    error: str = ""
    """Why the map can't be brought up to date. It then has the last values that were good."""

    @cached_property
    def content(self) -> str:
        """The map as a `HubInput` carries it."""
        return b64encode(canonical(self.clusters)).decode()


OutputMaps = Mapping[str, OutputMap]
"""The maps of one set, by the output's name."""


class _Document(Model):
    version: Literal[1]
    outputs: dict[str, OutputMap]


class AwaitsSet(Fault):
    """The fault of a reader for which a set has no map yet."""

    def __init__(self, set_key: Key, why: str) -> None:
        self.ref = Ref(HELM_RELEASE_SET.name, set_key)
        self.why = why
        super().__init__(Reason.DEPENDENCY_NOT_READY, f"Waiting for {self.ref}, which {why}")


_MAPS = Derived[Key, OutputMaps]("output maps")


def secret_ref(set_key: Key) -> DataRef:
    return DataRef(SECRET, Key(set_key.namespace, f"helmspoke-outputs-{set_key.name}"))


def declared_outputs(parent: ReleaseSet) -> list[str]:
    return [produced["name"] for produced in parent.spec.template.spec.get("produces", ())]


def load(view: HubView, set_key: Key) -> OutputMaps:
    """The stored maps of a set. There are none if the Secret is missing or can't be parsed."""

    def read() -> OutputMaps:
        found = view.data(secret_ref(set_key))
        return parse(found.data) if found else {}

    return view.cached(_MAPS, set_key, read)


def parse(data: Mapping[str, bytes]) -> OutputMaps:
    try:
        return _Document.model_validate_json(data.get(_DATA_KEY, b"")).outputs
    except ValidationError:
        return {}


def pack(maps: OutputMaps) -> bytes:
    return _Document(version=1, outputs=dict(maps)).model_dump_json().encode()


def body_for(set_key: Key, maps: OutputMaps) -> Json:
    """The Secret. As a set revision's, it has the label that backups select, and no owner."""
    metadata, data = {"labels": {SET: set_key.name}}, encode({_DATA_KEY: pack(maps)})
    return SECRET.body(secret_ref(set_key).key, metadata, type=TYPE, data=data)
