"""Post-rendering takes every manifest that Helm takes, and changes only what it names."""

import functools
import hashlib
import json
import sys

import pytest

from helmspoke_agent.helm import postrender
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.digests import digest
from helmspoke_sandbox.publish import write_files
from tests.harness import run
from tests.oracle import manifests
from tests.oracle.changes import CHANGES, EVERYTHING, kustomize, patching
from tests.oracle.manifests import chart_of, config, deployment, manifest, sample
from tests.oracle.rendering import Refused, exactly, post_rendered, template

pytestmark = pytest.mark.usefixtures("tools")

ROWS = (
    manifests.EVERYWHERE | manifests.CLIENT_SIDE | manifests.SERVER_SIDE | manifests.NOT_INSTALLED
)


@pytest.fixture(scope="module")
def rendered(tools, tmp_path_factory):
    """Renders one chart with all the rows, once for each change."""
    folder = tmp_path_factory.mktemp("rows")
    chart = write_files(folder / "chart", chart_of(ROWS))
    return functools.cache(
        lambda name: post_rendered(chart, folder, CHANGES[name].spec) if name else template(chart)
    )


@pytest.mark.parametrize("row", ROWS)
def test_only_what_is_named_changes(rendered, row):
    path = f"odd/templates/{row}.yaml"
    plain = rendered(None)[path]
    assert plain or row in ("nothing", "empty-list", "null-list", "unknown-hook")

    for name, change in CHANGES.items():
        assert exactly(rendered(name)[path]) == exactly(map(change.applied_to, plain)), name


def test_the_order_of_objects_stays(rendered):
    """Except for a `List`, which Helm opens for a post-renderer."""

    def order(found):
        return [path for path, objects in found.items() if objects and "/list." not in path]

    assert order(rendered("everything")) == order(rendered(None))


def test_nothing_is_added_to_what_helm_changes_for_any_post_renderer(tmp_path):
    chart = write_files(tmp_path / "chart", chart_of(manifests.REWRITTEN_BY_HELM))
    plugin = {"apiVersion": "v1", "type": "postrenderer/v1", "name": "cat", "version": "1.0.0"}
    plugin |= {"runtime": "subprocess", "runtimeConfig": {"platformCommand": [{"command": "cat"}]}}
    plugins = write_files(tmp_path / "own", {"cat/plugin.yaml": json.dumps(plugin)})
    helms = template(chart, "--post-renderer=cat", plugins=plugins)

    ours = post_rendered(chart, tmp_path, EVERYTHING.spec)

    for path, objects in helms.items():
        assert exactly(ours[path]) == exactly(map(EVERYTHING.applied_to, objects))


@pytest.fixture
def patched(tmp_path):
    """The objects of one template, after post-rendering."""

    def render(text, fields):
        chart = write_files(tmp_path / "chart", chart_of({"a": text}))
        return post_rendered(chart, tmp_path, fields)["odd/templates/a.yaml"]

    return render


@pytest.mark.parametrize(("header", "end"), [("|", "-----\n"), ("|-", "-----")])
def test_a_generated_key_keeps_its_ending_and_its_content(patched, header, end):
    text = '{{ $key := genPrivateKey "ecdsa" | trim }}' + config(
        f"sum: {{{{ sha256sum $key | quote }}}}\nkey: {header}\n{{{{- nindent 4 $key }}}}"
    )

    [body] = patched(text, CHANGES["commonMetadata"].spec)

    assert body["data"]["key"].endswith(end)
    assert hashlib.sha256(body["data"]["key"].strip().encode()).hexdigest() == body["data"]["sum"]


def test_a_chart_that_renders_only_with_the_clusters_apis_is_post_rendered(tmp_path):
    needs = '{{ if not (.Capabilities.APIVersions.Has "a/v1") }}{{ fail "no a/v1" }}{{ end }}'
    chart = write_files(tmp_path / "chart", chart_of({"a": needs + config("a: |-\n  one\n")}))

    found = post_rendered(chart, tmp_path, EVERYTHING.spec, "--api-versions=a/v1")

    assert found["odd/templates/a.yaml"][0]["data"] == {"a": "one"}


