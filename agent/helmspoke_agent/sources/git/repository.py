"""The source kind `GitRepository`. A poll lists refs; a fetch takes one commit, with no history."""

import asyncio
import posixpath
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from yarl import URL

from helmspoke_agent.sources.disk.artifact import ArtifactWriter, display_path
from helmspoke_agent.sources.disk.cache import disk_usage
from helmspoke_agent.sources.errors import (
    invalid,
    prefix_faults,
    printable,
    short_list,
    unavailable,
)
from helmspoke_agent.sources.git import signatures
from helmspoke_agent.sources.git.client import GitClient
from helmspoke_agent.sources.network.credentials import for_other_host
from helmspoke_agent.sources.network.urls import display_url, parse_url, same_origin
from helmspoke_agent.sources.query import Credentials, Query
from helmspoke_agent.sources.remote import ArtifactLayout, RemoteContext, highest_in_range
from helmspoke_agent.sources.threads import import_in_thread, in_thread
from helmspoke_core import process
from helmspoke_core.api.base import seconds
from helmspoke_core.api.sources import BRANCH_OR_TAG, GitRef, GitRepositorySpec
from helmspoke_core.faults import Fault

if TYPE_CHECKING:
    from helmspoke_agent.sources.git.objects import TreeEntry

_SCHEMES = ("http", "https", "ssh")
_HEADS, _TAGS = "refs/heads/", "refs/tags/"
_REVISION = re.compile(r"(?:(?P<name>.+)@)?(?:sha1:)?(?P<commit>[0-9a-fA-F]{40})")
_NOT_A_REF = re.compile(r"^[-+/.]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|[/.]$|\.lock$")
_SCP_FORM = re.compile(r"(?P<host>[^/:]+):(?!//)/?(?P<path>.+)")
_SIZE_CHECK_INTERVAL = 0.2


