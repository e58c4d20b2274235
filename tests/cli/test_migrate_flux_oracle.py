"""`migrate flux` reads a repository as the real `flux` command does."""

import asyncio
import subprocess
import tarfile

import pytest

from helmspoke_cli.migrate.envsubst import BadSubstitution, expand
from helmspoke_cli.migrate.flux_input import objects_in
from helmspoke_cli.migrate.flux_kinds import CONVERTED
from helmspoke_cli.migrate.repository.artifacts import Checkout
from helmspoke_cli.migrate.repository.reading import ReadOptions, read_paths
from helmspoke_cli.yaml_text import dump
from helmspoke_core.api.kinds import Key
from tests.cli.flux_objects import release, source
from tests.cli.migrate_repositories import WEB, setting, sync, with_values, write

pytestmark = pytest.mark.usefixtures("tools")


@pytest.fixture
def flux(programs, tmp_path):
    def run(*args, stdin="", env=None):
        return subprocess.run(
            [programs("flux") / "flux", *args],
            input=stdin,
            env={"HOME": str(tmp_path), **(env or {})},
            capture_output=True,
            text=True,
        )

    return run


def listed(*resources, **fields):
    return {"apps/web.yaml": WEB, "apps/kustomization.yaml": {"resources": [*resources], **fields}}


def own(**fields):
    return listed("web.yaml", **fields)


def valued(text):
    return {"apps/web.yaml": with_values(text)}


def substituting(**variables):
    return {"postBuild": {"substitute": variables}}


def merge(**spec):
    return release() | {"spec": spec}


def marked(field):
    body = release(values={"script": "echo ${A} $$"})
    body["metadata"][field] = {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}
    return {"apps/web.yaml": [source(url="https://${A}.example"), body]}


def generated(**generator):
    references = [{"kind": "HelmRelease", "path": "spec/valuesFrom/name"}]
    return own(namespace="apps", configurations=["names.yaml"], **generator) | {
        "apps/web.yaml": [
            source(),
            release(
                valuesFrom=[{"kind": kind, "name": "site"} for kind in ("ConfigMap", "Secret")]
            ),
        ],
        "apps/names.yaml": {
            "nameReference": [
                {"kind": k, "fieldSpecs": references} for k in ("ConfigMap", "Secret")
            ]
        },
        "apps/site.yaml": b"\xef\xbb\xbfcolour: ${A}\r\n",
        "apps/site.env": "A=b\n",
    }


def component(*patches):
    version = "kustomize.config.k8s.io/v1alpha1"
    return {"apiVersion": version, "kind": "Component", "patches": [*patches]}


def plugin(name, **fields):
    return {
        "apiVersion": "builtin",
        "kind": "PatchTransformer",
        "metadata": {"name": name},
    } | fields


OWNER_LABELS = ("fluxcd.io/name", "fluxcd.io/namespace")
POD = "spec: {containers: [{name: a, image: 'nginx:1'}, {name: b, image: 'redis:1'}]}"
WORDS = """\
switches: [on, off, yes, No, y, N, True, ~, "on"]
y: {n: 1, on: 2}
defaults: &defaults {port: 1, tls: no}
above: {port: 2, <<: *defaults}
below: {<<: *defaults, port: 3}
numbers: [0755, 0o17, 0x1f, 1_000, 1e3, 1.10, 08, 12:30:45, 40000000]
dates: [2030-01-02, "2030-01-02", 2030-01-02T03:04:05Z]
text: "Grüße 😀"
empty:
"""
TYPED = """\
number: ${N}
quoted: "${N}"
word: ${W}
list: ${L}
unset: ${MISSING}
default: ${MISSING:=2}
${W}key: x
folded: a line that is so long that kustomize folds it in the middle of ${MISSING:=a b c d e f g h}
script: |
  echo $HOME $${HOME} $$$$ ${M}
"""

