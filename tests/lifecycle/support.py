"""Charts and short-cuts that the lifecycle tests share."""

import contextlib
import json
import subprocess
from datetime import UTC, datetime

import psutil

from helmspoke_core.api.base import timestamp
from tests.harness import ECHO, chart_files, eventually, hook

HOOKED = chart_files(
    ECHO
    | {"hook.yaml": "{{- if .Values.hook }}\n" + hook("post-install,post-upgrade") + "{{ end }}"}
)
"""The echo chart. With `hook: fail` an action fails, at once, after its objects are applied."""

CLAIM = """\
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
"""

HELM_WAITS = {"waitStrategy": {"name": "legacy"}}
"""Part of a spec with which a Helm process, and not the agent, waits for the objects."""

REMEDIATE_AT_ONCE = {"remediation": {"retries": 0, "remediateLastFailure": True}}


def with_hooks(**events):
    """The echo chart with a hook Pod of each name, whose outcome is the value of that name."""
    return chart_files(ECHO | {f"{name}.yaml": hook(when, name) for name, when in events.items()})


def write_chart(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content)
    return folder


def uid(client, kind, name):
    return client.get(kind, name)["metadata"]["uid"]


def numbers(release, kind="Secret"):
    return [record["version"] for record in release.revisions(kind)]


def helm_history(release, env):
    """Each revision's status, as Helm itself reads it on the driver that `env` names."""
    done = release.target.run("helm", "history", release.helm_name, "-ojson", env=env, check=False)
    assert done.returncode == 0 or "not found" in done.stderr, done.stderr
    return [revision["status"] for revision in json.loads(done.stdout or "[]")]


def is_stuck(release, on="Deployment"):
    return release.wait("Progressing", f"waiting for {on}")


def releases_with_helm(fleet):
    """The names of this test's releases for which east's agent has a Helm process."""
    found = set()
    for child in psutil.Process(fleet.sandbox.processes.pid("agent-east")).children():
        with contextlib.suppress(psutil.Error):
            if f"--namespace={fleet.namespace}" in (argv := child.cmdline()):
                found.add(argv[2])
    return found


def let_pods_succeed(release):
    eventually(lambda: release.target.set_outcome(release.helm_name, "ready"))
    return release


def set_finalizers(client, kind, name, *finalizers):
    client.patch(kind, name, {"metadata": {"finalizers": list(finalizers)}})


def until_older(body):
    """Wait until the time is later than the creation of `body`, which is in whole seconds."""
    eventually(lambda: timestamp(datetime.now(UTC)) > body["metadata"]["creationTimestamp"])


@contextlib.contextmanager
def helm_running(client, *args):
    """Run a Helm command during the block, as a person would by hand."""
    argv = ["helm", "-n", client.namespace, *map(str, args)]
    with subprocess.Popen(argv, env=client.env, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def crd(group, kind, **served):
    """A CRD with a version for each keyword, of which the last is stored."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    plural = f"{kind.lower()}s"
    versions = [
        {"name": name, "served": on, "storage": name == list(served)[-1], "schema": schema}
        for name, on in served.items()
    ]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": versions,
        },
    }
