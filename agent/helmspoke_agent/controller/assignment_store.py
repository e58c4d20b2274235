"""Accepted assignments, kept in Secrets so that the agent works alone and across restarts."""

import gzip
import logging
import zlib
from collections.abc import AsyncIterator
from functools import cached_property
from typing import Literal, Self

from pydantic import Field

from helmspoke_core.accounts import Account, AgentAccount, NoAccount, parse_account
from helmspoke_core.api.base import OpenModel
from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.assignment import Controls, Desired, Removal, Stamp
from helmspoke_core.digests import digest
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import Kube
from helmspoke_core.kube.data import encode, read_data

log = logging.getLogger(__name__)

_LABEL = ("helmspoke.io/record", "assignment")
_LARGEST = 2**20 - 1024


class Hold(OpenModel):
    """The assignment from a restored hub that is being held back."""

    uid: str
    generation: int
    desired: str = ""
    requested_at: str | None = None


class Ending(OpenModel):
    """The release has been deleted on the hub, or has gone to another installation."""

    uid: str
    removal: Removal | None = None
    """None: leave it running."""
    handover: bool = False


class Dependencies(OpenModel):
    """The versions that the agent chose for a chart's dependencies, at one revision of it."""

    revision: str = ""
    chosen: dict[str, str] = Field(default_factory=dict)


class Saved(OpenModel):
    version: Literal[1] = 1
    key: Key
    stamp: Stamp = Stamp()
    desired_json: str = Field("", repr=False)
    """As the hub sent it, so that it holds what the user set and no default."""
    controls: Controls = Field(default_factory=Controls)
    revisions: dict[str, str] = Field(default_factory=dict)
    """The admitted revision of each source, by selector."""
    dependencies: Dependencies = Field(default_factory=Dependencies)
    dependency_pins: dict[str, str] = Field(default_factory=dict)
    """The hub's choice, which wins over the agent's."""
    edited: bool = False
    """The spec has been edited, and may count on a commit that has yet to be admitted."""
    has_owned: bool = False
    seal_key: str = Field("", repr=False)
    hold: Hold | None = None
    ending: Ending | None = None

    @cached_property
    def desired(self) -> Desired:
        return Desired.model_validate_json(self.desired_json)

    @property
    def account(self) -> Account | NoAccount:
        named = self.controls.service_account
        return NoAccount() if named is None else parse_account(named)

    def dependencies_at(self, revision: str) -> dict[str, str]:
        return self.dependencies.chosen if self.dependencies.revision == revision else {}

    def changed(self, **changes: object) -> Self:
        """For any field but `desired_json`: the copy shares the parsed form."""
        return self.model_copy(update=changes)


class Store:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube = kube
        self._namespace = namespace

    async def load(self) -> AsyncIterator[Saved]:
        """One that can't be read is left alone, as is its release, until the hub sends it again."""
        async for page in self._kube.pages(
            SECRET, self._namespace, labels="=".join(_LABEL), limit=50
        ):
            for body in page["items"]:
                try:
                    packed = read_data(SECRET, body)["assignment"]
                    saved = Saved.model_validate_json(gzip.decompress(packed))
                    if saved.ending or saved.desired:
                        yield _with_account(saved)
                except (KeyError, ValueError, OSError, EOFError, zlib.error):
                    log.error("Secret %s is damaged or from a newer agent", Key.of(body))

    async def save(self, saved: Saved) -> None:
        packed = _pack(saved)
        if len(packed) > _LARGEST and saved.ending:  # It must still be possible to remove it.
            packed = _pack(saved.changed(desired_json="", controls=Controls()))
        if len(packed) > _LARGEST:
            raise Fault(
                Reason.VALUES_ERROR,
                "The spec and its inputs on the hub exceed the 1 MiB, compressed, that the agent "
                "can save: move large values to a Git or OCI file, and name it in valuesRef",
            )
        metadata = {
            "labels": dict([_LABEL]),
            "annotations": {"helmspoke.io/release": str(saved.key)},
        }
        data = encode({"assignment": packed})
        body = SECRET.body(
            self.secret_key(saved.key), metadata, type="helmspoke.io/assignment", data=data
        )
        await self._kube.apply(SECRET, body, manager="helmspoke")

    async def delete(self, key: Key) -> None:
        await self._kube.delete(SECRET, self.secret_key(key))

    def secret_key(self, release: Key) -> Key:
        return Key(self._namespace, f"helmspoke-assignment-{digest(release)}")


def _with_account(saved: Saved) -> Saved:
    """Version 0.1 saved no account both for the agent's own and for a release that had none.

    The second is always suspended. Such a one gets no account, until the hub has been asked again.
    """
    controls, stamp = saved.controls, saved.stamp
    if controls.service_account is not None:
        return saved
    account = NoAccount() if controls.suspend else AgentAccount()
    return saved.changed(
        controls=controls.model_copy(update={"service_account": account.on_wire}),
        stamp=stamp._replace(controls="") if controls.suspend else stamp,
    )


def _pack(saved: Saved) -> bytes:
    return gzip.compress(saved.model_dump_json().encode())
