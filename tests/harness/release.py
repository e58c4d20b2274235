"""A test's handle on one release."""

import base64
import gzip
import json
import secrets
from functools import cached_property

import yaml

from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release import ReleaseSpec
from tests.harness.waiting import TIMEOUT, eventually


class Release:
    """A HelmRelease on the hub, together with its Helm release in the target cluster."""

    def __init__(self, fleet, name, created=None):
        self.fleet = fleet
        self.name = name
        self._created = created

    # On the hub

    def get(self):
        return self.fleet.hub.get("HelmRelease", self.name)

    @property
    def status(self):
        return self.get().get("status", {})

    def condition(self, type="Ready"):
        """A condition, or {} if there is none for the current generation."""
        release = self.get()
        status, generation = release.get("status", {}), release["metadata"]["generation"]
        if status.get("observedGeneration") != generation:
            return {}
        found = next((c for c in status.get("conditions", []) if c["type"] == type), {})
        return found if found.get("observedGeneration", generation) == generation else {}

    def events(self):
        fields = f"involvedObject.kind=HelmRelease,involvedObject.name={self.name}"
        return self.fleet.hub.list("Event", fields=fields)

    def patch(self, **spec):
        """Merge fields into the spec. None removes one."""
        self.fleet.hub.patch("HelmRelease", self.name, {"spec": spec})
        return self

    def annotate(self, **annotations):
        """Set `helmspoke.io/<name>` annotations."""
        named = {f"helmspoke.io/{name}": value for name, value in annotations.items()}
        self.fleet.hub.patch("HelmRelease", self.name, {"metadata": {"annotations": named}})
        return self

    def reconcile(self):
        """Request a reconciliation and wait for it. Use this before asserting "no change"."""
        self.annotate(requestedAt=secrets.token_hex(4))

        def handled():
            """The annotation is read again, as the release's set may have passed on a later one."""
            body = self.get()
            asked = body["metadata"]["annotations"]["helmspoke.io/requestedAt"]
            return body["status"]["lastHandledReconcileAt"] == asked

        return self.until(handled)

    def delete(self):
        self._placement  # noqa: B018 (remember where it ran, while that can still be read)
        self.fleet.hub.delete("HelmRelease", self.name)
        return self

    # Waiting

    def until(self, check, timeout=TIMEOUT, wanted=""):
        """Like `eventually`, but a failure shows the release's status and the logs."""
        __tracebackhide__ = True
        eventually(check, timeout, lambda: f"{wanted}\n{self.explain()}")
        return self

    def ready(self, timeout=TIMEOUT):
        __tracebackhide__ = True
        return self.wait_condition("Ready", timeout=timeout)

    def wait(self, reason, *words, timeout=TIMEOUT):
        """Wait until Ready has this reason, and its message has each of the words."""
        __tracebackhide__ = True
        return self.wait_condition("Ready", None, reason, words, timeout)

    def wait_condition(self, type, status="True", reason=None, words=(), timeout=TIMEOUT):
        """Wait for a condition. None matches any status, or any reason."""
        __tracebackhide__ = True

        def holds(found):
            return (
                found
                and status in (None, found["status"])
                and reason in (None, found["reason"])
                and all(word in found.get("message", "") for word in words)
            )

        wanted = f"wanted: {type}, status {status}, reason {reason}, words {words}"
        return self.until(lambda: holds(self.condition(type)), timeout, wanted)

    def echoes(self, values, timeout=TIMEOUT):
        """Wait until the echo chart has been given exactly these values."""
        __tracebackhide__ = True

        def same():
            echoed = self.echoed()
            assert echoed == values, echoed
            return True

        return self.until(same, timeout, f"wanted: {values}")

    def gone(self, timeout=TIMEOUT):
        __tracebackhide__ = True
        return self.until(lambda: not self.fleet.hub.find("HelmRelease", self.name), timeout)

    def explain(self):
        release = self.fleet.hub.find("HelmRelease", self.name)
        if release is None:
            return f"HelmRelease {self.name} does not exist"
        heading = f"HelmRelease {self.name}, generation {release['metadata']['generation']}"
        tails = self.fleet.tails("hub", f"agent-{release['spec']['cluster']}")
        return f"{heading}\n{yaml.safe_dump(release.get('status'))}{tails}"

    # In the target

    @property
    def target(self):
        """A client for the release's cluster and target namespace."""
        cluster, key = self._placement
        return self.fleet.cluster(cluster).within(key.namespace)

    @property
    def helm_name(self):
        return self._placement[1].name

    def echoed(self):
        return json.loads(self.target.data("ConfigMap", self.helm_name)["values"])

    def revisions(self, kind="Secret"):
        """Helm's records, oldest first, from Secrets or ConfigMaps. For SQL, ask `target.helm`."""
        stored = self.target.list(kind, f"owner=helm,name={self.helm_name}")
        packed = (each["data"]["release"] for each in stored)
        if kind == "Secret":
            packed = map(base64.b64decode, packed)
        records = (json.loads(gzip.decompress(base64.b64decode(each))) for each in packed)
        return sorted(records, key=lambda record: record["version"])

    def assignments(self, cluster="east"):
        """The metadata of the Secrets in which that cluster's agents have saved this release."""
        everywhere = self.fleet.cluster(cluster).within("")
        saved = (s["metadata"] for s in everywhere.list("Secret", "helmspoke.io/record=assignment"))
        key = f"{self.fleet.namespace}/{self.name}"
        return [meta for meta in saved if meta["annotations"]["helmspoke.io/release"] == key]

    def statuses(self, kind="Secret"):
        """The status of each Helm revision, such as ["superseded", "deployed"]."""
        return [record["info"]["status"] for record in self.revisions(kind)]

    def values(self, kind="Secret"):
        """The values that Helm was given for the newest Helm revision."""
        return self.revisions(kind)[-1].get("config") or {}

    @cached_property
    def _placement(self):
        spec = ReleaseSpec.model_validate((self._created or self.get())["spec"])
        return spec.cluster, spec.helm_key(Key(self.fleet.namespace, self.name))
