"""Runs `git` against one remote. It follows redirects, retries, and explains failures.

GitPython is not used for this. It passes the agent's whole environment to git, and its timeout
blocks a thread and does not stop the helper processes that git starts.
"""

import asyncio
import os
import re
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from yarl import URL

from helmspoke_agent.sources.errors import refused, unavailable
from helmspoke_agent.sources.git import http_trace, settings
from helmspoke_agent.sources.git.refs import Refs, ServerError, list_over_http, list_over_ssh
from helmspoke_agent.sources.git.settings import SendPassword
from helmspoke_agent.sources.limits import SourceLimits
from helmspoke_agent.sources.network.credentials import for_other_host, redact_credentials
from helmspoke_agent.sources.network.http import MAX_REDIRECTS, REDIRECTS, resolve_link
from helmspoke_agent.sources.network.retries import Retries, fault_for_status
from helmspoke_agent.sources.network.urls import display_url, parse_url, same_origin
from helmspoke_agent.sources.query import Credentials
from helmspoke_agent.sources.threads import in_thread
from helmspoke_core import process
from helmspoke_core.faults import Fault

_REMEDIES = {
    "error: 403": "check that the credentials of secretRef may read it",
    "error: 429": "it limits the rate of requests; use credentials or a longer interval",
    "Permission denied": "check the Secret's identity, and its passphrase under password",
    "Host key verification failed": "the Secret's known_hosts must hold the server's key",
    "certificate": "check the CA and the client certificate of certSecretRef",
    r"\b407\b": "check the proxy's username and password",
    "not our ref": "the repository does not have that commit",
}
# Refusals that have no HTTP status.
_REFUSED = re.compile(
    "(?i)permission denied|access denied|not authorized|not found|could not be found"
    "|does not appear to be a git repository"
)
_DROPPED = re.compile("Empty reply|Connection (reset|closed)|RPC failed|early EOF")
_OTHER_SCHEMES = re.compile(r"(?i)(^|,)\s*(Digest|NTLM)\b")
_DISCOVERY = "/info/refs"
_MAX_ERROR_LINES = 20
_MAX_ERROR_BYTES = 2**14
_EXIT_SECONDS = 2

_Command = Callable[[], Awaitable[process.Finished]]


