"""Test charts, as dicts from path to content, and the templates that most tests need."""

import json

import yaml

VALUES = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  values: {{ .Values | toJson | quote }}
  chart: {{ .Chart.Name }}-{{ .Chart.Version }}
"""

DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {release: {{ .Release.Name | quote }}}
  template:
    metadata:
      labels: {release: {{ .Release.Name | quote }}}
      annotations: {sandbox.helmspoke.io/outcome: {{ .Values.workload | default "ready" }}}
    spec:
      containers: [{name: main, image: example}]
"""

_OUTPUT = """\
{{- with .Values.output }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-output
data: {{ toJson . }}
{{- end }}
"""

_HOOK = """\
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-NAME
  labels: {release: {{ .Release.Name | quote }}}
  annotations:
    helm.sh/hook: EVENTS
    sandbox.helmspoke.io/outcome: {{ index .Values "NAME" | default "ready" }}
spec:
  restartPolicy: Never
  containers: [{name: main, image: example}]
"""

ECHO = {
    "values.yaml": VALUES,
    "workload.yaml": "{{- if .Values.workload }}\n" + DEPLOYMENT + "{{- end }}\n",
    "output.yaml": _OUTPUT,
    "broken.yaml": "{{ with .Values.broken }}{{ fail . }}{{ end }}",
}
"""The echo chart's templates. Add your own with `ECHO | {"more.yaml": ...}`."""


def objects_in(manifests):
    """The objects in a YAML stream. The pure-Python loader would take a second for the CRDs."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return [each for each in yaml.load_all(manifests, loader) if each]


def hook(events, name="hook"):
    """A template for the hook Pod `<release>-<name>`, whose outcome is the value `name`."""
    return _HOOK.replace("EVENTS", events).replace("NAME", name)


def chart_files(templates=ECHO, *, name="echo", version="1.0.0", values=None, files=None):
    """A chart's files. `templates` go under templates/, and `files` anywhere."""
    return {
        "Chart.yaml": f"apiVersion: v2\nname: {name}\nversion: {version}\n",
        "values.yaml": json.dumps(values or {}, ensure_ascii=False),
        **{f"templates/{path}": text for path, text in templates.items()},
        **(files or {}),
    }
