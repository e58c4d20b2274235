"""What `helmspoke check` finds across objects, and what it must leave alone."""

import pytest

from tests.check.admission_cases import approval
from tests.check.objects import (
    body,
    chart_in,
    cluster,
    output_of,
    release,
    release_set,
    selector,
    source,
)

CONN = {"kind": "ConfigMap", "name": "conn", "keys": ["host", "port"]}
DB, DBS = release("db", produces=[CONN]), release_set("db", {"produces": [CONN]})
EAST = cluster("east", {"env": "prod", "ring": "0"}, vars={"region": "us"})
WEST = cluster("west", {"env": "prod"})
SITE = body("ConfigMap", "site", data={"values.yaml": "a: 1"})
OTHER, SHARED = {"namespace": "other"}, {"annotations": {"helmspoke.io/share-with": "a, default"}}
GIT, FLUX = "GitRepository", "source.toolkit.fluxcd.io/v1"


def after(name, **entry):
    return {"dependsOn": [{"name": name, **entry}]}


def on_hub(name, kind="ConfigMap", **entry):
    return {"valuesFrom": [{"kind": kind, "name": name, "location": "Hub", **entry}]}


def reading(name, output="conn", **entry):
    return {"valuesFrom": [output_of(name, output, **{"valuesKey": "host"} | entry)]}


def fan_in(name, output="conn", **entry):
    return {"valuesFrom": [output_of(name, output, "HelmReleaseSet", **entry)]}


def values(text):
    return {"values": {"a": text}}


def versioned(*versions):
    overrides = [{"clusterSelector": {}, "chart": {"version": each}} for each in versions]
    charts = source("HelmRepository", "charts")
    return charts, release_set(template={"chart": chart_in("HelmRepository")}, overrides=overrides)


def waves(*selectors):
    return {"waves": [{"name": f"w{n}", "clusterSelector": s} for n, s in enumerate(selectors)]}


GOOD = {
    "an output": [DB, release(**reading("db"))],
    "an output with any keys": [
        release("db", produces=[{"kind": "ConfigMap", "name": "conn"}]),
        release(**reading("db", valuesKey="any")),
    ],
    "a copy by name": [DB, release(**on_hub("conn"))],
    "a child's copy by name": [DBS, release(**on_hub("conn-east"))],
    "a child, with no clusters": [DBS, release(**reading("db-east"))],
    "a child, with clusters": [DBS, EAST, release(**reading("db-east"))],
    "the same cluster's child": [DBS, release_set("web", reading("db-${cluster.name}"))],
    "the same, with clusters": [DBS, EAST, WEST, release_set("web", reading("db-${cluster.name}"))],
    "a release for each cluster": [
        release("db-east"),
        release_set("a", after("db-${cluster.name}")),
    ],
    "a child of its own set": [release_set("db", after("db-${cluster.vars.primary}"))],
    "a source for each cluster": [
        source(GIT, "config-eu"),
        release_set(template={"valuesRef": [{"kind": GIT, "name": "config-${cluster.vars.a}"}]}),
    ],
    "a mesh": [release_set("db", {"produces": [CONN], **fan_in("db")}), EAST, WEST],
    "an optional map in a ring": [
        release_set("db", {"produces": [CONN], **after("web")}),
        release(**fan_in("db", optional=True)),
    ],
    "a hub ConfigMap": [SITE, release(**on_hub("site"))],
    "inputs in the target": [release(valuesFrom=[{"kind": "ConfigMap", "name": "site"}])],
    "a Secret that is elsewhere": [release(**on_hub("login", "Secret"))],
    "optional inputs": [
        release(
            valuesRef=[{"kind": GIT, "name": "a", "optional": True}], **on_hub("a", optional=True)
        )
    ],
    "a shared source": [
        source(GIT, "a", OTHER | SHARED),
        release(valuesRef=[{"kind": GIT, "name": "a"} | OTHER]),
    ],
    "waiting needs no sharing": [
        release("db", OTHER, targetNamespace="db"),
        source(meta=OTHER),
        release(**after("db", **OTHER)),
    ],
    "variables in any field": [
        release_set(
            template={
                "chart": chart_in("HelmRepository", version="${cluster.vars.version}"),
                "timeout": "${cluster.vars.timeout}",
                "valuesYAML": "a: {b: ${cluster.name}} # ${cluster.nonsense}",
                **values("$${cluster.nonsense} ${HOME}"),
            }
        ),
        source("HelmRepository", "charts"),
    ],
    "nulls": [
        release(
            dependsOn=None,
            chart=None,
            chartRef={"kind": "OCIRepository", "name": "chart", "namespace": None},
        ),
        release_set(rollout=None),
    ],
    "an approval": [approval()],
    "types, with no clusters": [release_set(template=values("${cluster.vars.on|bool}"))],
    "types": [EAST, release_set(template=values("${cluster.labels.ring|int}"))],
    "chart versions": [EAST, *versioned("6.x", "${cluster.labels.ring}.x")],
    "waves and overrides": [
        *(EAST, WEST),
        release_set(
            rollout=waves(selector(ring="0"), {}),
            overrides=[{"clusterSelector": selector(ring="0"), **values("${cluster.vars.region}")}],
        ),
    ],
}

