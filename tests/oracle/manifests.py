"""Odd but ordinary templates, by name. Plain Helm installs each, under both apply methods."""

import json

from tests.harness import chart_files

GROUP = "oracle.example.test"

CRD = f"""\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: samples.{GROUP}}}
spec:
  group: {GROUP}
  scope: Namespaced
  names: {{kind: Sample, plural: samples}}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}
"""


def manifest(kind, body="", metadata="", name="NAME", api="v1"):
    """An object whose name is that of its row. `metadata` is more lines for that map."""
    more = "".join(f"  {line}\n" for line in metadata.splitlines())
    return f"apiVersion: {api}\nkind: {kind}\nmetadata:\n  name: {name}\n{more}{body}"


def _indented(text, width=2):
    return "".join(" " * width + line if line.strip() else line for line in text.splitlines(True))


def config(data="a: b\n", metadata="", name="NAME"):
    return manifest("ConfigMap", f"data:\n{_indented(data)}", metadata, name)


def sample(spec):
    """A custom resource, which takes any content."""
    return manifest("Sample", f"spec:\n{_indented(spec)}", api=f"{GROUP}/v1")


def deployment(container="", pod="", metadata="", template=""):
    spec = (
        "spec:\n  replicas: 0\n  selector: {matchLabels: {app: NAME}}\n  template:\n"
        f"    metadata:\n      labels: {{app: NAME}}\n{_indented(template, 6)}"
        f"    spec:\n{_indented(pod, 6)}      containers:\n"
        f"      - name: main\n        image: example:1\n{_indented(container, 8)}"
    )
    return manifest("Deployment", spec, metadata, api="apps/v1")


def annotated(*lines):
    return config(metadata="annotations:\n" + _indented("\n".join(lines)))


def _item(name):
    return (
        f"- {json.dumps({'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': name}})}\n"
    )


def _then_another(first):
    return f"{first}---\n{config(name='NAME-2')}"


_HOOK = "annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}"
_ROLE = "rbac.authorization.k8s.io/v1"

SCALARS = {
    "dates": config(
        "day: 2031-04-05\nshort: 2031-4-5\ntime: 2031-04-05 10:00:00\n",
        "labels: {since: 2031-04-05}",
    ),
    "times": config("zone: 2031-04-05T10:00:00.50+02:00\nclock: 12:30:45\nport: 80:80\n"),
    "no": manifest("ServiceAccount", "automountServiceAccountToken: no\n"),
    "words": sample("all: [y, n, Y, N, yes, No, on, OFF, True, ~, Null, yEs, =, <<]\n"),
    "quoted-words": config(
        "a: 'y'\nb: \"no\"\nc: '1e3'\nd: '0o17'\ne: '~'\nf: ''\ng: '1_0'\nh: '.inf'\n"
    ),
    "word-keys": sample("on: 1\nn: 2\n8080: 3\n0x10: 4\n1.50: 5\n2031-04-05: 6\n'y': 7\n'<<': 8\n"),
    "integers": sample("all: [0640, 0o17, 089, 0x1F, 0b11, 1_000, +1, -0, 25000000]\n"),
    "large-integers": sample(
        "a: 9007199254740993\nb: -9223372036854775808\nc: 9223372036854775807\n"
    ),
    "floats": sample("all: [1.0, 1.10, .5, 1e3, 1.5e-9, 2.5e+07, 1e+30, 0.1234567890123456]\n"),
    "octal-mode": deployment(
        pod="volumes: [{name: a, secret: {secretName: a, defaultMode: 0440}}]\n"
    ),
    "quantities": deployment(
        "resources: {limits: {cpu: 0.5, memory: 1024Mi}, requests: {cpu: 1e-1}}\n"
    ),
    "tags": sample("a: !!str 1\nb: !!int '2'\nc: !!float 3\nd: !custom text\ne: !!binary aGk=\n"),
    "binary": manifest("ConfigMap", "binaryData: {a: AAEC/w==, b: '1234'}\n"),
    "secret": manifest("Secret", "data:\n  a: |\n    aGVs\n    bG8=\nstringData: {b: '0089'}\n"),
    "emoji": config('a: 🚀\nb: "\\U0001F680"\nc: |\n  go 🚀\nd: é日本\n', "annotations: {a: 🚀}"),
    "escapes": config('a: "\\0\\a\\e\\_\\L\\P\\uFEFF"\nb: "a\\r\\nb\\r\\n"\nc: "\\tx\\n"\n'),
    "punctuation": config(
        "a: '- a'\nb: 'a: b'\nc: 'a #b'\nd: '*a'\ne: '---'\nf: '%a'\ng: $(A) ${B}\n"
    ),
    "long-line": config(f"words: {'word  ' * 12_000}end\nsolid: {'x' * 70_000}\n"),
}

