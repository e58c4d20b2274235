"""Says which files a Kustomization's source has: this checkout's, another's, or none at hand."""

import json
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from helmspoke_cli.migrate.flux_fields import section
from helmspoke_cli.migrate.flux_findings import Identity
from helmspoke_cli.migrate.repository.artifacts import (
    Artifact,
    Assembly,
    Checkout,
    join,
    within_root,
)
from helmspoke_cli.migrate.repository.kustomize import BuildFailed
from helmspoke_cli.migrate.repository.tracing import items
from helmspoke_core import process
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.faults import UserError

_MAX_NESTING = 10


@dataclass(frozen=True, slots=True)
class GitState:
    """What Git knows of a checkout. It is empty for a folder that is none."""

    remotes: frozenset[str] = frozenset()
    branch: str = ""


async def git_state(root: Path) -> GitState:
    async def git(*words: str) -> list[str]:
        done = await process.run(["git", "-C", root, *words], timeout=30)
        return done.stdout.decode(errors="replace").split()

    if not (root / ".git").exists():
        return GitState()
    try:
        urls = (await git("config", "--local", "--get-regexp", r"^remote\..*\.url$"))[1::2]
        return GitState(
            frozenset(map(address, urls)), "".join(await git("branch", "--show-current"))
        )
    except (UserError, TimeoutError):  # Without Git, only the files say which source this is.
        return GitState()


def address(url: object) -> str:
    """A repository's host and path, which are the same over SSH and HTTPS."""
    bare = re.sub(r"^([a-z+]+://)?([^/@]*@)?", "", str(url or "").lower())
    return re.sub(r":([0-9]+/|/?)", "/", bare, count=1).rstrip("/").removesuffix(".git")


def source_of(ref: Json, namespace: str) -> Identity:
    return str(ref.get("kind")), Key(str(ref.get("namespace") or namespace), str(ref.get("name")))


@dataclass
class Sources:
    """The artifacts of one cluster's sources."""

    root: Path
    home: Identity | None
    """The source that this checkout is."""
    git: GitState
    local: Mapping[str, Path]
    """The checkouts that the user gave, by NAME or KIND/NAMESPACE/NAME."""
    _artifacts: dict[str, Artifact] = field(default_factory=dict)

    def artifact(
        self, source: Identity | None, objects: Mapping[Identity, Json], depth: int = 0
    ) -> Artifact:
        """`objects` are those that the cluster has so far. Raises `BuildFailed`."""
        if source is None:
            return self._checkout(self.root, "")
        kind, key = source
        if depth > _MAX_NESTING:
            raise BuildFailed(f"{kind} {key} includes itself")
        spec = section(objects.get(source), "spec")
        folder = self.local.get(f"{kind}/{key}") or self.local.get(key.name)
        if not folder and kind == "ExternalArtifact":
            return self._generated(key, objects, depth)
        if not (folder or self._is_this_checkout(source, objects)):
            where = " ".join(filter(None, [address(spec.get("url")), _revision(spec)]))
            raise _elsewhere(source, f"is {where}" if where else "is not in the files")
        own = self._checkout(folder or self.root, str(spec.get("ignore") or ""))
        if not (includes := items(spec.get("include"))):
            return own
        files = _copied(own, ".", ".")
        for entry in map(section, includes):
            name = str(section(entry, "repository").get("name"))
            other = self.artifact((kind, Key(key.namespace, name)), objects, depth + 1)
            destination = within_root(entry.get("toPath") or name)
            files |= _copied(other, within_root(entry.get("fromPath")), destination)
        return self._assembly(files)

    def _is_this_checkout(self, source: Identity, objects: Mapping[Identity, Json]) -> bool:
        if source == self.home:
            return True
        if source not in objects:
            return bool(
                self.home and (self.home[0], self.home[1].name) == (source[0], source[1].name)
            )
        spec = section(objects[source], "spec")
        home = section(objects.get(self.home) if self.home else None, "spec")
        url = address(spec.get("url"))
        if url and url == address(home.get("url")):
            return _revision(spec) == _revision(home)
        on_branch = _revision(spec) in ("", self.git.branch)
        return url in self.git.remotes and on_branch

    def _generated(self, key: Key, objects: Mapping[Identity, Json], depth: int) -> Artifact:
        """What an ArtifactGenerator copies together."""
        for (kind, holder), body in objects.items():
            if (kind, holder.namespace) != ("ArtifactGenerator", key.namespace):
                continue
            spec = section(body, "spec")
            refs = {str(ref.get("alias")): ref for ref in map(section, items(spec.get("sources")))}
            for wanted in map(section, items(spec.get("artifacts"))):
                if wanted.get("name") != key.name:
                    continue
                files: dict[str, Path] = {}
                for step in map(section, items(wanted.get("copy"))):
                    alias = str(step.get("from")).removeprefix("@").partition("/")[0]
                    if (step.get("strategy") or "Overwrite") != "Overwrite" or alias not in refs:
                        why = f"is made by a copy from {step.get('from')} that only Flux can do"
                        raise _elsewhere(("ExternalArtifact", key), why)
                    source = source_of(refs[alias], key.namespace)
                    files |= _copy_step(self.artifact(source, objects, depth + 1), step)
                return self._assembly(files)
        raise _elsewhere(("ExternalArtifact", key), "is named by no ArtifactGenerator in the files")

    # The same files are always the same object, so that what was built from them is reused.
    def _checkout(self, folder: Path, ignore: str) -> Artifact:
        name = json.dumps([str(folder), ignore])
        if name not in self._artifacts:
            self._artifacts[name] = Checkout(folder, ignore)
        return self._artifacts[name]

    def _assembly(self, files: Mapping[str, Path]) -> Artifact:
        return self._artifacts.setdefault(repr(files), Assembly(files))


