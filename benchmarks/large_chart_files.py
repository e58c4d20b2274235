"""Generates a chart with the size and shape of kube-prometheus-stack.

It has that chart's ten CRDs in a subchart, its dashboards, rules and hooks, and about twice its
objects. Each seed gives another chart, with its own API group, names and text.
"""

import json
from string import Template

import yaml

from benchmarks.large_chart_text import Filler
from helmspoke_core.api.base import Json

_FIELDS_OF_CRDS = (1951, 1400, 192, 199, 1567, 1914, 36, 2034, 197, 1352)
"""The described fields in each CRD of kube-prometheus-stack 88.5.3."""
_DASHBOARDS, _RULE_GROUPS = 30, 40
COMPONENTS = 22
"""Each has one Deployment."""

_HELPERS = """\
{{- define "name" -}}
{{ printf "%s-%s" .Release.Name (default .Chart.Name .Values.nameOverride) | trunc 30 }}
{{- end }}
{{- define "labels" -}}
app.kubernetes.io/managed-by: {{ .Release.Service }}
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.Version | replace "+" "_" | quote }}
app.kubernetes.io/part-of: {{ include "name" . }}
chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{ tpl (toYaml .Values.commonLabels) . }}
{{- end }}
"""
_HEAD = Template("""\
---
{{- if semverCompare ">=1.14.0-0" .Capabilities.KubeVersion.GitVersion }}
apiVersion: $version
kind: $kind
metadata:
  name: {{ printf "%s-%s" (include "name" .) "$name" | trunc 63 | trimSuffix "-" }}
  labels:
    {{- include "labels" . | nindent 4 }}
$body
{{- end }}
""")
_RULE = Template("""\
{{- if not (.Values.rules.disabled.$name | default false) }}
    - alert: $name
      annotations:
{{- $$own := dig "$name" (dict) .Values.rules.annotationsOfRules }}
{{- $$shared := default (dict) .Values.rules.annotations }}
{{- $$annotations := mergeOverwrite (dict) $$shared $$own }}
{{- if $$annotations }}
{{ toYaml $$annotations | indent 8 }}
{{- end }}
        {{- if not (hasKey $$annotations "description") }}
        description: '{{`{{`}} $$labels.namespace {{`}}`}}/{{`{{`}} $$labels.pod {{`}}`}}: $text'
        {{- end }}
        {{- if not (hasKey $$annotations "runbook_url") }}
        runbook_url: {{ .Values.rules.runbookUrl }}/{{ lower "$name" }}
        {{- end }}
        {{- if not (hasKey $$annotations "summary") }}
        summary: $summary
        {{- end }}
      expr: $query > $other_query
      for: {{ dig "$name" "for" "15m" .Values.rules.custom }}
      {{- with .Values.rules.keepFiringFor }}
      keep_firing_for: "{{ . }}"
      {{- end }}
      labels:
        severity: {{ dig "$name" "severity" "warning" .Values.rules.custom }}
      {{- if or .Values.rules.labels .Values.rules.labelsOfGroups.$name }}
        {{- with .Values.rules.labels }}
          {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- with .Values.rules.labelsOfGroups.$name }}
          {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
{{- end }}
""")
_DEPLOYMENT = Template("""\
spec:
  replicas: 0
  selector:
    matchLabels: {app: $name}
  template:
    metadata:
      labels:
        app: $name
        {{- include "labels" . | nindent 8 }}
    spec:
      containers:
        - name: main
          image: example:{{ .Chart.Version }}
          env:
            {{- range $$key, $$value := .Values.$name.settings }}
            - name: {{ snakecase $$key | upper }}
              value: {{ tpl $$value $$ | quote }}
            {{- end }}""")
_HOOK = """\
  annotations:
    helm.sh/hook: pre-install,pre-upgrade,post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded"""
_SHARED_VALUES = """\
nameOverride: ""
commonLabels: {release: "{{ .Release.Name }}"}
rules:
  runbookUrl: https://runbooks.example.com/runbooks
  disabled: {}
  annotations: {}
  annotationsOfRules: {}
  labels: {}
  labelsOfGroups: {}
  custom: {}
"""


class _Dumper(yaml.CSafeDumper):
    """Writes a schema as controller-gen does: with no aliases, and long texts as blocks."""

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, "|" if "\n" in text else None
    ),
)


