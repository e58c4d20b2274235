"""Asks a Git server for only the refs that start with given prefixes.

`git ls-remote` can't: it filters after the download, and a repository may have a ref for each of
its pull requests. So this module sends the protocol's command `ls-refs` itself. The connection is
still made by git's HTTP helper, or by ssh. See gitprotocol-v2(5) and gitremote-helpers(7).
"""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from helmspoke_agent.sources.limits import SourceLimits

_FLUSH, _DELIMITER = b"0000", b"0001"
_OBJECT = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_NOT_GIT = (EOFError, ValueError, asyncio.LimitOverrunError)
_HEAD_TARGET = re.compile(r"\bsymref=HEAD:(\S+)")


class ServerError(Exception):
    """An error that the server sent in place of its refs."""


@dataclass(slots=True)
class Refs:
    """The refs of a server that start with one of `prefixes`."""

    prefixes: tuple[str, ...]
    limits: SourceLimits
    commits: dict[str, str] = field(default_factory=dict)
    """The commit of each ref, by its full name."""
    head: str = ""
    """The full name of the branch that `HEAD` points to, if the server says."""
    _size: int = 0

    def under(self, prefix: str) -> dict[str, str]:
        """The commit of each ref that starts with `prefix`, by the rest of its name."""
        found = self.commits.items()
        return {name.removeprefix(prefix): sha for name, sha in found if name.startswith(prefix)}

    def add(self, name: str, sha: str) -> None:
        if name.startswith(self.prefixes) and _OBJECT.fullmatch(sha):
            self._size += len(name) + len(sha)
            self.limits.check("max_source_file_size", self._size, "its list of refs")
            # An annotated tag may come twice. The second gives its commit, and replaces the first.
            self.commits[name.removesuffix("^{}")] = sha


async def list_over_http(helper: asyncio.subprocess.Process, refs: Refs, /) -> bool:
    """Fill `refs` through `git remote-http`. Returns whether the list is complete."""
    assert helper.stdin and helper.stdout
    with suppress(*_NOT_GIT):
        helper.stdin.write(b"stateless-connect git-upload-pack\n")
        if await helper.stdout.readuntil() != b"fallback\n":
            await _ls_refs(helper, _section(helper.stdout), refs)
            return True
        # An older server has already sent all its refs, and the helper has kept them.
        helper.stdin.write(b"list\n")
        while line := _text(await helper.stdout.readuntil()):
            value, name = line.split(" ")[:2]
            if name == "HEAD" and value.startswith("@"):
                refs.head = value[1:]
                refs.prefixes += (refs.head,)
            refs.add(name, value)
        if refs.head in refs.commits:
            refs.add("HEAD", refs.commits[refs.head])
        helper.stdin.write(b"\n")
        return True
    return False


async def list_over_ssh(ssh: asyncio.subprocess.Process, refs: Refs, /) -> bool:
    """Fill `refs` from `git upload-pack` on a server. Returns whether the list is complete."""
    assert ssh.stdin and ssh.stdout
    with suppress(*_NOT_GIT):
        greeting = _section(ssh.stdout)
        async for line in greeting:
            if line == "version 2":
                await _ls_refs(ssh, greeting, refs)
                break
            # An older server starts with all its refs. Its capabilities follow the first.
            ref, _, capabilities = line.partition("\0")
            sha, _, name = ref.partition(" ")
            refs.add(name, sha)
            if target := _HEAD_TARGET.search(capabilities):
                refs.head = target[1]
        ssh.stdin.write(_FLUSH)
        return True
    return False


async def _ls_refs(
    server: asyncio.subprocess.Process, capabilities: AsyncIterator[str], refs: Refs
) -> None:
    assert server.stdin and server.stdout
    command = ["command=ls-refs"]
    async for line in capabilities:
        if line.startswith("object-format=") and len(command) == 1:
            command.append(line)
    arguments = ["peel", "symrefs", *(f"ref-prefix {prefix}" for prefix in refs.prefixes)]
    server.stdin.write(_packets(command) + _DELIMITER + _packets(arguments) + _FLUSH)
    async for line in _section(server.stdout):
        sha, name, *more = line.split(" ")
        attributes = {key: value for key, _, value in (each.partition(":") for each in more)}
        refs.add(name, attributes.get("peeled", sha))
        if name == "HEAD":
            refs.head = attributes.get("symref-target", "")


async def _section(stream: asyncio.StreamReader) -> AsyncIterator[str]:
    """The lines up to the next flush packet. Raises `ValueError` for what is not a packet."""
    while (length := await stream.readexactly(4)) != _FLUSH:
        line = _text(await stream.readexactly(int(length, 16) - 4))
        if line.startswith("ERR "):
            raise ServerError(line.removeprefix("ERR "))
        yield line


def _packets(lines: Sequence[str]) -> bytes:
    encoded = (f"{line}\n".encode() for line in lines)
    return b"".join(b"%04x%s" % (len(line) + 4, line) for line in encoded)


def _text(line: bytes) -> str:
    return line.decode(errors="replace").removesuffix("\n")