class GitClient:
    """Runs git commands for one remote URL, in a temporary repository."""

    def __init__(
        self, url: URL, credentials: Credentials, home: Path, limits: SourceLimits, timeout: float
    ) -> None:
        """Write the keys to `home`, a private folder. This blocks."""
        self.url = url
        self.home = home
        self.repository = home / "repository"
        self._credentials = credentials
        self._limits = limits
        self._timeout = timeout
        self._trace = home / "http.log"
        self._response = http_trace.LastResponse()
        self._connect(url, credentials, SendPassword.AT_ONCE)

    async def attempt(self, *arguments: str, stdin: bytes = b"") -> process.Finished:
        """Run git, and return its result even if it failed."""
        lines = 0

        def keep(_: str) -> bool:
            nonlocal lines
            lines += 1
            return lines <= _MAX_ERROR_LINES

        self._response = http_trace.LastResponse()
        return await process.run(
            ["git", *arguments],
            timeout=None,
            env=self._env,
            cwd=self.home,
            stdin=stdin,
            stderr_filter=keep,
        )

    async def run(self, *arguments: str, stdin: bytes = b"") -> str:
        return self.output(await self.attempt(*arguments, stdin=stdin))

    async def fetch(self, *arguments: str, stdin: bytes = b"") -> process.Finished:
        """Run `git fetch`, and return its result even if it failed."""
        return await self._reach_server(lambda: self.attempt("fetch", *arguments, stdin=stdin))

    async def list_refs(self, *prefixes: str) -> Refs:
        """The refs that start with one of `prefixes`. No object is downloaded."""
        refs = Refs(prefixes, self._limits)

        async def once() -> process.Finished:
            nonlocal refs
            refs = Refs(prefixes, self._limits)
            return await self._list_into(refs)

        self.output(await self._reach_server(once))
        return refs

    def output(self, finished: process.Finished) -> str:
        """The standard output of the last command. If it failed, raise a fault that says why."""
        if finished.code:
            raise self._fault(finished.stderr)
        return finished.stdout.decode(errors="replace")

    def _connect(self, address: URL, credentials: Credentials, send_password: SendPassword) -> None:
        self._address, self._sent, self._send_password = address, credentials, send_password
        env = settings.remote_environment(address, credentials, self.home, send_password)
        self._env = env | http_trace.variables(self._trace) | {"GIT_DIR": str(self.repository)}

    async def _reach_server(self, command: _Command) -> process.Finished:
        """Run a command. If its password is refused, run it once more as git alone would.

        The repository may be public, or the server may want the password in another scheme.
        """
        finished = await self._repeat(command, Retries(self._timeout))
        refusal, address, sent = self._response, self._address, self._sent
        if not (
            finished.code
            and refusal.status in (401, 403)
            and self._send_password is SendPassword.AT_ONCE
            and settings.authorization(address, sent).startswith("Basic ")
        ):
            return finished
        wants_other = _OTHER_SCHEMES.search(refusal.headers.get("www-authenticate", ""))
        send_password = SendPassword.IF_ASKED if wants_other else SendPassword.NEVER
        await in_thread(self._connect, address, sent, send_password)
        again = await self._repeat(command, Retries(timeout=0))
        if again.code == 0 or self._response.status == 200:
            return again
        await in_thread(self._connect, address, sent, SendPassword.AT_ONCE)
        self._response = refusal
        return finished

    async def _repeat(self, command: _Command, retries: Retries) -> process.Finished:
        """Run a command again after a redirect, and after a failure that may pass at once."""
        redirects = 0
        while (finished := await command()).code:
            response = await in_thread(http_trace.take_last_response, self._trace)
            self._response = response
            if response.status in REDIRECTS:
                if (redirects := redirects + 1) == MAX_REDIRECTS:
                    raise unavailable(f"{display_url(self.url)} redirects without end")
                await in_thread(self._follow, response.headers.get("location", ""))
            elif response.status >= 400:
                retry_after = response.headers.get("retry-after", "")
                if not await retries.wait_after_status(response.status, retry_after):
                    break
            elif not (_DROPPED.search(finished.stderr) and await retries.wait()):
                break
        return finished

    def _follow(self, location: str) -> None:
        """Use the repository's new address from now on. Another server gets no credentials."""
        old = self._address
        asked = old.with_path(old.raw_path.rstrip("/") + _DISCOVERY, encoded=True)
        target = resolve_link(asked, location)
        if not target.raw_path.endswith(_DISCOVERY):
            raise refused(
                f"{display_url(self.url)} redirects to {display_url(target)}, which is not a Git "
                "repository: check the URL, and the credentials of secretRef"
            )
        moved = target.with_path(target.raw_path.removesuffix(_DISCOVERY), encoded=True)
        new = parse_url(str(moved), "http", "https")
        if same_origin(new, old):
            new, credentials = new.with_user(old.user).with_password(old.password), self._sent
        else:
            credentials = for_other_host(self._sent)
        self._connect(new, credentials, self._send_password)

    async def _list_into(self, refs: Refs) -> process.Finished:
        url = self._address
        if url.scheme == "ssh":
            argv, converse = settings.ssh_command(url), list_over_ssh
        else:
            argv = ["git", f"remote-{url.scheme}", "origin", str(url.with_user(None))]
            converse = list_over_http
        env = {**self._env, "GIT_PROTOCOL": "version=2"}
        child = await process.start(argv, env=env, cwd=self.home)
        assert child.stdin and child.stderr
        errors = asyncio.create_task(_read_start(child.stderr))
        try:
            complete = await converse(child, refs)
            child.stdin.close()
            await asyncio.wait([errors], timeout=_EXIT_SECONDS)
            stderr = errors.result() if errors.done() else ""
            return process.Finished(int(not complete), b"", stderr or "its answer is not Git's")
        except ServerError as error:
            return process.Finished(1, b"", str(error))
        finally:
            if child.returncode is None or not errors.done():
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
            errors.cancel()
            await asyncio.wait([errors])
            await child.communicate()

    def _fault(self, stderr: str) -> Fault:
        stderr = stderr.replace(str(self.home), "").partition("Please make sure")[0]
        cause = stderr.replace(str(self._address.with_user(None)), "")
        status = self._response.status
        remedies = (text for pattern, text in _REMEDIES.items() if re.search(pattern, cause))
        remedy = next(remedies, "")
        if status == 401:
            # Git's own words are about a prompt for a username that it could not show.
            stderr = "HTTP 401 " + re.sub("fatal: could not read Username.*", "", stderr)
            remedy = "check the credentials of secretRef"
            if not settings.authorization(self._address, self._sent):
                remedy = "it needs credentials for this host: set secretRef"
        where = display_url(self.url)
        if not same_origin(self._address, self.url):
            where += f", which redirects to {display_url(self._address)}"
        stderr = redact_credentials(stderr, self._credentials, *self._derived_secrets())
        message = f"git could not read {where}{f' ({remedy})' if remedy else ''}: {stderr}"
        if status >= 400:
            return fault_for_status(status, self._response.headers.get("retry-after", ""), message)
        return refused(message) if _REFUSED.search(cause) else unavailable(message)

    def _derived_secrets(self) -> list[str]:
        """What a server may repeat although no Secret holds it: the header, or the URL's login."""
        if self.url.scheme == "ssh":
            return []
        header = settings.authorization(self.url, self._credentials)
        return [header.partition(" ")[2], self.url.password or ""]


async def _read_start(stream: asyncio.StreamReader) -> str:
    """Read a stream to its end, and return its start."""
    kept = b""
    while chunk := await stream.read(_MAX_ERROR_BYTES):
        kept = (kept + chunk)[:_MAX_ERROR_BYTES]
    return kept.decode(errors="replace")
