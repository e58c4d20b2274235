"""Detects a service that leaks. It compares within one process, as a restart hides a leak."""

import time
from collections import defaultdict
from typing import NamedTuple

import psutil


class Usage(NamedTuple):
    """The resources that a process used at one moment."""

    tasks: float
    descriptors: float
    temporary_files: float
    memory_mib: float


SLACK = Usage(tasks=4, descriptors=12, temporary_files=2, memory_mib=12)
"""What comes and goes at rest: pooled connections, polls, and the allocator's reserves."""


class Growth:
    """Samples of each service's usage during the run."""

    def __init__(self, lab, services):
        self._lab = lab
        self._services = services
        self._samples = defaultdict(list)

    def sample(self):
        """Record the lowest of several readings, because work in progress is not a leak."""
        readings = defaultdict(list)
        for _ in range(5):
            for service in self._services:
                readings[service].append(self._read(service))
            time.sleep(0.3)
        least = {name: Usage(*map(min, *usages)) for name, usages in readings.items()}
        for service, usage in least.items():
            self._samples[self._process(service)].append((time.monotonic(), usage))
        return least

    def spans(self):
        """For each service: the minutes between, and its usage once warm and at the end."""
        for service in self._services:
            if not (samples := self._samples[self._process(service)]):
                continue
            (began, first), (ended, last) = samples[min(1, len(samples) - 1)], samples[-1]
            yield service, (ended - began) / 60, first, last

    def leaks(self):
        for service, minutes, first, last in self.spans():
            for what, before, after, slack in zip(Usage._fields, first, last, SLACK, strict=True):
                if after > before + slack:
                    yield f"{service}: {what} grew from {before} to {after} in {minutes:.0f} min"

    def _process(self, service):
        return service, self._lab.sandbox.processes.pid(service)

    def _read(self, service):
        sandbox = self._lab.sandbox
        process = psutil.Process(sandbox.processes.pid(service))
        cache = sandbox.layout.private(service) / "cache"
        scratch = [
            *sandbox.processes.tmp(service).glob("*"),
            *cache.glob("helm/*"),
            *cache.glob("sources/*/scratch/*"),
        ]
        return Usage(
            int(self._lab.metric(service, "helmspoke_tasks")),
            process.num_fds(),
            len(scratch),
            round(process.memory_info().rss / 2**20),
        )
