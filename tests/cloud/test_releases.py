"""Whose identity a release gets, with a real agent and real tokens of ServiceAccounts."""

import base64
import json

from tests.cloud.clouds import ECR, REGISTRIES
from tests.cloud.queries import AGENT, ANNOTATIONS
from tests.harness.tenancy import confined
from tests.plans.support import plan, proposal

SHARE = {"annotations": {"helmspoke.io/share-with": "*"}}


def service_account(fleet, name, **fields):
    metadata = {"name": name, "annotations": ANNOTATIONS}
    fleet.east.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata} | fields)


def test_each_release_reads_as_its_own_account(fleet, stand_ins, oci_repo, cloud_authority):
    def source(owner, name, provider="aws", **spec):
        url = f"oci://{REGISTRIES.get(provider, ECR)}/{oci_repo.name}"
        spec |= {"url": url, "provider": provider, "ref": {"tag": "1.0.0"}, "interval": "1h"}
        owner.source("OCIRepository", name, **spec)
        owner.hub.patch("OCIRepository", name, {"metadata": SHARE})
        return {"chartRef": {"kind": "OCIRepository", "name": name, "namespace": owner.namespace}}

    per_release = "kind: ConfigMap\napiVersion: v1\nmetadata: {name: {{ .Release.Name }} }\n"
    oci_repo.push_chart("1.0.0", {"templates/cm.yaml": per_release})
    clouds, tenant = stand_ins, fleet.new_namespace()
    own, named = f"{tenant.namespace}/tenant", f"{fleet.namespace}/charts"
    clouds.readers = {AGENT, named, "robot"}
    service_account(tenant, "tenant")
    service_account(fleet, "charts", imagePullSecrets=[{"name": "absent"}, {"name": "pull"}])
    auth = base64.b64encode(f"AWS:{clouds.grant('robot')}".encode()).decode()
    fleet.east.secret("pull", {".dockercfg": json.dumps({ECR: {"auth": auth}})})
    fleet.hub.secret("proxy", {"address": clouds.proxy})
    fleet.hub.secret("ca", cloud_authority.trust)
    intercepted = {"proxySecretRef": {"name": "proxy"}, "certSecretRef": {"name": "ca"}}
    shared = source(fleet, "shared")
    env = clouds.env | clouds.workload_identity("aws")

    with confined(tenant), fleet.restarted("agent-east", env=env):
        of_agent = fleet.release("agent", **shared).ready()
        of_tenant = tenant.release("shared", **shared)
        refused = {
            "may not get it": tenant.release(
                "other",
                targetNamespace=fleet.namespace,
                **source(tenant, "other", serviceAccountName="charts"),
            ),
            "does not exist in the target": tenant.release(
                "absent", **source(tenant, "absent", serviceAccountName="absent")
            ),
            "could read the tokens": tenant.release("mitm", **source(fleet, "mitm", **intercepted)),
            f"identity of ServiceAccount {own}": of_tenant,
        }
        for words, release in refused.items():
            release.wait_condition("Ready", "False", words=[words])
        planned = plan(tenant, proposal(tenant.manifest("planned", **shared)))
        assert f"identity of ServiceAccount {own}" in json.dumps(planned.body)
        assert {who for who, _ in clouds.reads} == {AGENT}

        clouds.readers.add(own)
        of_tenant.reconcile()
        others = [
            fleet.release(each, **source(fleet, each, each, serviceAccountName="charts"))
            for each in ("azure", "gcp", "generic")
        ]
        for release in (of_agent, of_tenant, *others):
            release.ready()
        assert {who for who, path in clouds.reads if "/blobs/" in path} == clouds.readers
        logs = fleet.logs("agent-east") + fleet.logs("hub")
        assert not [token for token in clouds.grants if token in logs]