def _elsewhere(source: Identity, why: str) -> BuildFailed:
    kind, key = source
    return BuildFailed(
        f"its source, {kind} {key}, {why}, and nothing is downloaded. Name a folder that has its "
        f"files with --local-source {kind}/{key}=FOLDER"
    )


def _revision(spec: Json) -> str:
    ref = section(spec, "ref")
    chosen = filter(None, map(ref.get, ("commit", "digest", "name", "semver", "tag", "branch")))
    return str(next(chosen, "")).removeprefix("refs/heads/")


def _copied(artifact: Artifact, path: str, destination: str) -> dict[str, Path]:
    """A file, or the files of a folder, under a new name."""
    if file := artifact.file(path):
        return {destination: file}
    return {
        join(destination, str(PurePosixPath(name).relative_to(path))): file
        for name in artifact.files(path)
        if (file := artifact.file(name))
    }


def _copy_step(artifact: Artifact, step: Json) -> dict[str, Path]:
    """One copy of an ArtifactGenerator's. It works much as `cp -r` does."""
    pattern = within_root(str(step.get("from")).partition("/")[2])
    to = str(step.get("to")).removeprefix("@artifact")
    parts = PurePosixPath(pattern).parts
    fixed = next((n for n, part in enumerate(parts) if re.search(r"[*?\[]", part)), len(parts))
    base, destination = join(".", "/".join(parts[:fixed])), within_root(to)
    if fixed == len(parts):
        if to.endswith("/") or not artifact.file(base):
            destination = join(destination, posixpath.basename(base))
    elif parts[fixed:] != ("**",):
        destination = join(destination, base)  # Other patterns keep the whole path.
    files = {}
    for name, file in _copied(artifact, base, ".").items():
        path = PurePosixPath(join(base, name))
        is_match = len(path.parts) >= len(parts) and all(map(fnmatchcase, path.parts, parts))
        if is_match and not any(_excludes(str(e), path, name) for e in items(step.get("exclude"))):
            files[join(destination, name)] = file
    return files


def _excludes(pattern: str, path: PurePosixPath, relative: str) -> bool:
    forms = (str(path), f"/{path}", relative) if "/" in pattern else path.parts
    return any(fnmatchcase(form, pattern) for form in forms)