def large_chart(name: str, seed: int) -> dict[str, str]:
    """The chart's files, by path. Its version is 1.0.0."""
    filler, group = Filler(seed), f"{name}.example.com"
    files = {
        **chart_file(name, "1.0.0"),
        "charts/crds/Chart.yaml": "apiVersion: v2\nname: crds\nversion: 0.0.0\n",
        # The real chart has its CRDs a second time, compressed, for a Job that upgrades them.
        "charts/crds/files/crds.txt": filler.random.randbytes(180_000).hex(),
        "README.md": "\n".join(filler.sentence() for _ in range(1000)),
        "templates/_helpers.tpl": _HELPERS,
        "templates/hooks.yaml": _hooks(),
        "values.yaml": _SHARED_VALUES,
    }
    for n, fields in enumerate(_FIELDS_OF_CRDS):
        crd = _crd(group, f"Kind{n}", filler.schema(fields))
        files[f"charts/crds/crds/crd-{n}.yaml"] = yaml.dump(crd, Dumper=_Dumper)
    for n in range(_DASHBOARDS):
        text = json.dumps(filler.dashboard(filler.random.randint(6, 32)), separators=(",", ":"))
        body = f"data:\n  dashboard.json: |-\n    {{{{`{text}`}}}}"
        files[f"templates/dashboards/{n}.yaml"] = _object("v1", "ConfigMap", f"board-{n}", body)
    for n in range(_RULE_GROUPS):
        body = f"spec:\n  groups:\n  - name: group-{n}\n    rules:\n{_rules(filler)}"
        files[f"templates/rules/{n}.yaml"] = _object(f"{group}/v1", "Kind6", f"rules-{n}", body)
    for n in range(COMPONENTS):
        options = [filler.name() for _ in range(60)]
        files["values.yaml"] += _values(filler, f"part{n}", options)
        files[f"templates/parts/{n}.yaml"] = _component(group, f"part{n}", options)
    return files


def chart_file(name: str, version: str) -> dict[str, str]:
    """The `Chart.yaml`. Its version is in a label of every object."""
    dependencies = [{"name": "crds", "version": "0.0.0"}]
    chart = {"apiVersion": "v2", "name": name, "version": version, "dependencies": dependencies}
    return {"Chart.yaml": yaml.safe_dump(chart)}


def _object(version: str, kind: str, name: str, body: str = "") -> str:
    return _HEAD.substitute(version=version, kind=kind, name=name, body=body)


def _crd(group: str, kind: str, schema: Json) -> Json:
    spec = schema | {"required": [], "x-kubernetes-preserve-unknown-fields": True}
    # One character outside Latin-1, as in the real ones, doubles a text's size in Python.
    root = {"description": "A resource \u2013 generated.", "type": "object"}
    version = {"name": "v1", "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "scope": "Namespaced",
            "versions": [
                version | {"schema": {"openAPIV3Schema": root | {"properties": {"spec": spec}}}}
            ],
        },
    }


def _rules(filler: Filler) -> str:
    return "".join(
        _RULE.substitute(
            name=filler.name(),
            text=filler.sentence(),
            summary=filler.sentence(),
            query=filler.query(),
            other_query=filler.query(),
        )
        for _ in range(filler.random.randint(3, 12))
    )


def _values(filler: Filler, name: str, options: list[str]) -> str:
    """A component's values. As in the real file, most of the text is comments."""
    settings = "".join(f'    {filler.name()}: "{filler.words(2)}"\n' for _ in range(12))
    unset = "".join(
        f"  ## {filler.sentence()}\n  ## {filler.sentence()}\n  {option}: {{}}\n\n"
        for option in options
    )
    return f"{name}:\n  settings:\n{settings}{unset}"


def _component(group: str, name: str, options: list[str]) -> str:
    """Six objects. Most of their templates are options that are not set."""
    unset = "".join(
        f"\n  {{{{- with .Values.{name}.{option} }}}}\n  {option}:\n"
        f"    {{{{- tpl (toYaml .) $ | nindent 4 }}}}\n  {{{{- end }}}}"
        for option in options
    )
    rbac = "rbac.authorization.k8s.io"
    rules = "rules:\n- {apiGroups: [''], resources: [pods, nodes], verbs: [get, list, watch]}"
    binding = (
        f"roleRef: {{apiGroup: {rbac}, kind: ClusterRole, name: view}}\n"
        f"subjects: [{{kind: ServiceAccount, name: {name}, namespace: default}}]"
    )
    service = f"spec:\n  clusterIP: None\n  selector: {{app: {name}}}\n  ports: [{{port: 80}}]"
    monitor = "spec:\n  endpoints: [{port: http, path: /metrics}]"
    return "".join(
        [
            _object("v1", "ServiceAccount", name),
            _object(f"{rbac}/v1", "ClusterRole", name, rules),
            _object(f"{rbac}/v1", "RoleBinding", name, binding),
            _object("v1", "Service", name, service + unset),
            _object("apps/v1", "Deployment", name, _DEPLOYMENT.substitute(name=name) + unset),
            _object(f"{group}/v1", "Kind8", name, monitor + unset),
        ]
    )


def _hooks() -> str:
    """With a hook that runs afterwards, Helm renders twice and waits by itself."""
    return "".join(_object("v1", "ServiceAccount", f"hook-{n}", _HOOK) for n in range(2))