ERRORS = {
    "kind: Helmspoke has no such kind. Did you mean HelmRelease?": [
        release("db") | {"kind": "HelmRelase"},
        release(**after("db")),
    ],
    "apiVersion: is wrong for the kind HelmRelease. Write helmspoke.io/v1": [
        release() | {"apiVersion": "helmspok.io/v1"}
    ],
    "Write sources.helmspoke.io/v1": [source(GIT) | {"apiVersion": "helmspoke.io/v1"}],
    "is Flux's, which has no field cluster": [
        release() | {"apiVersion": "helm.toolkit.fluxcd.io/v2"}
    ],
    "spec.timeot: there is no such field": [release("db", timeot="1m"), release(**reading("db"))],
    "metadata.name: is also that of the object at": [
        release(),
        release(meta={"namespace": "default"}),
    ],
    "sourceRef.name: GitRepository default/platfrom is not in the files. Did you mean platform?": [
        source(GIT, "platform"),
        release(chart=chart_in(GIT, "platfrom")),
    ],
    "did you mean `kind: OCIRepository`?": [release(chart=chart_in("HelmRepository", "chart"))],
    "Namespace other has one": [source(GIT, "charts", OTHER), release(chart=chart_in(GIT))],
    "HelmRelease default/db is not in the files. Add it, or pass --partial": [
        release(**after("db"))
    ],
    "did you mean `kind: HelmReleaseSet`?": [DBS, release(**after("db"))],
    "default/dbs-${cluster.name} is not in the files. Did you mean db-${cluster.name}?": [
        DBS,
        release_set("web", after("dbs-${cluster.name}")),
    ],
    "db-eats is not in the files. Did you mean db-east?": [DBS, EAST, release(**after("db-eats"))],
    "for cluster west: HelmRelease default/db-west will not exist, as HelmReleaseSet default/db": [
        *(EAST, WEST, release_set("db", clusterSelector=selector(ring="0"))),
        release_set("web", after("db-${cluster.name}")),
    ],
    "valuesFrom[0].name: HelmRelease default/db is not": [release(**reading("db", optional=True))],
    "has no output con (it has: conn). Did you mean conn?": [DB, release(**reading("db", "con"))],
    "has no output address (it has: conn). Did you mean conn?": [
        release("db", produces=[CONN | {"as": "address"}]),
        release(**reading("db", "address")),
    ],
    "HelmReleaseSet default/db has no output peer": [DBS, release(**fan_in("db", "peer"))],
    "HelmRelease default/db-east has no output a": [DBS, release(**reading("db-east", "a"))],
    "has no key hots (it has: host, port). Did you mean host?": [
        DB,
        release(**reading("db", valuesKey="hots")),
    ],
    "has no key host (it has: ip)": [
        release(
            "db",
            produces=[
                {"apiVersion": "v1", "kind": "Service", "name": "conn", "fields": {"ip": "spec"}}
            ],
        ),
        release(**reading("db")),
    ],
    "ConfigMap default/sight is not in the files": [SITE, release(**on_hub("sight"))],
    "Did you mean values.yaml?": [SITE, release(**on_hub("site", valuesKey="values.yml"))],
    "is not base64. Encode it, or put it under stringData": [
        body("Secret", "a", data={"password": "hunter2!"}),
        release(),
    ],
    "Secret default/a has no key values.yaml. Add the key": [
        body("Secret", "a", stringData={"values.yml": "hunter2"}),
        release(**on_hub("a", "Secret")),
    ],
    "GitRepository other/a is not shared with namespace default": [
        source(GIT, "a", OTHER),
        release(valuesRef=[{"kind": GIT, "name": "a"} | OTHER]),
    ],
    "Secret other/a is not shared": [
        body("Secret", "a", OTHER | {"annotations": 5}, stringData={"values.yaml": ""}),
        release(**on_hub("a", "Secret", **OTHER)),
    ],
    "HelmRelease other/db-east is not shared": [
        *(source(meta=OTHER), release_set("db", {"produces": [CONN]}, OTHER | SHARED)),
        release(**reading("db-east", **OTHER)),
    ],
    "dependsOn[0].namespace: HelmRelease other/db is not shared": [
        *(source(meta=OTHER), release("db", OTHER)),
        release(**after("db", readyExpr="true", **OTHER)),
    ],
    "is never Healthy": [
        release("db", health={"disabled": True}),
        release(**after("db", healthy=True)),
    ],
    "TargetCluster eats is not in the files. Did you mean east?": [EAST, release(cluster="eats")],
    "spec.cluster: namespace default may not deploy there": [cluster(access=[OTHER]), release()],
    "for cluster east: namespace default may not deploy": [cluster(access=[]), release_set()],
    "makes this namespace act as a/b": [
        cluster(access=[{"namespace": "default", "serviceAccount": "a/b"}]),
        release(serviceAccountName="admin"),
    ],
    "also copies an output to ConfigMap default/conn": [DB, release(produces=[CONN])],
    "for cluster west: HelmRelease default/db-east also copies": [
        *(EAST, WEST),
        release_set("db", {"produces": [CONN | {"as": "one"}]}),
    ],
    "also installs the Helm release default/db on cluster east": [DB, release(releaseName="db")],
    "HelmRelease default/db-east is in the files. Rename": [DBS, EAST, release("db-east")],
    "cycle, default/web -> default/web.": [release(**after("web"))],
    "cycle, default/a -> default/b -> default/db -> default/a.": [
        *(release("b", **reading("db")), release("a", **after("b")), release("c", **after("a"))),
        release("db", produces=[CONN], **after("a")),
    ],
    " -> default/web -> HelmReleaseSet default/db -> default/db-": [
        *(EAST, WEST, release_set("db", {"produces": [CONN], **after("web")})),
        release(**fan_in("db")),
    ],
    "default/a-${cluster.name} -> default/b-${cluster.name} -> ": [
        release_set("a", after("b-${cluster.name}")),
        release_set("b", after("a-${cluster.name}")),
    ],
    "None has the label enb. Did you mean env?": [
        EAST,
        release_set(clusterSelector=selector(enb="prod")),
    ],
    "None has env=prd. Did you mean prod?": [
        EAST,
        release_set(
            clusterSelector={
                "matchExpressions": [{"key": "env", "operator": "In", "values": ["prd"]}]
            }
        ),
    ],
    "waves[0].clusterSelector: matches no cluster of this set, so wave w0 blocks": [
        EAST,
        release_set(rollout=waves(selector(ring="1"))),
    ],
    "waves[1].clusterSelector: matches only clusters of earlier waves": [
        EAST,
        release_set(rollout=waves({}, selector(ring="0"))),
    ],
    "template.spec.values.a: ${cluster.label.a} is not a variable": [
        release_set(template=values("x ${cluster.label.a}"))
    ],
    "overrides[0].values.a: ${cluster.name is not a variable": [
        release_set(overrides=[{"clusterSelector": selector(a="b"), **values("${cluster.name")}])
    ],
    "overrides[1].chart.version: 'latest' is not a version": [*versioned("6.x", "latest")],
    "overrides[0].chart.version: 'newest' is not a version": [EAST, *versioned("newest")],
    "overrides[1].chart.version: for cluster east: 'us' is not a version": [
        EAST,
        *versioned("6.x", "${cluster.vars.region}"),
    ],
    "values.a: for cluster east: ${cluster.vars.region|bool} must be true or false. Correct the": [
        EAST,
        release_set(template=values("${cluster.vars.region|bool}")),
    ],
    "values.b: ${cluster.vars.n|int} is part of a longer text": [
        release_set(
            template={"values": {"a": "${cluster.vars.n|int}", "b": "${cluster.vars.n|int}m"}}
        )
    ],
    "spec.timeout: ${cluster.vars.n|int} is in a field for text": [
        release_set(template=values("${cluster.vars.n|int}") | {"timeout": "${cluster.vars.n|int}"})
    ],
    "values.a: ${cluster.vars.n|number} has no valid type": [
        release_set(template=values("${cluster.vars.n|number}"))
    ],
    "valuesRef[0].under: under holds a variable": [
        release_set(
            template=values("${cluster.name}")
            | {
                "valuesRef": [
                    {"kind": "OCIRepository", "name": "chart", "under": "${cluster.name}"}
                ]
            }
        )
    ],
    "values.a: for cluster west: ${cluster.labels.ring} has no value. Add ring to the cluster's": [
        *(EAST, WEST),
        release_set(template=values("${cluster.labels.ring}")),
    ],
    "${cluster.vars.regoin} has no value. Did you mean region?": [
        EAST,
        release_set(template=values("${cluster.vars.regoin}")),
    ],
    "Did you mean ${cluster.labels.env}?": [
        EAST,
        release_set(template=values("${cluster.vars.env}")),
    ],
    "template.spec.timeout: for cluster east: must be a duration": [
        EAST,
        release_set(template={"timeout": "${cluster.vars.region}"}),
    ],
    "template.metadata.labels.a: for cluster east: must have at most 63": [
        EAST,
        release_set(template_meta={"labels": {"a": "in ${cluster.name}"}}),
    ],
    "readyExpr: is not valid CEL: syntax error at line 1": [
        DB,
        release(**after("db", readyExpr="a ==")),
    ],
    "healthCheckExprs[0].failed: is not valid CEL": [
        release_set(
            template={"healthCheckExprs": [{"apiVersion": "v1", "current": "a", "failed": "("}]}
        )
    ],
    "fields.ip: is not valid CEL": [
        release(
            produces=[{"apiVersion": "v1", "kind": "Service", "name": "a", "fields": {"ip": "a."}}]
        )
    ],
    "spec.valuesYAML: its text, line 2: invalid YAML": [release(valuesYAML="a: 1\n b: 2")],
    "template.spec.valuesYAML: its text, line 1: values must be a map": [
        release_set(template={"valuesYAML": "- ${cluster.name}"})
    ],
    "targetPath: is not a path": [DB, release(**reading("db", targetPath="a..b"))],
    "version: 'latest' is not a version": [
        source("HelmRepository", "charts"),
        release(chart=chart_in("HelmRepository", version="latest")),
    ],
    "spec.ref.semver: 'main' is not a version": [source(GIT, ref={"semver": "main"})],
}

