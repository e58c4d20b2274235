"""Runs Helm processes: sets their environment, and limits how many run at once."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from prometheus_client import Histogram

from helmspoke_agent.helm import postrender
from helmspoke_agent.helm.cgroup import Cgroup
from helmspoke_agent.helm.errors import is_out_of_memory
from helmspoke_agent.helm.kubeconfig import HelmKubeconfig
from helmspoke_agent.helm.limits import HelmLimits
from helmspoke_agent.helm.memory_gate import MemoryGate, Ticket
from helmspoke_agent.helm.progress import CommandProgress, Stage
from helmspoke_agent.helm.shares import SlotPool
from helmspoke_agent.helm.supported import check_version
from helmspoke_agent.helm.watchdog import OverLimit, Watchdog
from helmspoke_core import process
from helmspoke_core.accounts import Account, AgentAccount, ServiceAccount
from helmspoke_helm.storage.drivers import SQL_CONNECTION

TUNING = {"GOMAXPROCS": "1", "GOGC": "400", "LC_MESSAGES": "fr_FR.UTF-8"}
"""Settings that make Helm use less CPU.

A Helm process is short-lived, so more threads and garbage collections cost more than they save.

Helm links part of kubectl, which compresses and parses its help texts for the user's language at
every start. The French catalogue is nearly empty. Helm translates none of its own messages.
"""

NO_STORAGE = {"HELM_DRIVER": "secret"}
"""The environment for a command that needs no history.

With the sql driver, every command would otherwise connect to the database.
"""

DISCOVERY_CACHE = "discovery"
"""The folder in Helm's home for what it caches of the API server."""

_RENDERING_COMMANDS = ("install", "upgrade", "template")
_LOWEST_PRIORITY = ("nice", "-n", "19")
"""Set before Helm starts. Later, it would not reach the threads that Go has already made."""
_BUILDS_AT_ONCE = 2
_LIMITS = HelmLimits()
_UNLIMITED = Cgroup()
_UNREPORTED_SECONDS = 1
"""A wait for memory that is shorter than this is not worth a report."""
_DURATION = Histogram(
    "helmspoke_agent_helm_duration_seconds",
    "How long Helm commands took, with their waits.",
    ("command", "result"),
    buckets=(0.5, 1, 2.5, 5, 15, 30, 60, 120, 300, 900),
)


@dataclass(frozen=True, slots=True)
class Command:
    """One Helm command to run."""

    arguments: Sequence[str]
    account: Account
    """The account that Helm impersonates. The command counts against its share of the slots."""
    timeout: float
    """The release's timeout, in seconds."""
    stdin: bytes = field(default=b"", repr=False)
    env: Mapping[str, str] = field(default_factory=dict)
    wants_output: bool = False
    for_plan: bool = False
    """It takes no slot of a deployment, and gets only spare CPU time and memory."""
    on_delay: Callable[[str], None] = field(default=lambda _: None, repr=False)
    """Takes the reason why the command can't start, and then "" when it can."""


