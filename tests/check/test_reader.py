"""The reader of spec files takes files as people save them, and drops nothing silently."""

import io
import json
import os
import sys

import pytest

from helmspoke_cli import spec_files
from helmspoke_cli.spec_files import read_spec_files
from helmspoke_sandbox.publish import write_files


def text_of(name):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n"


def object_of(name):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}


A, B = text_of("a"), text_of("b")
TWO = f"{A}---\n{B}"


@pytest.fixture
def read(tmp_path):
    def call(content):
        (tmp_path / "a.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_spec_files([str(tmp_path / "a.yaml")])

    return call


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (TWO, [4, 9]),
        (TWO.rstrip(), [4, 9]),
        (TWO.replace("\n", "\r\n"), [4, 9]),
        (TWO.replace("\n", "\r"), [4, 9]),
        (TWO.encode("utf-8-sig"), [4, 9]),
        (TWO.replace("\n", "\r\n").encode("utf-16"), [4, 9]),
        (TWO.encode("utf-16-be"), [4, 9]),
        (f"\ufeff{A}\ufeff---\n{B}", [4, 9]),
        (f"---\n# only this\n---\n\n--- # a\n{A}...\n---\n{B}---", [9, 15]),
        (f"# \u00e9\n{A}# end\n---\nnull\n---\n{B}", [5, 13]),
        ("\n".join(json.dumps(object_of(name), indent="\t") for name in "ab"), [5, 12]),
        (
            "kind: List\nitems:\n- &a {apiVersion: v1, kind: ConfigMap,\n   metadata: {name: a}}\n"
            "- <<: *a\n  metadata:\n    name: b\n",
            [4, 7],
        ),
    ],
)
def test_every_form_gives_the_same_objects_with_their_lines(read, content, lines):
    found = read(content)
    assert found.problems == []
    assert [each.body for each in found.documents] == [object_of("a"), object_of("b")]
    assert [each.line_of(["metadata", "name"]) for each in found.documents] == lines


def test_scalars_are_read_as_kubectl_reads_them(read):
    (document,) = read(A + "x: [y, 0o17, 1e3, 10:30:00, 2031-04-05, =, {on: 1}]").documents
    assert document.body["x"] == [True, 15, 1000, "10:30:00", "2031-04-05", "=", {"true": 1}]


def test_a_line_is_that_of_the_key_the_item_the_anchor_or_the_nearest_parent(read):
    text = A + "x: &x\n  list:\n    - 1\n    - on: 2\ny1: *x\nz:\n  <<: [*x]\n  own: 1\n"
    (document,) = read(text).documents
    paths = [[], ["x"], ["x", "list", 1, "true"], ["y1", "list", 0], ["z", "list"], ["z", "no", 3]]
    assert [document.line_of(path) for path in paths] == [1, 5, 8, 7, 6, 10]
    assert document.body["x"] is not document.body["y1"]


def test_json_that_is_not_yaml_is_read(read):
    (document,) = read("\n" + json.dumps(object_of("a") | {"data": {"a": "😀"}})).documents
    assert (document.body["data"], document.line_of(["data"])) == ({"a": "😀"}, 2)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        (A + "data:\n\ta: b\n", 6, "indent with spaces"),
        (A + "data: [\n", 5, "invalid YAML"),
        (A + "  name: b\n", 5, "already set on line 4; remove one"),
        (A + B, 5, "put --- before each object"),
        (A + "...\n" + B, 6, "would be ignored"),
        (" " + A, 2, "would be ignored"),
        (json.dumps(object_of("a")) + '\n{"kind":', 2, "would be ignored"),
        ('{"apiVersion": "v1", "kind": "A",\n"kind": "B"}', 2, "already set on line 1"),
        (A + "--- x\n", 5, "only a comment may follow"),
        (A.replace("kind", "Kind"), 1, "needs kind"),
        ("\nkind: HelmRelease\nspec: {}", 2, "needs apiVersion"),
        (A.replace("v1", "1"), 1, "needs apiVersion"),
        ("kind: List\nitems:\n- 5", 3, "must be an object"),
        ("- apiVersion: v1\n  kind: ConfigMap", 1, "must be a map"),
        ((A + "# Zürich").encode("latin-1"), 5, "save it as UTF-8"),
        (A + BOMB, 1, "with aliases expanded"),
        (A + "a: " + "[" * 200 + "]" * 200, 1, "nested more than 100 deep"),
        ('{"a":' * 5000 + "1" + "}" * 5000, 1, "nested"),
    ],
    ids=lambda each: str(each)[-25:],
)
def test_what_can_not_be_read_is_a_problem_with_its_line(read, content, line, words):
    (problem,) = read(content).problems
    assert (problem.line, words in problem.message) == (line, True), problem


