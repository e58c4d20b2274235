"""Small valid objects, which a test changes by keyword."""

from helmspoke_core.api.kinds import CUSTOM_KINDS, DATA_KINDS

CHART = {"chartRef": {"kind": "OCIRepository", "name": "chart"}}
_SOURCES = {
    "GitRepository": {"url": "https://example.com/a"},
    "HelmRepository": {"url": "https://example.com/a"},
    "OCIRepository": {"url": "oci://example.com/a"},
    "Bucket": {"endpoint": "example.com", "bucketName": "a"},
}


def body(kind, name, meta=None, **fields):
    version = (CUSTOM_KINDS | DATA_KINDS).get(kind, CUSTOM_KINDS["HelmRelease"]).api_version
    metadata = {"name": name} | (meta or {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def release(name="web", meta=None, **spec):
    chart = {} if "chart" in spec else CHART
    return body("HelmRelease", name, meta, spec={"cluster": "east", **chart, **spec})


def release_set(name="fleet", template=None, meta=None, template_meta=None, **spec):
    chart = {} if "chart" in (template or {}) else CHART
    child = {"spec": chart | (template or {})} | (
        {"metadata": template_meta} if template_meta else {}
    )
    return body(
        "HelmReleaseSet", name, meta, spec={"clusterSelector": {}, "template": child, **spec}
    )


def source(kind="OCIRepository", name="chart", meta=None, **spec):
    return body(kind, name, meta, spec=_SOURCES[kind] | spec)


def cluster(name="east", labels=None, **spec):
    spec = {"access": [{"namespace": "*"}]} | spec
    return body("TargetCluster", name, {"labels": labels or {}}, spec=spec)


def chart_in(kind, name="charts", **spec):
    return {"spec": {"chart": "web", "sourceRef": {"kind": kind, "name": name}, **spec}}


def output_of(name, output="conn", kind="HelmRelease", **entry):
    return {"kind": kind, "name": name, "output": output, "targetPath": "db", **entry}


def selector(**labels):
    return {"matchLabels": labels}
