"""Compares the objects that bootstrap wants with the stored ones, and decides what to write.

It is pure. Only what a flag gives is compared, so whatever else a stored object has stays.
"""

import json
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from helmspoke_core.api.base import Json, seconds
from helmspoke_core.api.cluster import ClusterSpec
from helmspoke_core.api.kinds import (
    GIT_REPOSITORY,
    HELM_RELEASE,
    SECRET,
    TARGET_CLUSTER,
    Key,
    Meta,
    Ref,
)
from helmspoke_core.api.names import RELEASE_LABEL
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.objects import HubObject
from helmspoke_helm.manifests import belongs_to


class _Field(NamedTuple):
    """A field that a flag sets."""

    path: tuple[str, ...]
    meaning: Callable[[Any], object] = lambda value: value
    """It is equal for two spellings of one value."""
    selects_files: bool = False
    """Another value means other files, and so may delete objects."""


def _repository(url: str) -> str:
    return url.rstrip("/").removesuffix(".git")


def _folder(path: str | None) -> str:
    return posixpath.normpath((path or "").strip("/"))


def _branch(ref: Json | None) -> object:
    name = (ref or {}).get("name", "")
    return {"branch": name.removeprefix("refs/heads/")} if name and len(ref or ()) == 1 else ref


_FIELDS = {
    GIT_REPOSITORY.name: (
        _Field(("spec", "url"), _repository, selects_files=True),
        _Field(("spec", "ref"), _branch, selects_files=True),
        _Field(("spec", "interval"), lambda text: seconds(text or "1m")),
        _Field(("spec", "secretRef", "name")),
    ),
    HELM_RELEASE.name: (
        _Field(("metadata", "labels", RELEASE_LABEL)),
        _Field(("spec", "manifests", "path"), _folder, selects_files=True),
        _Field(("spec", "decryption", "provider")),
        _Field(("spec", "decryption", "secretRef", "name")),
    ),
}


class Difference(NamedTuple):
    """A field of a stored object that is not as the flags say."""

    ref: Ref
    path: str
    values: tuple[str, str] | None
    """The stored value and the wanted one. None if they are secret."""
    patch: Json
    """The merge patch that removes the difference."""
    selects_files: bool = False

    def __str__(self) -> str:
        how = "is {}, and the flags say {}".format(*self.values) if self.values else "differs"
        return f"{self.ref}: {self.path} {how}"

    @property
    def change(self) -> str:
        return f"{self.path}: {' -> '.join(self.values)}" if self.values else self.path


