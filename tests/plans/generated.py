"""Generates charts, values and post-renderers, and random changes to them."""

import copy

from tests.harness import chart_files

_LABELS = """\
  labels:
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
    {{- range $key, $value := .Values.labels }}
    {{ $key }}: {{ quote $value }}
    {{- end }}
"""
_SETTINGS = f"""\
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
{_LABELS}data:
  site: {{{{ .Values.site | quote }}}}
  local: {{{{ .Values.local | quote }}}}
  app.ini: |
    [main]
    {{{{- range .Values.lines }}}}
    {{{{ . }}}}
    {{{{- end }}}}
"""
_WORKLOAD = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  {{- with .Values.replicas }}
  replicas: {{ . }}
  {{- end }}
  selector: {matchLabels: {app: app}}
  template:
    metadata:
      labels: {app: app}
      annotations: {checksum/settings: {{ toJson .Values.lines | sha256sum | quote }}}
    spec:
      containers:
        - name: main
          image: example:{{ .Values.tag }}
          args: {{ toJson .Values.args }}
          resources: {limits: {cpu: {{ quote .Values.cpu }}}}
          env:
            - {name: FIXED, value: VARIANT}
            {{- range $name, $value := .Values.env }}
            - {name: {{ $name }}, value: {{ quote $value }}}
            {{- end }}
"""
_OPTIONAL = {
    "service.yaml": """\
apiVersion: v1
kind: Service
metadata: {name: app}
spec:
  selector: {app: app}
  ports:
    {{- range .Values.ports }}
    - {name: p{{ . }}, port: {{ . }}}
    {{- end }}
""",
    "secret.yaml": """\
apiVersion: v1
kind: Secret
metadata: {name: keys}
data:
  fixed: {{ b64enc "VARIANT-of-the-chart" }}
  {{- range $name, $value := .Values.env }}
  {{ $name }}: {{ printf "key-of-%s" $value | b64enc }}
  {{- end }}
""",
    "kept.yaml": """\
apiVersion: v1
kind: ConfigMap
metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}
data: {variant: VARIANT}
""",
    "accounts.yaml": """\
{{- range .Values.accounts }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: account-{{ . }}}
{{- end }}
""",
    "revision.yaml": """\
apiVersion: v1
kind: ConfigMap
metadata: {name: revision}
data: {number: "{{ .Release.Revision }}", upgraded: "{{ .Release.IsUpgrade }}"}
""",
}
_WORDS = ("red", "green", "blue", "007", "true")


class Generated:
    """The chart and the template of one set. `change` edits them at random."""

    def __init__(self, rng):
        self.rng = rng
        self.version, self.variant, self.optional = 1, "one", set(_OPTIONAL) - {"revision.yaml"}
        self.values = {"site": "${cluster.name}", "unused": 0}
        self.more = {}
        for name in self._choices():
            self._change_value(name)

    def files(self):
        templates = {"settings.yaml": _SETTINGS, "workload.yaml": _WORKLOAD}
        templates |= {name: _OPTIONAL[name] for name in sorted(self.optional)}
        templates = {
            name: text.replace("VARIANT", self.variant) for name, text in templates.items()
        }
        return chart_files(templates, name="generated", version=f"1.0.{self.version}")

    def template(self):
        return copy.deepcopy({"values": self.values, **self.more})

    def change_chart(self):
        self.version += 1
        self.variant = self.rng.choice(("one", "two"))
        self.optional ^= set(self.rng.sample(sorted(_OPTIONAL), 2))

    def change_values(self):
        for name in self.rng.sample(sorted(self._choices()), self.rng.randint(1, 4)):
            self._change_value(name)

    def change_post_renderers(self):
        word = self.rng.choice(_WORDS)
        patch = f'[{{"op": "add", "path": "/data/patched", "value": "{word}"}}]'
        steps = [
            {"patches": [{"target": {"name": "settings"}, "patch": patch}]},
            {"images": [{"name": "example", "newName": f"mirror-{word}"}]},
        ]
        self.more["postRenderers"] = [{"kustomize": step} for step in self._some(steps)]
        self.more["commonMetadata"] = {"labels": dict.fromkeys(self._some(["a", "b"]), word)}

    def _change_value(self, name):
        self.values[name] = self._choices()[name]()

    def _choices(self):
        rng, some = self.rng, self._some
        return {
            "labels": lambda: {key: rng.choice(_WORDS) for key in some(["team", "a.io/tier"])},
            "lines": lambda: [f"{key} = {rng.choice(_WORDS)}" for key in some("abcde")],
            "env": lambda: {key: rng.choice(_WORDS) for key in some(["A", "B", "C"])},
            "args": lambda: ["run", *some(["-v", "-x", "--fast"])],
            "ports": lambda: [80, *some([81, 82])],
            "accounts": lambda: some("xyz"),
            "replicas": lambda: rng.randint(0, 2),
            "tag": lambda: rng.randint(1, 3),
            "cpu": lambda: rng.choice(("1", "1000m", "500m")),  # The first two are the same.
            "unused": lambda: rng.randint(0, 1000),
        }

    def _some(self, items):
        return [item for item in items if self.rng.random() < 0.5]