WARNINGS = {
    "`helmspoke migrate flux` can convert it": [source(GIT) | {"apiVersion": FLUX}],
    "so its keys are not checked": [SITE, SITE, release(**on_hub("site", valuesKey="a"))],
    "Did you mean site?": [SITE, release(**on_hub("sit", optional=True))],
    "Did you mean conn?": [DB, release(**reading("db", "con", optional=True))],
    "is taken for a child of HelmReleaseSet default/db. Did you mean db-backup?": [
        *(DBS, release("db-backup")),
        release(**after("db-bakup")),
    ],
    "the copy can't be made if the ConfigMap default/conn": [DB, body("ConfigMap", "conn")],
    "so it has no effect. None has ring=1": [
        EAST,
        release_set(overrides=[{"clusterSelector": selector(ring="1"), "values": {}}]),
    ],
    "is no variable, and stays as text. Did you mean cluster?": [
        release_set(template=values("${clustr.name}"))
    ],
    "only a HelmReleaseSet fills those in": [release(**values("${cluster.name}"))],
}


@pytest.mark.parametrize("case", GOOD)
def test_what_works_has_no_finding(check, case):
    assert check([source(), *GOOD[case]], code=0) == []


@pytest.mark.parametrize("words", ERRORS)
def test_one_mistake_gives_one_error(check, words):
    (finding,) = check([source(), *ERRORS[words]], code=1)
    assert finding.startswith("error ")
    assert words in finding