BLOCKS = {
    "literal": config("a: |\n  one\n\n    two\n  ---\n  # three\nb: |-\n  one\n  two\nc: d\n"),
    "literal-kept": config("a: |+\n  one\n\n\nb: c\n"),
    "literal-indented": sample("all:\n- |2\n    one\n  two\n- - |\n\n    late\n- end\n"),
    "literal-spaces": config("a: |\n  one  \n  \ttwo\t\nb: c\n"),
    "literal-last": config("a: |\n  one\n"),
    "stripped-before-separator": _then_another(config("a: |-\n  one\n  two\n")),
    "literal-before-comment": _then_another(config("a: |\n  one\n") + "# end\n"),
    "folded": config("a: >\n  one\n  two\n\n  three\nb: >-\n  one\n  two\nc: d\n"),
    "continued": config("a: one\n  two\n\n  three\nb: 'one\n\n  two'\nc: \"one\\\n  two\"\n"),
}

STRUCTURE = {
    "anchors": sample("a: &a {x: 1, w: [&n no]}\nb: *a\nc: *n\n"),
    "merge-keys": sample(
        "a: &a {x: 1, z: 1}\nb:\n  x: 2\n  <<: *a\n  z: 2\nc: {<<: [{x: 3}, *a]}\n"
    ),
    "shared-labels": manifest("ConfigMap", "data: *all\n", "labels: &all {a: b}"),
    "shared-annotations": deployment(
        metadata="annotations: &all {a: b}", template="annotations: *all\n"
    ),
    "merged-annotations": config(metadata="labels: &all {a: b}\nannotations:\n  <<: *all"),
    "repeated-keys": config("a: first\na: second\n", "labels:\n  a: first\n  a: second"),
    "repeated-maps": config(
        metadata="labels: {a: b}\nlabels: {c: d}\nannotations: {a: b}\nannotations: {c: d}"
    ),
    "null-metadata": config(metadata="labels:\nannotations:\nnamespace:\ncreationTimestamp: null"),
    "empty-metadata": config(metadata="labels: {}\nannotations: {}"),
    "null-entries": config("a:\nb: null\n", "labels:\n  a:\nannotations:\n  a:\n  b: ~"),
    "null-fields": deployment("env:\nresources:\nargs: []\nsecurityContext: {}\n", "volumes:\n"),
    "null-items": sample("a:\n- 1\n-\n- null\nb: [[], {}]\n"),
    "tabs": config("a:\tb\t# note\nc: 'd\te'\n"),
    "crlf": _then_another(config("a: |\n  one\n  two\nb: c\n")).replace("\n", "\r\n"),
    "byte-order-mark": "\ufeff" + config(),
    "json": json.dumps(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "NAME"}, "data": {"a": "é"}},
        indent="\t",
    ),
    "comments": f"# one\n---\n# two\n--- # three\n{config()}# four\n---\n---\n\n",
    "nothing": "# only a comment\n",
    "null-document": f"null\n---\n{config()}",
    "document-end": f"{config()}...\n---\n{config(name='NAME-2')}...\n",
    "glued-separator": f"{config()}---{config(name='NAME-2')}",
    "list": f"apiVersion: v1\nkind: List\nitems:\n{_item('NAME')}{_item('NAME-2')}",
    "empty-list": "apiVersion: v1\nkind: List\nitems: []\n",
    "null-list": "apiVersion: v1\nkind: ConfigMapList\nitems:\n",
    "typed-list": f"apiVersion: v1\nkind: ConfigMapList\nitems:\n{_item('NAME')}"
    "- metadata: {name: NAME-2}\n",
}