BUILDS = {
    "no kustomization": (
        {
            "apps/a/b/web.yml": WEB,
            "apps/.hidden/db.yaml": release("db"),
            "apps/other.json": release("json"),
            "apps/comments.yaml": "# nothing\n---\n",
            "apps/own/kustomization.yml": {"resources": ["in.yaml"], "nameSuffix": "-x"},
            "apps/own/in.yaml": release("in"),
            "apps/own/deep/out.yaml": release("out"),
        },
        {},
    ),
    "a file named Kustomization": (
        {"apps/web.yaml": WEB, "apps/Kustomization": {"resources": ["web.yaml"], "namespace": "b"}},
        {},
    ),
    "a list": (
        {"apps/a.yaml": {"apiVersion": "v1", "kind": "List", "items": [source(), release()]}},
        {},
    ),
    "a base and a patch outside the path": (
        listed("../base", patches=[{"path": "../shared/p.yaml"}])
        | {
            "base/kustomization.yaml": {"resources": ["../shared/web.yaml"]},
            "shared/web.yaml": WEB,
            "shared/p.yaml": merge(timeout="9m"),
        },
        {},
    ),
    "names and namespace replace the file's": (
        own(namespace="a", namePrefix="a-", nameSuffix="-a"),
        {"targetNamespace": "b", "namePrefix": "b-", "nameSuffix": "-b"},
    ),
    "patches follow the file's": (
        own(patches=[setting("/spec/timeout", "1m"), setting("/spec/maxHistory", 1)]),
        {"patches": [setting("/spec/timeout", "2m"), {"patch": dump(merge(values={"a": [1]}))}]},
    ),
    "patches select": (
        {"apps/a.yaml": [source(), release(), release("db"), release("db2", "data")]},
        {
            "patches": [
                setting("/spec/timeout", "2m", name="db.*", namespace="data"),
                setting("/spec/maxHistory", 2, labelSelector="skip notin (true)"),
                setting("/metadata/annotations", {"a": "b"}, name="db"),
                {"patch": dump(release() | {"$patch": "delete"})},
            ]
        },
    ),
    "old patch fields": (
        own(
            patchesStrategicMerge=["p.yaml", dump(merge(maxHistory=4))],
            patchesJson6902=[{"target": {"kind": "HelmRelease", "name": "web"}, "path": "j.json"}],
        )
        | {
            "apps/p.yaml": merge(timeout="3m"),
            "apps/j.json": setting("/spec/values", {"a": 1})["patch"],
        },
        {},
    ),
    "components": (
        own(components=["../one"])
        | {
            "one/kustomization.yaml": component(setting("/spec/timeout", "1m")),
            "two/kustomization.yaml": component(setting("/spec/timeout", "2m")),
        },
        {"components": ["../two", "../absent"], "ignoreMissingComponents": True},
    ),
    "images": (
        own(images=[{"name": "redis", "newTag": 7}]) | valued(POD),
        {"images": [{"name": "nginx", "newName": "mirror.example/nginx", "newTag": "2"}]},
    ),
    "common metadata": (
        own(labels=[{"pairs": {"team": "a", "tier": "b"}}], commonAnnotations={"count": 3}),
        {"commonMetadata": {"labels": {"team": "c"}, "annotations": {"owner": "d"}}},
    ),
    "unknown and oddly spelt fields": (own(NameSuffix="-x", comment="mine"), {}),
    "a generated ConfigMap": (
        generated(configMapGenerator=[{"name": "site", "files": ["values.yaml=site.yaml"]}]),
        {"targetNamespace": "b", "namePrefix": "b-"} | substituting(A="red"),
    ),
    "a generated Secret": (generated(secretGenerator=[{"name": "site", "envs": ["site.env"]}]), {}),
    "replacements": (
        own(replacements=[{"path": "r.yaml"}])
        | {
            "apps/r.yaml": {
                "source": {"kind": "HelmRepository", "fieldPath": "spec.url"},
                "targets": [
                    {
                        "select": {"kind": "HelmRelease"},
                        "fieldPaths": ["spec.values.from"],
                        "options": {"create": True},
                    }
                ],
            }
        },
        {},
    ),
    "transformers": (
        own(
            transformers=[
                "t/edit.yaml",
                dump(plugin("b", **setting("/spec/maxHistory", 3))),
                "more",
            ]
        )
        | {
            "apps/t/edit.yaml": plugin("a", path="p.yaml"),
            "apps/p.yaml": merge(timeout="3m"),
            "apps/more/kustomization.yaml": {"resources": ["edit.yaml"]},
            "apps/more/edit.yaml": plugin("c", path="q.yaml"),
            "apps/q.yaml": merge(values={"q": 1}),
        },
        {},
    ),
    "kustomize's YAML": (valued(WORDS), {}),
    "kustomize's YAML, with substitution": (valued(WORDS + "a: ${A}"), substituting(A="b")),
    "substitution decides types": (valued(TYPED), substituting(N="5", W="on", L="[a]", M="a\nb")),
    "no variables, no substitution": (valued("a: ${A:=b} $$"), {"postBuild": {}}),
    "substitution follows patches": (
        own(),
        {"patches": [setting("/spec/values", {"a": "${A}"})], "nameSuffix": "-${A}"}
        | substituting(A="b"),
    ),
    "disabled by a label": (marked("labels"), substituting(A="b")),
    "disabled by an annotation": (marked("annotations"), substituting(A="b")),
}