@pytest.mark.parametrize("words", WARNINGS)
def test_what_may_be_meant_gives_one_warning(check, words):
    (finding,) = check([source(), *WARNINGS[words]], code=0)
    assert words in finding


def test_a_source_of_fluxs_does_not_satisfy_a_reference(check):
    *_, error = check([source() | {"apiVersion": FLUX}, release()], code=1)
    assert "The one of that name is Flux's: convert it with `helmspoke migrate flux`" in error


def test_partial_excuses_only_what_another_file_could_have(check):
    objects = [WEST, release(**after("db")), release_set(clusterSelector=selector(a="b"))]
    assert len(check(objects, "--partial", code=0)) == len(check(objects, code=1)) == 5
    assert check([source(), DB, release(**reading("db", "con"))], "--partial", code=1)


def test_the_namespace_flag_is_for_objects_that_name_none(check):
    objects = [source(meta={"namespace": "apps"}), release()]
    assert check(objects, "-n", "apps", code=0) == []
    assert check(objects, code=1)


def test_a_mistake_that_many_children_share_is_one_finding(check):
    fleet = [cluster(f"c{number}") for number in range(10)]
    objects = [release_set("a", after("db")), release_set("b", values("${cluster.vars.a}"))]
    first, second = check([source(), *fleet, *objects], code=1)
    assert "dependsOn[0].name: HelmRelease default/db is not in the files" in first
    assert "for clusters c0, c1, c2 and 7 more: " in second
