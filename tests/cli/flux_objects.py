"""Flux's objects, as test input."""

from pathlib import Path

from helmspoke_cli.migrate.plan import Severity

SHOP = Path(__file__).parent / "samples" / "shop.yaml"
GIT, OCI = "GitRepository", "OCIRepository"
HEALTH_CHECK = {
    "apiVersion": "x.example/v1",
    "kind": "X",
    "current": "status.up",
    "failed": "false",
}

_ADDRESSES = {
    "HelmRepository": {"url": "https://charts.example"},
    GIT: {"url": "https://git.example/charts"},
    OCI: {"url": "oci://registry.example/web"},
    "Bucket": {"endpoint": "s3.example", "bucketName": "charts"},
}


def source(kind="HelmRepository", name="charts", namespace="apps", **spec):
    return {
        "apiVersion": "source.toolkit.fluxcd.io/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": _ADDRESSES.get(kind, {}) | spec,
    }


def chart(kind="HelmRepository", **spec):
    return {"spec": {"chart": "web", "sourceRef": {"kind": kind, "name": "charts"}, **spec}}


def release(name="web", namespace="apps", **spec):
    return {
        "apiVersion": "helm.toolkit.fluxcd.io/v2",
        "kind": "HelmRelease",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"interval": "5m", "chart": chart(), **spec},
    }


def _in_release(field, severity, **spec):
    return [release(**spec), source()], f"spec.{field}", severity


def _in_source(kind, severity, **spec):
    ref = {"chart": None, "chartRef": {"kind": OCI, "name": "charts"}}
    user = release(**ref) if kind == OCI else release(chart=chart(kind))
    return [user, source(kind, **spec)], f"spec.{next(iter(spec))}", severity


_DIFFERS, _SUSPENDED, _LEFT_OUT = Severity.DIFFERS, Severity.SUSPENDED, Severity.LEFT_OUT
_KEYLESS = {"provider": "cosign", "matchOIDCIdentity": [{"issuer": "a", "subject": "b"}]}
_ROLLED_BACK = {"type": "Ready", "status": "False", "reason": "RollbackSucceeded"}

UNHONOURED = [
    _in_release("kubeConfig", _LEFT_OUT, kubeConfig={"secretRef": {"name": "unknown"}}),
    _in_release("chartRef", _LEFT_OUT, chart=None, chartRef={"kind": "ExternalArtifact"}),
    _in_release("storageNamespace", _DIFFERS, storageNamespace="ops"),
    _in_release("postRenderStrategy", _DIFFERS, postRenderStrategy="nohooks"),
    _in_release("healthCheckExprs", _DIFFERS, healthCheckExprs=[HEALTH_CHECK]),
    _in_release("dependsOn[0].readyExpr", _DIFFERS, dependsOn=[{"name": "a", "readyExpr": "b"}]),
    _in_release("install.skipCRDs", _DIFFERS, install={"skipCRDs": True}),
    _in_release("rollback.recreate", _DIFFERS, rollback={"recreate": True}),
    _in_release("upgrade.preserveValues", _SUSPENDED, upgrade={"preserveValues": True}),
    _in_release(
        "upgrade.chartNameChangeStrategy",
        _DIFFERS,
        upgrade={"chartNameChangeStrategy": "Reinstall"},
    ),
    _in_release("chart.metadata", _DIFFERS, chart=chart() | {"metadata": {"labels": {"a": "b"}}}),
    _in_release("chart.spec.verify", _SUSPENDED, chart=chart(verify=_KEYLESS)),
    _in_release(
        "serviceAccountName",
        _DIFFERS,
        serviceAccountName="deployer",
        valuesFrom=[{"kind": "Secret", "name": "site"}],
    ),
    _in_release("fromTheFuture", _SUSPENDED, fromTheFuture=True),
    _in_release("suspend", _SUSPENDED, suspend=True),
    ([release(values={"host": "${DOMAIN}"}), source()], "spec", _SUSPENDED),
    ([release(values={"zone": "${REGION:0:2}"}), source()], "spec", _SUSPENDED),
    ([release(values={"host": "${DOMAIN/./-}"}) | {"status": {}}, source()], "spec", _SUSPENDED),
    (
        [release(values={"key": "ENC[AES256_GCM]"}) | {"sops": {"mac": "a"}}, source()],
        "sops",
        _LEFT_OUT,
    ),
    ([release() | {"status": {"conditions": [_ROLLED_BACK]}}, source()], "status", _SUSPENDED),
    ([release(timeout="1w"), source()], "spec", _LEFT_OUT),
    ([release(chart=chart(GIT)), source(GIT)], "spec.chart.spec.reconcileStrategy", _DIFFERS),
    _in_source("HelmRepository", _DIFFERS, provider="aws", type="oci", url="oci://ecr.example/x"),
    _in_source("HelmRepository", _DIFFERS, accessFrom={"namespaceSelectors": []}),
    _in_source(GIT, _SUSPENDED, include=[{"repository": {"name": "other"}}]),
    _in_source(GIT, _SUSPENDED, suspend=True),
    _in_source(GIT, _DIFFERS, ignore="/*"),
    _in_source(OCI, _DIFFERS, serviceAccountName="puller"),
    _in_source(OCI, _SUSPENDED, verify={"provider": "notation", "secretRef": {"name": "policy"}}),
    _in_source("Bucket", _SUSPENDED, sts={"provider": "aws"}),
]
"""Objects, the field of theirs that can't be honoured, and how much that weighs."""