def test_a_broken_document_hides_no_other(read):
    found = read(f"{A}---\nx: [\n---\n{B}")
    assert (len(found.documents), len(found.problems)) == (2, 1)


@pytest.mark.parametrize(
    "data", ["{a: *hunter2}", "{a: !!int hunter2}", '{a: "hunter2}', "{hunter2, hunter2}"]
)
def test_a_secrets_content_is_in_no_message(read, data):
    (problem,) = read(A.replace("ConfigMap", "Secret") + f"stringData: {data}\n").problems
    assert "hunter2" not in problem.message


def test_a_folder_is_read_in_order_without_what_is_no_object(tmp_path):
    files = {
        "z.json": json.dumps(object_of("z")),
        "b/deep/b.YML": B,
        "a.yaml": A,
        "notes.txt": text_of("no"),
        ".git/a.yaml": text_of("no"),
        ".hidden.yaml": text_of("no"),
        "empty.yaml": "",
        "templates/t.yaml": text_of("t"),
        "chart/Chart.yaml": "apiVersion: v2\nname: a\n",
        "chart/release.yaml": text_of("c"),
        "chart/templates/plain.yaml": text_of("no"),
        "chart/templates/sub/a.yaml": "apiVersion: helmspoke.io/v1\n{{ if .Values.a }}: [",
        "chart/values.yaml": "kind: Deployment\na: 1\na: 2\n",
        "other-tool.yaml": "apiVersion: v1\n{{ range . }}\n- a: [",
        "patch.yaml": "- {op: add, path: /kind}",
        "tsconfig.json": "// comment\n{,}",
        "kustomization.yaml": "resources: [a.yaml]",
        "b/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1\nnamespace: a",
    }
    write_files(tmp_path, files)
    os.mkfifo(tmp_path / "pipe.yaml")
    (tmp_path / "loop").symlink_to(tmp_path)
    found = read_spec_files([str(tmp_path), str(tmp_path / "a.yaml")])
    assert found.problems == []
    assert [each.body["metadata"]["name"] for each in found.documents] == list("abctz")
    assert found.kustomizations == [str(tmp_path / "b" / "kustomization.yaml")]


def test_a_broken_spec_in_a_folder_is_never_skipped(tmp_path):
    ours = "apiVersion: helmspoke.io/v1\nvalues: {a: '{{ x }}'\n"
    write_files(tmp_path, {"a.yaml": A + "x: [", "b.yaml": ours})
    (tmp_path / "c.yaml").symlink_to("nowhere")
    found = read_spec_files([str(tmp_path), str(tmp_path / "missing"), ""])
    names = [os.path.relpath(each.file, tmp_path) for each in found.problems[:4]]
    assert (names, len(found.problems)) == (["a.yaml", "b.yaml", "c.yaml", "missing"], 5)


def test_standard_input_is_read_once(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TWO.encode("utf-16"))))
    assert [each.file for each in read_spec_files(["-", "-"]).documents] == ["standard input"] * 2


@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [("MAX_BYTES", 60, "the file is larger"), ("MAX_NODES", 15, "name fewer of them")],
)
def test_sizes_are_bounded(read, monkeypatch, limit, value, words):
    monkeypatch.setattr(spec_files, limit, value)
    (problem,) = read(TWO).problems
    assert words in problem.message
