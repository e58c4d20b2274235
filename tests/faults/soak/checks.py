"""The soak's checks, which run once the faults have ended. Each yields its violations."""

import base64
import itertools
import json
import re
import time

from tests.faults.lab import TARGETS
from tests.harness import eventually

SETTLE_SECONDS = 120
# In the services' own words. Helm's "unexpected EOF" is what an API server's outage looks like.
_CRASH = re.compile(r'Traceback|"message": "unexpected |failed unexpectedly|never retrieved')
_HUB_KINDS = (
    "HelmRelease",
    "HelmReleaseSet",
    "TargetCluster",
    "Event",
    "ConfigMap",
    "Secret",
    "Lease",
)


def convergence(lab, model):
    """Every cluster has what the hub asks for, and nothing else."""
    deadline = time.monotonic() + SETTLE_SECONDS

    def left():
        return max(deadline - time.monotonic(), 2)

    def waits():
        yield lambda: lab.wait_connected(timeout=left())
        for each in model.live.values():
            yield lambda each=each: each.release.echoes(model.expected(each), left()).ready(left())
        for each in model.deleted:
            yield lambda each=each: each.release.gone(left())
        for release in model.failing:
            yield lambda release=release: release.wait("InstallFailed", timeout=left())
        yield lambda: eventually(lambda: _nothing_else(lab, model), left())

    for wait in waits():
        try:
            wait()
        except AssertionError as error:
            yield f"did not converge: {error}"
    model.deleted.clear()


def _nothing_else(lab, model):
    for cluster in TARGETS:
        client = model.fleet.cluster(cluster)
        wanted = {name for name, each in model.live.items() if each.cluster == cluster}
        deployed = {each["metadata"]["name"] for each in client.list("Deployment")}
        recorded = {s["metadata"]["labels"]["name"] for s in client.list("Secret", "owner=helm")}
        saved = [
            each
            for each in lab.agent_home(cluster).list("Secret", "helmspoke.io/record=assignment")
            if each["metadata"]["annotations"]["helmspoke.io/release"].startswith(
                f"{client.namespace}/"
            )
        ]
        assert deployed == recorded == wanted, (cluster, deployed ^ wanted, recorded ^ wanted)
        assert len(saved) == len(wanted) + 1, f"{cluster} has {len(saved)} saved assignments"
        assert not lab.agent_status(cluster).get("orphaned"), lab.agent_status(cluster)
    return True


def workloads(model, down=()):
    """No workload was deleted or replaced. This must be true at any moment."""
    for name, each in model.live.items():
        if each.cluster not in down:
            found = each.release.target.find("Deployment", name)
            uid = found and found["metadata"]["uid"]
            if each.uid not in (None, uid):
                yield f"the Deployment of {name} was {each.uid}, and is {uid}\n{_history(each)}"
            each.uid = uid


def revisions(model, reported):
    """Each Helm revision has a cause: new values, or an earlier revision that was interrupted."""
    for name, each in model.live.items():
        history = each.release.revisions()
        for earlier, later in itertools.pairwise(history):
            repeated = earlier.get("config") == later.get("config")
            succeeded = earlier["info"]["description"].endswith(" complete")
            if repeated and succeeded and (name, later["version"]) not in reported:
                reported.add((name, later["version"]))
                yield f"revision {later['version']} of {name} has no cause\n{_history(each)}"


def secrecy(lab, model):
    """No planted secret is on the hub, outside the Secret that was put there, or in any log."""
    hub = lab.sandbox.cluster("hub").within("")
    places = {
        log.name: log.read_text(errors="replace") for log in lab.sandbox.layout.logs.iterdir()
    }
    for kind in _HUB_KINDS:
        for each in hub.list(kind):
            if (name := f"{kind} {each['metadata']['name']}") != "Secret token":
                places[name] = json.dumps(each)
    for secret in model.planted:
        for form in (secret, base64.b64encode(secret.encode()).decode()):
            for place, text in places.items():
                if (at := text.find(form)) >= 0:
                    yield f"a planted secret is in {place}: {text[max(at - 200, 0) : at + 100]}"


def crashes(lab, services, reported):
    """No service has ended by itself, or logged an error that it didn't expect."""
    for service in services:
        if lab.sandbox.processes.pid(service) is None:
            yield f"{service} has exited. {lab.sandbox.supervisor.tail(service, 40)}"
            lab.sandbox.start(service)
        for line in lab.sandbox.processes.log(service).read_text().splitlines():
            if _CRASH.search(line) and line not in reported:
                reported.add(line)
                yield f"{service} logged: {line}"


def _history(modelled):
    return "\n".join(
        f"  {r['version']} {r['info']['last_deployed']} {r['info']['status']} "
        f"({r['info']['description']}) {r.get('config')}"
        for r in modelled.release.revisions()
    )
