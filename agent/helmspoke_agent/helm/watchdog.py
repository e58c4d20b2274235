"""Kills a Helm process that exceeds its time or memory limit. Helm itself limits only waits."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

import psutil

from helmspoke_agent.helm.cgroup import Cgroup
from helmspoke_agent.helm.limits import HelmLimits
from helmspoke_agent.helm.memory_gate import kept_free
from helmspoke_agent.helm.progress import CommandProgress, Stage
from helmspoke_agent.sources.limits import MIB
from helmspoke_core.faults import UserError

_SHORTEST_RENDER_SECONDS = 10
"""The least time that rendering is given.

A release's `timeout` is chosen for its waits, and may be too short to render on a busy node.
"""
_SLOW_CPU_SECONDS = 5
_RESERVED_BUT_UNUSED = 192 * MIB
"""Added to the kernel's limit, which also counts memory that Go has mapped but not used."""


class OverLimit(UserError):
    """Helm was stopped because it exceeded a limit. The message quotes nothing from the chart."""


class Watchdog:
    """Enforces the time and memory limits on all of an agent's Helm processes.

    Each process may always use a third of the memory limit. Memory above that comes from one shared
    budget. So four charts that allocate without end use little more memory than one such chart.
    """

    def __init__(self, limits: HelmLimits, cgroup: Cgroup) -> None:
        self._cgroup = cgroup
        self._limits = limits
        self._sizes: dict[CommandProgress, int] = {}

    @property
    def out_of_memory(self) -> OverLimit:
        return OverLimit(
            "Helm was stopped for taking too much memory "
            f"(--max-helm-memory={self._limits.max_helm_memory}): look for a template that "
            "allocates without end, or raise that flag and the agent's memory limit"
        )

    @contextlib.contextmanager
    def watching(
        self, progress: CommandProgress, timeout: float, *, has_children: bool
    ) -> Iterator[Callable[[int], None]]:
        """Watch one Helm process during the block. Raises `OverLimit` if it had to be killed.

        The caller must pass the process's id to the function that this yields.
        """
        caller, watches = asyncio.current_task(), list[asyncio.Task[OverLimit | None]]()

        async def watch(helm: psutil.Process) -> OverLimit | None:
            with contextlib.suppress(psutil.Error):
                while True:
                    await asyncio.sleep(0.5 if progress.stage is Stage.WAITING else 0.05)
                    rendering = progress.stage is Stage.RENDERING
                    children = helm.children(recursive=True) if has_children and rendering else []
                    self._measure(progress, [helm, *children])
                    excess = self._fills_cgroup(progress) or self._too_large(progress)
                    excess = excess or self._too_slow(progress, timeout)
                    # Helm does not stop for a SIGTERM while it renders, so a cancelled command is
                    # killed.
                    if excess or (rendering and caller and caller.cancelling()):
                        _kill([helm, *children])
                        return excess
            return None

        def start(pid: int) -> None:
            with contextlib.suppress(psutil.Error):
                helm = psutil.Process(pid)
                watches.append(asyncio.create_task(watch(helm)))
                # Set a kernel limit too, because one large allocation can happen between two
                # measurements.
                limit = self._limits.max_helm_memory + _RESERVED_BUT_UNUSED
                helm.rlimit(psutil.RLIMIT_DATA, (limit, limit))

        try:
            yield start
            if watches and watches[0].done() and (excess := watches[0].result()):
                raise excess
        finally:
            self._sizes.pop(progress, None)
            for task in watches:
                task.cancel()

    def _measure(self, progress: CommandProgress, processes: list[psutil.Process]) -> None:
        memory, mapped, cpu = 0, 0, 0.0
        for process in processes:
            with contextlib.suppress(psutil.Error):
                used = process.memory_info()
                memory, mapped = memory + used.rss, mapped + used.shared
                cpu += sum(process.cpu_times()[:2])
        self._sizes[progress], progress.memory = memory, memory - mapped
        progress.cpu_seconds = cpu
        if progress.stage is Stage.RENDERING and cpu > _SLOW_CPU_SECONDS:
            progress.long_running.set()

    def _too_large(self, progress: CommandProgress) -> OverLimit | None:
        own = self._limits.usual_memory
        beyond = sum(max(size - own, 0) for size in self._sizes.values())
        large = [each for each, size in self._sizes.items() if size > own]
        # A plan is stopped before any deployment is, and otherwise the largest process.
        first = max(large, key=lambda each: (each.for_plan, self._sizes[each]), default=None)
        if beyond <= 2 * own or progress is not first:
            return None
        del self._sizes[progress]  # Otherwise the next largest process would be killed too.
        return self.out_of_memory

    def _fills_cgroup(self, progress: CommandProgress) -> OverLimit | None:
        """Stop a render that has outgrown the room it was given, before the kernel kills all."""
        if progress.stage is not Stage.RENDERING or progress.memory <= self._limits.usual_memory:
            return None
        if (memory := self._cgroup.memory()) is None or memory.free >= kept_free(memory):
            return None
        if not progress.for_plan and any(each.for_plan for each in self._sizes):
            return None  # The memory gate is about to stop those.
        return OverLimit(
            f"Helm was stopped, as the agent's memory limit of {memory.limit // MIB} MiB was "
            "nearly reached: look for a template that allocates without end, or raise that limit"
        )

    def _too_slow(self, progress: CommandProgress, timeout: float) -> OverLimit | None:
        if progress.stage is Stage.RENDERING:
            limit = self._limits.max_render_time.total_seconds()
            allowed = min(max(timeout, _SHORTEST_RENDER_SECONDS), limit)
            setting = "the agent's --max-render-time" if allowed == limit else "timeout"
            problem = "render the chart"
            remedy = f"look for a template that loops without end, or raise {setting}"
        else:
            allowed = self._limits.max_apply_time.total_seconds()
            allowed += timeout if progress.stage is Stage.WAITING else 0
            problem = "apply the release's objects"
            remedy = "check the API server and its webhooks, or raise the agent's --max-apply-time"
        # A plan gets only spare CPU time, so the clock says nothing about its chart.
        if (progress.cpu_seconds if progress.for_plan else progress.seconds) <= allowed:
            return None
        return OverLimit(f"Helm was stopped, as it did not {problem} in {allowed:g} s: {remedy}")


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()
