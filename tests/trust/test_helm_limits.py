"""A chart cannot use up the agent's time or memory, or read its files."""

import base64
import json
import socket

import pytest

from tests.harness import ECHO, chart_files, eventually
from tests.harness.private_servers import front
from tests.sources.servers import Reply
from tests.trust.support import GLUTTON, LOOP, all_that_left, helm_processes, peak_memory

WHEN_ASKED = chart_files(
    ECHO
    | {
        "loop.yaml": "{{ if .Values.loop }}" + LOOP + "{{ end }}",
        "glutton.yaml": "{{ if .Values.glutton }}" + GLUTTON + "{{ end }}",
        "gulp.yaml": '{{ if .Values.gulp }}{{ repeat 6000000000 "x" | len }}{{ end }}',
    }
)


def test_templates_that_loop_fail_in_time_and_others_go_on(fleet):
    chart = fleet.chart(WHEN_ASKED)
    spec = {"chart": chart, "values": {"loop": True}, "timeout": "5s"}
    loops = [fleet.release(f"loop-{number}", **spec) for number in range(4)]
    eventually(lambda: len(helm_processes(fleet)) == 4)

    fleet.release("web").ready()

    for release in loops:
        release.wait_condition("Released", "False", "InstallFailed", ["loops without end"])
        assert release.delete().revisions() == []
    for release in loops:
        release.gone()


def test_an_edit_or_a_deletion_ends_a_loop_and_a_tenant_leaves_a_slot_to_others(fleet, tenant):
    spec = {"chart": tenant.chart(WHEN_ASKED), "values": {"loop": True}, "timeout": "1h"}
    loops = [tenant.release(f"loop-{number}", **spec) for number in range(6)]
    looping = eventually(lambda: len(found := helm_processes(fleet)) >= 3 and found)

    fleet.release("web").ready()
    assert all(helm.is_running() for helm in looping)

    for release in loops[:3]:
        release.patch(values={"loop": False})
    for release in loops[3:]:
        release.delete()
    assert [release.ready().statuses() for release in loops[:3]] == [["deployed"]] * 3
    for release in loops[3:]:
        release.gone()
    assert helm_processes(fleet) == []


def test_a_helm_that_renders_for_long_gives_up_its_busy_slot_and_the_flag_bounds_it(fleet):
    spec = {"chart": fleet.chart(WHEN_ASKED), "values": {"loop": True}}
    with fleet.restarted("agent-east", "--concurrency=1"):
        loop = fleet.release("loop", **spec)
        loop.wait("Progressing", "Running Helm")
        (helm,) = eventually(lambda: helm_processes(fleet))

        fleet.release("web").ready()
        assert helm.is_running()
        loop.delete().gone()

        fleet.sandbox.restart("agent-east", ["--max-render-time=2s"])
        loop = fleet.release("loop", **spec)
        loop.wait_condition("Released", "False", words=["in 2 s", "--max-render-time"])
        loop.delete().gone()


def test_templates_that_allocate_without_end_are_stopped_together_below_the_pods_limit(fleet):
    chart = fleet.chart(WHEN_ASKED)
    appetites = [{"glutton": True}] * 3 + [{"gulp": True}]

    with peak_memory(lambda: helm_processes(fleet)) as peak:
        releases = [fleet.release(f"r{n}", chart=chart, values=v) for n, v in enumerate(appetites)]
        for release in releases:
            release.wait_condition("Released", "False", "InstallFailed", ["--max-helm-memory"])
            assert "goroutine" not in all_that_left(release)
            release.delete()
        for release in releases:
            release.gone()

    assert 500 < peak[0] < 1800