@pytest.mark.parametrize("case", BUILDS)
def test_a_kustomization_gives_the_objects_that_flux_builds(flux, tmp_path, case):
    files, spec = BUILDS[case]
    root = write(tmp_path / "repository", files | {"flux/apps.yaml": sync(**spec)})

    found, findings = asyncio.run(read_paths([root], ReadOptions()))

    flags = ("--dry-run", "--path", root / "apps", "--kustomization-file", root / "flux/apps.yaml")
    built = flux("build", "kustomization", "apps", *flags)
    assert built.returncode == 0, built.stderr
    expected = {}
    for _, body in objects_in(built.stdout, "flux"):
        labels = body["metadata"].pop("labels")
        if others := {
            key: value for key, value in labels.items() if not key.endswith(OWNER_LABELS)
        }:
            body["metadata"]["labels"] = others
        if body["kind"] in CONVERTED:
            expected[body["kind"], Key.of(body)] = body
    assert expected
    assert found == expected, findings.notes
    assert findings.final == found.keys()


VARIABLES = {"A": "Path/to/a.tar.gz", "U": "éa", "E": "", "N": "2", "P": "*/", "Ü": "x"}
FORMS = r"""
${A} $A $${A} $$${A} $$$$ $ a$ ${UNSET} ${1} ${Ü} \${A} {${N}}
${A:=x} ${E:=x} ${E=x} ${E:-x} ${E:?x} ${E:+x} ${A:+x} ${E:=} ${E:=a$$b\/} ${E:=a${N}b${N}}
${E:=${UNSET:=${N}}} ${E:=:/#%} ${E:={a}} ${E:=$} ${E=-}
${#A} ${#U} ${#E} ${A^} ${A^^} ${A,} ${A,,} ${A,^} ${U^} ${U^^} ${E^}
${A:5} ${A:5:2} ${A:0:99} ${A:99} ${A:99:1} ${A:x} ${A:1:x} ${A:${N}} ${A:${N}:${N}} ${U:2}
${A:1::2} ${A#*/} ${A##*/} ${A%.*} ${A%%.*} ${A#Path} ${A#x} ${A#*} ${A##*} ${A#P?th}
${A#[A-Z]} ${A#[^a]} ${A%[a-z]} ${A%z} ${A#[} ${A#\P} ${A#${P}} ${A%%t*} ${A#Path?}
${A/a/b} ${A//a/b} ${A/a/} ${A//./-} ${A/#Path/x} ${A/#Path/} ${A/%gz/x} ${A/%tar/x} ${A/*/x}
${A//\//-} ${A/to/\/} ${A/to/\\} ${A/to/$$} ${A/to/${N}} ${A/${N}/x} ${A/to//x} ${A/to/a/b}
${A/}/x}
"""
EXPRESSIONS = [*FORMS.split(), "${A: -2}", "${E:=a b}"]
INVALID = ["${}", "${A", "${A-x}", "${A.b}", "${ A}", "${A#}", "${A/x}", "${A:}", "${#}", "${A^x}"]
INVALID += ["${A:=x", "${A#a${N}}", "${{ a }}", "${A[0]}", "${!A}"]


def ours(text):
    def resolve(reference):
        return reference.apply(VARIABLES.get(reference.name, ""), resolve)

    return expand(text, resolve)


def test_every_form_of_variable_is_filled_in_as_flux_does(flux):
    done = flux("envsubst", stdin="\n".join(EXPRESSIONS), env=VARIABLES)
    assert done.returncode == 0, done.stderr
    expected = dict(zip(EXPRESSIONS, done.stdout.splitlines(), strict=True))
    assert {text: ours(text) for text in EXPRESSIONS} == expected


@pytest.mark.parametrize("text", INVALID)
def test_what_flux_cannot_substitute_is_refused(flux, text):
    assert flux("envsubst", stdin=text, env=VARIABLES).returncode == 1
    with pytest.raises(BadSubstitution):
        ours(text)


TREE = ["a.yaml", "apps/a.yaml", "apps/web/a.yaml", "apps/web/b.md", "docs/apps/c.yaml", "x/apps"]


@pytest.mark.parametrize(
    "patterns",
    [
        "/* !/apps/",
        "/* !/apps/web",
        "apps/ !a.yaml",
        "apps",
        "apps/*",
        "/apps/**/*.yaml",
        "**/web *.yaml !/a.yaml",
        "?.[my]*",
    ],
)
def test_ignore_patterns_leave_the_files_that_flux_packs(flux, tmp_path, patterns):
    root, archive = write(tmp_path / "files", dict.fromkeys(TREE, "")), tmp_path / "files.tgz"
    ignored = "--ignore-paths=" + patterns.replace(" ", ",")
    assert flux("build", "artifact", "--path", root, "--output", archive, ignored).returncode == 0
    with tarfile.open(archive) as packed:
        expected = {member.name for member in packed if member.isfile()}
    assert set(Checkout(root, patterns.replace(" ", "\n")).files(".")) == expected
