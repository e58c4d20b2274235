"""A test's access to one cluster: plain REST, and the real kubectl and helm."""

import base64
import functools
import re
import subprocess

from helmspoke_sandbox import services
from helmspoke_sandbox.nodes import OUTCOME
from helmspoke_sandbox.rest import Cluster


def run(*argv, env=None, stdin="", check=True, timeout=120):
    """Run a program, and return the `CompletedProcess`, with its output as text."""
    __tracebackhide__ = True
    argv = [str(arg) for arg in argv]
    done = subprocess.run(
        argv, env=env, input=stdin, capture_output=True, text=True, timeout=timeout
    )
    if check and done.returncode != 0:
        raise AssertionError(f"{argv} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


@functools.cache
def _first_client(kubeconfig, content):
    """`content` is part of the cache's key, because a rebuilt cluster keeps its file's name."""
    first = Cluster(kubeconfig)
    first.serves("Namespace")
    return first


class Client(Cluster):
    """One cluster and one namespace, with an administrator's rights."""

    def __init__(self, layout, name, namespace="default"):
        super().__init__(layout.kubeconfig(name), namespace)
        self.env = services.environment(layout) | {"KUBECONFIG": str(self.kubeconfig)}

    def reuse_connections(self):
        """Start from the connections and the discovery of an earlier client, which saves time.

        What this client discovers later stays its own, so a test's CRDs don't reach the next test.
        """
        first = _first_client(self.kubeconfig, self.kubeconfig.read_text())
        self._pool, self._resources = first._pool, dict(first._resources)
        return self

    def run(self, program, *args, env=None, **options):
        """Run kubectl or helm on this cluster and namespace; see `run` for the options."""
        return run(program, "-n", self.namespace, *args, env=self.env | (env or {}), **options)

    def kubectl(self, *args, **options):
        return self.run("kubectl", *args, **options).stdout

    def printed(self, resource):
        """The one row that `kubectl get` prints, as the first word under each heading."""
        header, row = self.kubectl("get", resource).splitlines()
        return {h[0]: row[h.start() :].partition(" ")[0] for h in re.finditer(r"\S+", header)}

    def helm(self, *args, **options):
        return self.run("helm", *args, **options).stdout

    def config_map(self, name, data, **metadata):
        """Create a ConfigMap, or replace the data that an earlier call gave it."""
        return self._apply_data("ConfigMap", name, data, metadata)

    def secret(self, name, data, type="Opaque", **metadata):
        """Like `config_map`. The values are text or bytes, not base64."""
        raw = {k: v.encode() if isinstance(v, str) else v for k, v in data.items()}
        encoded = {k: base64.b64encode(v).decode() for k, v in raw.items()}
        return self._apply_data("Secret", name, encoded, metadata, type=type)

    def data(self, kind, name):
        """The decoded data of a ConfigMap or a Secret."""
        data = self.get(kind, name).get("data", {})
        if kind == "Secret":
            return {key: base64.b64decode(value).decode() for key, value in data.items()}
        return data

    def set_outcome(self, release, outcome):
        """Make the Pods labelled `release=<release>` ready, fail or hang. Returns their number."""
        pods = self.list("Pod", f"release={release}")
        for pod in pods:
            changes = {"metadata": {"annotations": {OUTCOME: outcome}}}
            self.patch("Pod", pod["metadata"]["name"], changes)
        return len(pods)

    def restart_containers(self, release):
        """Count one more restart for each container of the Pods labelled `release=<release>`."""
        for pod in self.list("Pod", f"release={release}"):
            containers = pod["status"]["containerStatuses"]
            restarted = [c | {"restartCount": c["restartCount"] + 1} for c in containers]
            changes = {"status": {"containerStatuses": restarted}}
            self.patch("Pod", pod["metadata"]["name"], changes, "status")

    def _apply_data(self, kind, name, data, metadata, **more):
        metadata = {"name": name, **metadata}
        return self.apply(
            {"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data, **more}
        )