class Helm:
    """Runs the `helm` program for all of an agent's releases.

    There are two pools of slots: `busy` for commands that use the CPU, and `waiting` for commands
    that wait for objects. So releases that wait for a long time do not block other releases.
    A command also needs room in `cgroup`.
    """

    def __init__(
        self,
        home: Path,
        kubeconfig: Path | None,
        driver: str,
        *,
        busy: int,
        waiting: int,
        limits: HelmLimits = _LIMITS,
        cgroup: Cgroup = _UNLIMITED,
    ) -> None:
        self.home = home
        self.draining = False
        """Set at shutdown. After that, a command that has not started is cancelled."""
        self.running = 0
        self.building = SlotPool(_BUILDS_AT_ONCE)
        """The slots for building folders of manifests, which may run kustomize."""
        self._busy = SlotPool(busy)
        self._waiting = SlotPool(waiting)
        self._planning = asyncio.Semaphore(busy)
        self._watchdog = Watchdog(limits, cgroup)
        self._memory = MemoryGate(cgroup, limits.usual_memory)
        self._max_output = limits.max_record_size
        self._kubeconfig = HelmKubeconfig(kubeconfig, home)
        self._env = {
            **{f"HELM_{use}_HOME": str(home / use.lower()) for use in ("CACHE", "CONFIG", "DATA")},
            "HELM_PLUGINS": str(postrender.install_plugin(home / "plugins")),
            "HELM_DRIVER": driver,
            SQL_CONNECTION: os.environ.get(SQL_CONNECTION, ""),
            "HOME": os.environ.get("HOME", str(home)),
            "KUBECACHEDIR": str(home / DISCOVERY_CACHE),
            # Otherwise, with the `GOGC` of `TUNING`, Helm would keep garbage until it is killed for
            # using too much memory.
            "GOMEMLIMIT": str(limits.usual_memory),
            **TUNING,
        }
        if self._kubeconfig.runs_plugin:
            del self._env["LC_MESSAGES"]  # The plugin would inherit it, and may translate.

    def keep_discovery_in(self, memory: Path) -> None:
        """Move Helm's lists of the cluster's kinds below `memory`, before the first command.

        Every install and upgrade replaces one small file for each API, which is slow on a disk. The
        rest of that cache stays on disk, because an OpenAPI schema can take many megabytes.
        """
        (lists := memory / "discovery").mkdir()
        (cache := self.home / DISCOVERY_CACHE).mkdir()
        (cache / "discovery").symlink_to(lists)

    async def version(self) -> str:
        """The version of Helm. Raises `UserError` unless it is a Helm 4 that works."""
        argv = ["version", "--template={{.Version}}"]
        done = await self.run(Command(argv, AgentAccount(), 0, env=NO_STORAGE, wants_output=True))
        version = done.stdout.decode().strip()
        check_version("" if done.code else version)
        return version

    async def create_sql_tables(self) -> None:
        """Make Helm create its SQL tables, which any command does on first use.

        A failure is ignored here. The query that needs the tables then fails and reports the cause.
        """
        command = Command(["list", "--max=1"], AgentAccount(), 0, env={"HELM_DRIVER": "sql"})
        await self._execute(command, CommandProgress())

    async def run(
        self, command: Command, progress: CommandProgress | None = None
    ) -> process.Finished:
        """Run a command. Raises `OverLimit` if Helm had to be stopped.

        The command starts in a busy slot. It moves to a waiting slot when Helm begins to wait, or
        when rendering turns out to be slow.
        """
        if command.for_plan:
            return await self._run_for_plan(command)
        progress = progress or CommandProgress()
        slot = await self._busy.take(command.account)
        with self._memory.ticket(command.account, progress) as ticket:
            if not ticket.admitted.is_set():
                await slot.aclose()  # Another account's command may fit, and needs a slot to ask.
                await self._until_admitted(command, ticket)
                slot = await self._busy.take(command.account)
            return await self._run_in_slot(command, progress, slot)

    async def _run_for_plan(self, command: Command) -> process.Finished:
        progress = CommandProgress(for_plan=True)
        async with self._planning:
            run = partial(self._execute, command, progress)
            return await self._memory.on_spare_memory(command.account, progress, run)

    async def _until_admitted(self, command: Command, ticket: Ticket) -> None:
        try:
            await asyncio.wait_for(ticket.admitted.wait(), _UNREPORTED_SECONDS)
        except TimeoutError:
            command.on_delay(self._memory.shortage)
            await ticket.admitted.wait()
            command.on_delay("")

    async def _run_in_slot(
        self, command: Command, progress: CommandProgress, slot: contextlib.AsyncExitStack
    ) -> process.Finished:
        async def move_to_waiting_slot() -> None:
            nonlocal slot
            await progress.long_running.wait()
            busy, slot = slot, await self._waiting.take(command.account)
            await busy.aclose()

        moving = asyncio.create_task(move_to_waiting_slot())
        self.running += 1
        began, result = time.monotonic(), "cancelled"
        try:
            if self.draining:
                raise asyncio.CancelledError
            done = await self._execute(command, progress)
            result = "failed" if done.code else "succeeded"
            return done
        finally:
            _DURATION.labels(command.arguments[0], result).observe(time.monotonic() - began)
            self.running -= 1
            moving.cancel()
            await slot.aclose()

    async def _execute(self, command: Command, progress: CommandProgress) -> process.Finished:
        arguments, account = command.arguments, command.account
        impersonation = (
            [f"--kube-as-user={account.user}"] if isinstance(account, ServiceAccount) else []
        )
        kustomizes = any(argument.startswith("--post-renderer") for argument in arguments)
        progress.enter(Stage.RENDERING if arguments[0] in _RENDERING_COMMANDS else Stage.APPLYING)
        with self._watchdog.watching(progress, command.timeout, has_children=kustomizes) as watch:
            done = await process.run(
                [
                    *(_LOWEST_PRIORITY if command.for_plan else ()),
                    "helm",
                    *impersonation,
                    *arguments,
                ],
                timeout=None,
                env={**self._kubeconfig.environment(account), **self._env, **command.env},
                cwd=self.home,
                stdin=command.stdin,
                stderr_filter=progress.read_line,
                own_group=False,  # Helm must not outlive an agent whose process group is killed.
                grace=10,  # Helm needs a moment to mark its revision as failed.
                most_stdout=self._max_output + 1 if command.wants_output else 0,
                started=watch,
            )
        if is_out_of_memory(done):
            raise self._watchdog.out_of_memory
        if len(done.stdout) > self._max_output:
            raise OverLimit(
                f"The rendered chart is over --max-record-size={self._max_output}: make it "
                "smaller, or raise that flag on the agent"
            )
        return done