KUSTOMIZE = {
    "local-config": annotated('config.kubernetes.io/local-config: "true"'),
    "origin": annotated("config.kubernetes.io/origin: 'path: a'"),
    "function": annotated("config.kubernetes.io/function: 'container: {image: example}'"),
    "internal": annotated("internal.config.kubernetes.io/previousNames: a,b"),
    "hash-suffix": annotated(
        "internal.config.kubernetes.io/needsHashSuffix: enabled",
        "kustomize.config.k8s.io/behavior: merge",
    ),
    "directives": sample("a: {$patch: delete}\nb: [{$patch: replace}, {name: a}]\n"),
    "odd-containers": sample(
        "containers: [a, {image: {name: example}}]\n"
        "template: {spec: text}\nvolumes: {a: b, image: c}\n"
    ),
    "one-port-twice": manifest(
        "Service",
        "spec:\n  clusterIP: None\n  ports:\n"
        "  - {name: a, port: 53}\n  - {name: b, port: 53, protocol: UDP}\n",
    ),
    "references": manifest("ServiceAccount", metadata="namespace: {{ .Release.Namespace }}")
    + "---\n"
    + manifest(
        "RoleBinding",
        "roleRef: {kind: Role, name: NAME}\nsubjects: [{kind: ServiceAccount, name: NAME}]\n",
        api=_ROLE,
    ),
    "hook-and-resource": manifest("ServiceAccount", metadata=_HOOK)
    + "---\n"
    + manifest("ServiceAccount", "automountServiceAccountToken: off\n"),
    "two-hooks": config("a: first\n", _HOOK)
    + "---\n"
    + config("a: second\n", _HOOK.replace("pre-", "post-")),
    "unknown-hook": annotated("helm.sh/hook: crd-install"),
    "kept": annotated("helm.sh/resource-policy: keep"),
}

RESTORED = {
    "literal-at-end-of-file": config("a: |\n  one"),
    "literal-before-separator": _then_another(config("a: |-\n  one\nb: |\n  one\n  two\n")),
    "literal-in-a-list": _then_another(sample("a:\n- |-\n  one\n- |\n  one\n")),
    "literal-with-emoji": _then_another(config("a: |\n  go 🚀\n")),
    "literal-with-spaces": _then_another(config("a: |\n  one \n  two\n")),
    "literal-kept-last": _then_another(config("a: |+\n  one\n\n")),
    "literal-in-hook": config("a: |-\n  one\n", _HOOK) + "---\n" + config("a: |\n  one"),
    "folded-before-separator": _then_another(config("a: >\n  one\n  two\n")),
    "folded-indented": config("a: >\n  one\n    two\n  three\nb: c\n"),
    "aliased-annotations": config(metadata="labels: &all {a: b}\nannotations: *all"),
    "null-in-flow": sample("a: {b: , c: '', d: 1}\n"),
}
"""Helm changes these on their way to a post-renderer, and the agent's changes them back."""

EVERYWHERE = SCALARS | BLOCKS | STRUCTURE | KUSTOMIZE | RESTORED

CLIENT_SIDE = {
    "long-key": sample(f"? {'k' * 1500}\n: 1\n{'w ' * 100}w: 2\n"),
    "empty-key": sample("'': a\n"),
    "control-characters": config('a: "\\x7f\\N\\x9f"\n'),
    "one-variable-twice": deployment(
        "env: [{name: A, value: a}, {name: B}, {name: A, value: b}]\n"
    ),
    "unknown-field": deployment("unknown: true\n"),
    "generated-name": config(metadata=_HOOK.replace("hook-succeeded", "hook-failed")).replace(
        "name: NAME", "generateName: NAME-"
    ),
}
"""Server-side apply refuses these."""

SERVER_SIDE = {"one-object-twice": f"{config()}---\n{config()}"}
"""Client-side apply refuses these."""

NOT_INSTALLED = {
    "kustomization": manifest(
        "Kustomization", "resources: [a]\n", api="kustomize.config.k8s.io/v1beta1"
    ),
    "kind-like-a-list": manifest("AllowList", "spec: {a: no}\n", api=f"{GROUP}/v1"),
    "two-namespaces": config(metadata="namespace: a") + "---\n" + config(metadata="namespace: b"),
    "default-namespace": config(metadata="namespace: default") + "---\n" + config(metadata=_HOOK),
    "cluster-wide-twice": manifest("ClusterRole", metadata=f"namespace: a\n{_HOOK}", api=_ROLE)
    + "---\n"
    + manifest("ClusterRole", api=_ROLE),
}
"""These are only rendered: they need other kinds, or two releases would share their objects."""

REWRITTEN_BY_HELM = {
    "hook-in-list": "apiVersion: v1\nkind: List\nitems:\n-\n" + _indented(config(metadata=_HOOK)),
    "reader-annotations": annotated(
        "config.kubernetes.io/path: a", "config.kubernetes.io/index: '7'"
    ),
}
"""Helm itself changes these for any post-renderer, which can't undo that."""


def chart_of(rows):
    templates = {f"{name}.yaml": text.replace("NAME", f"x-{name}") for name, text in rows.items()}
    return chart_files(templates, name="odd", files={"crds/samples.yaml": CRD})