def test_a_patch_can_change_a_type_and_remove_what_is_null(patched):
    text = sample("a: '25%'\nb: 1\nc: text\nd:\ne:\nf: 9007199254740993\ng: 1\n")
    merge = "{kind: Any, metadata: {name: any}, spec: {a: 1, b: true, c: '2', d: null}}"
    operations = json.dumps(
        [{"op": "remove", "path": "/spec/e"}, {"op": "add", "path": "/spec/g", "value": "🚀"}]
    )
    patches = [{"patch": patch, "target": {"kind": "Sample"}} for patch in (merge, operations)]

    [body] = patched(text, kustomize(patches=patches))

    expected = {"a": 1, "b": True, "c": "2", "f": 9007199254740993, "g": "🚀"}
    assert json.dumps(body["spec"]) == json.dumps(expected)


def test_a_patch_without_a_target_reaches_both_the_hook_and_the_resource(patched):
    text = manifests.KUSTOMIZE["hook-and-resource"] + "---\n" + config()
    patch = "\n---\n".join(
        f"{{apiVersion: v1, kind: {kind}, metadata: {{name: x-a, labels: {{a: b}}}}}}"
        for kind in ("ServiceAccount", "ConfigMap")
    )

    objects = patched(text, kustomize(patches=[{"patch": patch}]))

    assert [body["metadata"]["labels"] for body in objects] == [{"a": "b"}] * 3


@pytest.mark.parametrize(
    "patch",
    [
        "{$patch: delete, kind: Any, metadata: {name: any}}",
        "- {op: add, path: /metadata/annotations/config.kubernetes.io~1local-config, value: a}",
    ],
)
def test_a_patch_can_remove_an_object(patched, patch):
    [left] = patched(manifests.STRUCTURE["typed-list"], patching(patch, name="x-a"))
    assert left["metadata"]["name"] == "x-a-2"


def test_references_follow_an_object_that_a_patch_renames(patched):
    text = config() + "---\n" + deployment("envFrom: [{configMapRef: {name: NAME}}]\n")
    rename = "- {op: replace, path: /metadata/name, value: other}"

    renamed, user = patched(text, patching(rename, kind="ConfigMap"))

    [container] = user["spec"]["template"]["spec"]["containers"]
    assert renamed["metadata"]["name"] == container["envFrom"][0]["configMapRef"]["name"] == "other"


def test_a_patch_can_replace_a_whole_object(patched):
    whole = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "x-a"}, "type": "new"}
    patch = json.dumps([{"op": "replace", "path": "", "value": whole}])

    assert patched(manifest("Secret", "data: {}\n"), patching(patch)) == [whole]


def test_a_chart_that_renders_nothing_can_be_patched(patched):
    assert patched("", EVERYTHING.spec) == []


def test_a_refused_patch_is_explained(patched):
    with pytest.raises(Refused, match=r"^kustomize can't apply postRenderers: .*/spec/absent"):
        patched(config(), patching("- {op: replace, path: /spec/absent, value: 1}"))


def test_a_refusal_quotes_nothing_of_the_object(patched):
    with pytest.raises(Refused, match="has the wrong type") as refusal:
        patched(deployment(pod="imagePullSecrets: [s3cret]\n"), CHANGES["merge patch"].spec)
    assert "s3cret" not in str(refusal.value)


def test_a_document_over_a_limit_is_explained_with_no_flag_that_would_not_help(patched):
    with pytest.raises(Refused, match=r"documents: .* more than 200 deep; reduce it$"):
        patched(sample("a: " + "[" * 201 + "]" * 201 + "\n"), CHANGES["commonMetadata"].spec)


def test_the_digest_of_post_rendering_is_the_released_one():
    common = {"commonMetadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}}
    spec = ReleaseSpec.model_validate({"cluster": "east", **CHANGES["images"].spec, **common})
    assert digest(postrender.layers(spec)) == "466ff38b01e1748591c19d3930fe478e"


def test_the_plugin_starts_without_the_models():
    code = "import sys, helmspoke_agent.helm.plugin.__main__; print('pydantic' in sys.modules)"
    assert run(sys.executable, "-c", code).stdout == "False\n"