class GitRepository:
    """The `Remote` for a Git repository. A revision looks like `main@sha1:<commit>`."""

    def __init__(self, spec: GitRepositorySpec, query: Query, context: RemoteContext) -> None:
        self._spec = spec
        self._ref = spec.ref or GitRef()
        self._url = parse_url(spec.url, *_SCHEMES)
        self._credentials = query.credentials
        self._context = context
        self._limits = context.limits
        folders = [posixpath.normpath(f"/{path}").strip("/") for path in spec.sparse_checkout]
        self._sparse = [] if "" in folders else [f"{folder}/" for folder in folders]
        full_name = (self._ref.name or "").removeprefix(BRANCH_OR_TAG)
        for name in (self._ref.branch, self._ref.tag, full_name):
            _check_ref(name)

    async def newest(self) -> str:
        ref = self._ref
        if ref.commit:
            return _revision(ref.branch, _parse(ref.commit)[1])
        async with self._client(self._url, self._credentials) as git:
            if ref.name:
                return await _named(git, ref.name)
            if ref.tag:
                return await _exactly(git, _TAGS, ref.tag, "tag", "tags")
            if ref.semver:
                return await _highest(await _list(git, _TAGS), ref.semver)
            if ref.branch:
                return await _exactly(git, _HEADS, ref.branch, "branch", "branches")
            return await _default_branch(git)

    async def fetch(self, revision: str, writer: ArtifactWriter) -> ArtifactLayout:
        name, commit = _parse(revision)
        async with self._client(self._url, self._credentials) as git:
            await self._download(git, commit)
            if self._spec.verify:
                await self._verify(git, self._spec.verify.mode, name, commit)
            await self._write(git, commit, writer, under="", level=0)
        return ArtifactLayout()

    @asynccontextmanager
    async def _client(self, url: URL, credentials: Credentials) -> AsyncIterator[GitClient]:
        timeout = seconds(self._spec.timeout)
        async with self._context.cache.scratch() as home:
            yield await in_thread(GitClient, url, credentials, home, self._limits, timeout)

    async def _download(self, git: GitClient, commit: str) -> None:
        await git.run("init", "--quiet", "--bare", "--template=")
        fetched = await self._fetch(git, "--depth=1", "origin", commit)
        if "unadvertised object" in fetched.stderr or "dumb http" in fetched.stderr:
            # An old server serves only the commits that its refs point at. So fetch all refs with
            # their history, and look for the commit there.
            fetched = await self._fetch(git, "origin", "refs/*:refs/remote/*")
            git.output(fetched)
            if commit not in await git.run("rev-list", "--all"):
                raise unavailable(f"{display_url(git.url)} does not have the commit {commit}")
        git.output(fetched)

    async def _fetch(self, git: GitClient, *arguments: str, stdin: bytes = b"") -> process.Finished:
        """Run `git fetch`, and stop it if it exceeds the size limit. Git has no option for that."""
        options = ["--quiet", "--no-tags", "--no-recurse-submodules"]
        options += ["--filter=blob:none"] if self._sparse else []
        fetch = asyncio.create_task(git.fetch(*options, *arguments, stdin=stdin))
        try:
            while not fetch.done():
                await asyncio.wait([fetch], timeout=_SIZE_CHECK_INTERVAL)
                size = await in_thread(disk_usage, git.repository / "objects")
                self._limits.check("max_artifact_size", size, "the size of the download")
            return fetch.result()
        finally:
            fetch.cancel()
            await asyncio.gather(fetch, return_exceptions=True)

    async def _verify(self, git: GitClient, mode: str, name: str | None, commit: str) -> None:
        await signatures.trust(git, self._credentials.verify)
        if mode != "Tag":
            await signatures.verify(git, "commit", commit, commit)
        if mode not in ("Tag", "TagAndHEAD"):
            return
        tag = await self._tag_of(git, name, commit)
        git.output(await self._fetch(git, "--depth=1", "origin", f"{_TAGS}{tag}:refs/signed"))
        await signatures.verify(git, "tag", "refs/signed", tag)
        # A server can serve a signed tag under any name. So check that the signed text names this
        # tag and this commit.
        header = (await git.run("cat-file", "tag", "refs/signed")).split("\n")[:3]
        if header != [f"object {commit}", "type commit", f"tag {tag}"]:
            raise invalid(f"the signature of tag {printable(tag)} is for another name or commit")

    async def _tag_of(self, git: GitClient, name: str | None, commit: str) -> str:
        ref = self._ref
        full_name = name if (ref.name or "").startswith(BRANCH_OR_TAG) else ref.name
        if not (ref.tag or ref.semver or (full_name or "").startswith(_TAGS)):
            raise unavailable("verify.mode asks for a signed tag: select a tag in ref")
        if tag := name or ref.name or ref.tag:
            return tag.removeprefix(_TAGS)
        tags = {tag: sha for tag, sha in (await _list(git, _TAGS)).items() if sha == commit}
        return (await _highest(tags, ref.semver or "*")).rpartition("@")[0]

    async def _write(
        self, git: GitClient, commit: str, writer: ArtifactWriter, under: str, level: int
    ) -> None:
        await import_in_thread("git")
        from helmspoke_agent.sources.git.objects import list_entries, write_entries

        entries = await in_thread(
            list_entries, git.repository, commit, under, self._sparse, self._limits
        )
        recurse = self._spec.recurse_submodules
        submodules = [entry for entry in entries if recurse and entry.wanted and entry.is_submodule]
        if submodules:
            modules = f"{under}.gitmodules"
            entries = [
                replace(entry, wanted=True) if entry.path == modules else entry for entry in entries
            ]
        if self._sparse:
            await self._fetch_blobs(git, commit, entries)
        own = [entry for entry in entries if not (recurse and entry.wanted and entry.is_submodule)]
        await in_thread(write_entries, git.repository, own, writer)
        if submodules:
            await self._write_submodules(git, commit, submodules, writer, under, level + 1)

    async def _fetch_blobs(
        self, git: GitClient, commit: str, entries: Sequence["TreeEntry"]
    ) -> None:
        """Fetch the wanted files, unless the server can't filter and has already sent them all."""
        listed = await git.run("rev-list", "--objects", "--quiet", "--missing=print", "-1", commit)
        absent = {line.removeprefix("?") for line in listed.split()}
        if wanted := absent & {entry.sha for entry in entries if entry.wanted}:
            request = "\n".join(wanted).encode()
            git.output(await self._fetch(git, "--stdin", "origin", stdin=request))

    async def _write_submodules(
        self,
        git: GitClient,
        commit: str,
        submodules: Sequence["TreeEntry"],
        writer: ArtifactWriter,
        under: str,
        level: int,
    ) -> None:
        self._limits.check("max_artifact_nesting", level, "the nesting of submodules")
        urls = await _submodule_urls(git, commit)
        for submodule in submodules:
            with prefix_faults(f"submodule {display_path(submodule.path)}"):
                writer.count()
                url = _submodule_url(git.url, urls.get(submodule.path.removeprefix(under)))
                is_own_server = same_origin(url, self._url)
                credentials = (
                    self._credentials if is_own_server else for_other_host(self._credentials)
                )
                async with self._client(url, credentials) as other:
                    await self._download(other, submodule.sha)
                    await self._write(other, submodule.sha, writer, f"{submodule.path}/", level)


