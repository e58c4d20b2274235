"""Charts that exhaust Helm, and helpers that observe the agent's processes and output."""

import contextlib
import json
import shutil
import threading

import psutil

MIB = 2**20
LOOP = "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}"
GLUTTON = (
    "{{ $all := dict }}{{ range $n := until 100000 }}"
    '{{ $_ := set $all (print $n) (repeat 5000000 "x") }}{{ end }}'
)


def agent_process(fleet, cluster="east"):
    return psutil.Process(fleet.sandbox.processes.pid(f"agent-{cluster}"))


def helm_processes(fleet):
    found = []
    for child in agent_process(fleet).children():
        with contextlib.suppress(psutil.Error):
            found += [child] if child.name() == "helm" and child.status() != "zombie" else []
    return found


@contextlib.contextmanager
def peak_memory(processes):
    """Yield a list whose one item is the peak total memory of `processes()`, in MiB."""
    peak, done = [0], threading.Event()

    def sample():
        while not done.wait(0.01):
            with contextlib.suppress(psutil.Error):
                peak[0] = max(peak[0], sum(p.memory_info().rss for p in processes()) // MIB)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        done.set()
        sampler.join()


@contextlib.contextmanager
def restarting_with_no_cache(fleet, cluster):
    """Stop the agent during the block and empty its cache, as replacing its Pod does."""
    with fleet.stopped(f"agent-{cluster}"):
        shutil.rmtree(fleet.sandbox.layout.private(f"agent-{cluster}") / "cache")
        yield


def all_that_left(release):
    """Everything that the agent said about a release: status, Events and logs, as one text."""
    fleet = release.fleet
    logs = fleet.logs("hub") + fleet.logs("agent-east")
    return json.dumps([release.status, release.events()]) + logs