def test_a_helm_that_is_stuck_applying_is_stopped_and_its_lock_broken(fleet):
    name = f"{fleet.namespace}.example.com"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        fleet.restarted("agent-east", "--max-apply-time=2s"),
    ):
        webhook = {
            "name": name,
            "clientConfig": {"url": f"https://127.0.0.1:{silent.getsockname()[1]}"},
            "rules": [rule | {"operations": ["CREATE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": fleet.namespace}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 8,
        }
        kind = "ValidatingWebhookConfiguration"
        head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind}
        fleet.east.create(head | {"metadata": {"name": name}, "webhooks": [webhook]})
        try:
            web = fleet.release("web")
            web.wait_condition("Released", "False", "InstallFailed", ["--max-apply-time"])
        finally:
            fleet.east.delete(kind, name)
        assert web.ready().statuses()[-1] == "deployed"


def with_schema(schema, where="values.schema.json", **files):
    return chart_files(files={where: json.dumps(schema)} | files)


SUBCHART = {"charts/sub/Chart.yaml": "apiVersion: v2\nname: sub\nversion: 1.0.0\n"}


@pytest.fixture
def schemas(fleet):
    """A server, and the schemas that it has by path."""
    served = {}

    def serve(request, _):
        found = request.path in served
        return Reply(200, body=json.dumps(served[request.path]).encode()) if found else Reply(404)

    with front(fleet, "files", serve) as server:
        yield server, served


def test_no_schema_makes_helm_read_a_file_of_the_agent(fleet, schemas, tmp_path):
    (file := tmp_path / "private.json").write_text('{"const": "the agent\'s own words"}')
    server, served = schemas
    served["/bounce.json"] = {"$ref": file.as_uri()}
    attempts = {
        "url": with_schema({"$ref": file.as_uri()}),
        "path": with_schema({"$ref": str(file)}),
        "relative": with_schema({"$ref": str(file).lstrip("/")}),
        "based": with_schema({"$id": f"{tmp_path.as_uri()}/a", "allOf": [{"$ref": file.name}]}),
        "dynamic": with_schema({"$dynamicRef": file.as_uri()}),
        "meta": with_schema({"$schema": file.as_uri()}),
        "hidden": with_schema({"$ref": "#/default", "default": {"$ref": file.as_uri()}}),
        "remote": with_schema({"$ref": f"{server.url}/bounce.json"}),
        "sub": with_schema({"$ref": file.as_uri()}, "charts/sub/values.schema.json", **SUBCHART),
    }

    releases = [fleet.release(name, chart=fleet.chart(files)) for name, files in attempts.items()]

    for release in releases:
        release.wait_condition("Released", "False", words=["a file outside the schema", file.name])
        assert "own words" not in all_that_left(release)


def test_remote_references_work_as_in_helm_unless_the_flag_refuses_them(fleet, schemas):
    server, served = schemas
    served["/v1/all.json"] = {"$defs": {"size": {"$ref": "size.json"}}}
    served["/v1/size.json"] = {"type": "integer", "maximum": 9}
    schema = {
        "$id": f"{server.url}/v1/chart.json",
        "properties": {"size": {"$ref": "all.json#/$defs/size"}, "name": {"$ref": "name.json"}},
        "$defs": {"name": {"$id": "name.json", "type": "string"}},
        "examples": [{"$ref": "never-needed.json"}],
    }
    chart = fleet.chart(with_schema(schema))

    web = fleet.release("web", chart=chart, values={"size": 3, "name": "a"}).ready()
    assert json.loads(base64.b64decode(web.revisions()[0]["chart"]["schema"])) == schema
    web.patch(values={"size": 10}).wait("UpgradeFailed", "at '/size': maximum")
    web.patch(values={"size": 3, "name": 1}).wait("UpgradeFailed", "at '/name'", "want string")
    del served["/v1/size.json"]
    web.patch(values={"name": "b"}).wait("UpgradeFailed", "size.json", "404")

    with fleet.restarted("agent-east", "--refuse-remote-schemas"):
        web.reconcile()
        server.requests.clear()
        web.patch(values={"name": "c"}).wait("UpgradeFailed", "--refuse-remote-schemas")
        web.patch(upgrade={"disableSchemaValidation": True}).ready()
        assert server.requests == []