@dataclass(slots=True)
class Writes:
    """What a run has to do on the hub."""

    create: list[Json] = field(default_factory=list)
    update: list[Difference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def ref_of(body: Json) -> Ref:
    return Ref(body["kind"], Key.of(body))


def decide(wanted: Sequence[Json], stored: Mapping[Ref, Json], *, may_update: bool) -> Writes:
    """`wanted` ends with the HelmRelease. Raises `UserError` if the run must change nothing."""
    writes, release = Writes(), stored.get(ref_of(wanted[-1]))
    if release:
        _check_is_the_sync(wanted[-1], release)
    owner = ReleaseSpec.model_construct(**_helm_names(release)).helm_key(Key.of(wanted[-1]))
    in_git: list[Difference] = []
    for body in wanted:
        if (found := stored.get(ref_of(body))) is None:
            writes.create.append(body)
        elif Meta.of(found).deleting:
            raise UserError(
                f"{ref_of(body)} is being deleted: run this again when it is gone. Nothing changed"
            )
        else:
            is_in_git = release and belongs_to(found, owner)
            (in_git if is_in_git else writes.update).extend(_differences(body, found))
    if any(each.selects_files or each.ref.kind == TARGET_CLUSTER.name for each in in_git):
        remedy = "The repository holds these objects now: change them there, with a commit."
        raise _refusal(in_git, remedy)
    writes.notes += [f"{each}. The repository sets that, so it stays" for each in in_git]
    changes = [each for each in writes.update if each.ref.kind != TARGET_CLUSTER.name]
    if changes and not (may_update or _has_never_worked(release)):
        raise _refusal(changes, _how_to_update(changes, release))
    if release and not _has_never_worked(release) and any(e.selects_files for e in changes):
        writes.notes.append(_what_is_deleted(release))
    return writes


def _helm_names(release: Json | None) -> Json:
    return {name: _at(release, ("spec", name)) for name in ("releaseName", "targetNamespace")}


def _check_is_the_sync(wanted: Json, stored: Json) -> None:
    """A release of this name that is something else is never changed, not even with --update."""
    ref, source = ref_of(wanted), _at(stored, ("spec", "manifests", "sourceRef")) or {}
    its_key = Key(source.get("namespace", ref.key.namespace), source.get("name", ""))
    remedy = "choose another --name"
    if Ref(source.get("kind", ""), its_key) != Ref(GIT_REPOSITORY.name, ref.key):
        problem = f"it does not deploy the manifests of GitRepository {ref.key}"
    elif (cluster := stored["spec"].get("cluster")) != wanted["spec"]["cluster"]:
        problem = f"its cluster is {cluster}, not {wanted['spec']['cluster']}"
        remedy = f"give --cluster={cluster} if that is the management cluster, or else {remedy}"
    else:
        return
    raise UserError(f"{ref} exists, and {problem}: {remedy}. Nothing changed")


def _has_never_worked(release: Json | None) -> bool:
    """Whether the sync has failed before it deployed anything, as after a mistyped flag."""
    item = release and HubObject(HELM_RELEASE, release)
    return bool(item and item.troubled and not item.status.get("history"))


def _differences(wanted: Json, stored: Json) -> Iterator[Difference]:
    ref = ref_of(wanted)
    if ref.kind == SECRET.name:
        for key, value in wanted["data"].items():
            if _at(stored, ("data", key)) != value:
                yield Difference(ref, f"data.{key}", None, {"data": {key: value}})
    elif ref.kind == TARGET_CLUSTER.name:
        (entry,), access = wanted["spec"]["access"], stored["spec"]["access"]
        if not ClusterSpec.model_validate({"access": access}).access_for(entry["namespace"]):
            wider = [*access, entry]
            values = (_namespaces(access), _namespaces(wider))
            yield Difference(ref, "spec.access", values, {"spec": {"access": wider}})
    for path, meaning, selects_files in _FIELDS.get(ref.kind, ()):
        old, new = _at(stored, path), _at(wanted, path)
        if new is not None and meaning(old) != meaning(new):
            patch = dict.fromkeys(old) | new if isinstance(old, dict) else new
            for key in reversed(path):
                patch = {key: patch}
            yield Difference(ref, ".".join(path), (_shown(old), _shown(new)), patch, selects_files)


def _at(body: Any, path: Sequence[str]) -> Any:
    for key in path:
        body = (body or {}).get(key)
    return body


def _namespaces(access: Sequence[Json]) -> str:
    return f"[{', '.join(entry['namespace'] for entry in access)}]"


def _shown(value: object) -> str:
    if isinstance(value, str):
        return without_login(value)
    return "unset" if value is None else json.dumps(value)


def without_login(url: str) -> str:
    """Someone else may have stored a URL that has a password."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2]}" if rest and scheme != "ssh" else url


def _how_to_update(changes: Sequence[Difference], release: Json | None) -> str:
    remedy = "To change that, add --update. To start a second sync, choose another --name."
    deletes = release and any(each.selects_files for each in changes)
    return f"{remedy}\n{_what_is_deleted(release)}." if release and deletes else remedy


def _what_is_deleted(release: Json) -> str:
    unprotected = _at(release, ("spec", "protect")) == []
    approval = "No kind is protected" if unprotected else "Protected kinds wait for an approval"
    return f"With other files, the sync deletes each of its objects that they lack. {approval}"


def _refusal(differences: Sequence[Difference], remedy: str) -> UserError:
    lines = "".join(f"\n  {each}" for each in differences)
    return UserError(f"the hub differs from the flags, so nothing changed:{lines}\n{remedy}")