def _check_ref(name: str | None) -> None:
    if name and _NOT_A_REF.search(name):
        raise unavailable(f"{printable(name)} is not a valid name for a Git ref")


def _parse(revision: str) -> tuple[str | None, str]:
    if not (parsed := _REVISION.fullmatch(revision)):
        raise unavailable(f"{printable(revision)} names no commit: give all 40 hex digits")
    _check_ref(parsed["name"])
    return parsed["name"], parsed["commit"].lower()


def _revision(name: str | None, commit: str) -> str:
    if len(commit) != 40:
        raise unavailable("the repository uses SHA-256 object names, which are not supported")
    return f"{name}@sha1:{commit}" if name else f"sha1:{commit}"


async def _list(git: GitClient, prefix: str) -> dict[str, str]:
    """The commit of each ref that starts with `prefix`, by the rest of the ref's name."""
    return (await git.list_refs(prefix)).under(prefix)


async def _exactly(git: GitClient, prefix: str, name: str, kind: str, plural: str) -> str:
    if commit := (await git.list_refs(prefix + name)).commits.get(prefix + name):
        return _revision(name, commit)
    raise await _absent(git, prefix, name, kind, plural)


async def _absent(git: GitClient, prefix: str, name: str, kind: str, plural: str) -> Fault:
    others = short_list(await _list(git, prefix))
    return unavailable(f"there is no {kind} {printable(name)}; its {plural}: {others}")


async def _named(git: GitClient, name: str) -> str:
    if (short := name.removeprefix(BRANCH_OR_TAG)) != name:
        branch, tag = _HEADS + short, _TAGS + short
        commits = (await git.list_refs(branch, tag)).commits
        if branch in commits:
            return _revision(short, commits[branch])
        if tag in commits:
            return _revision(tag, commits[tag])
        raise await _absent(git, _HEADS, short, "branch or tag", "branches")
    if commit := (await git.list_refs(name)).commits.get(name):
        return _revision(name, commit)
    raise unavailable(f"there is no ref {printable(name)}: give it in full, as refs/heads/main")


async def _highest(tags: dict[str, str], constraint: str) -> str:
    names = sorted(tags, reverse=True)
    if (tag := await highest_in_range(names, constraint, strict=True)) is None:
        raise unavailable(
            f"no tag is in the range {printable(constraint)}; tags: {short_list(names)}"
        )
    return _revision(tag, tags[tag])


async def _default_branch(git: GitClient) -> str:
    refs = await git.list_refs("HEAD")
    if "HEAD" not in refs.commits:
        branches = short_list(await _list(git, _HEADS))
        raise unavailable(f"it has no default branch: set ref.branch; its branches: {branches}")
    branch = refs.head.removeprefix(_HEADS) if refs.head.startswith(_HEADS) else None
    return _revision(branch, refs.commits["HEAD"])


async def _submodule_urls(git: GitClient, commit: str) -> dict[str, str]:
    """The URL of each submodule in `.gitmodules`, by the submodule's path."""
    listed = await git.attempt("config", "-z", "--list", "--blob", f"{commit}:.gitmodules")
    lines = listed.stdout.decode(errors="replace").split("\0")
    settings = {key: value for key, _, value in (line.partition("\n") for line in lines)}
    return {
        path.strip("/"): settings.get(key.removesuffix("path") + "url", "")
        for key, path in settings.items()
        if key.endswith(".path")
    }


def _submodule_url(parent: URL, address: str | None) -> URL:
    if not address:
        raise invalid(".gitmodules gives no URL for it")
    if address.startswith(("./", "../")):
        address = str(parent.with_path(posixpath.normpath(f"{parent.path}/{address}")))
    elif "::" not in address and (short := _SCP_FORM.fullmatch(address)):
        address = f"ssh://{short['host']}/{short['path']}"
    return parse_url(address, *_SCHEMES)
