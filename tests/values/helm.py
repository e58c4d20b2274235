"""Asks the real Helm which values a chart sees."""

import base64
import json
import re
import subprocess
import tempfile
from pathlib import Path

from helmspoke_helm.values import compose

# Prints each value with its Go type, and each string as hex, so that nothing is lost on the way.
DESCRIBE = """
{{- define "describe" -}}
  {{- if kindIs "map" . -}}
    {"map": [{{ range $k, $v := . }}["{{ printf "%x" $k }}", {{ template "describe" $v }}],{{ end }}
    null]}
  {{- else if kindIs "slice" . -}}
    {"list": [{{ range . }}{{ template "describe" . }},{{ end }} null]}
  {{- else if kindIs "string" . -}}
    {"string": "{{ printf "%x" . }}"}
  {{- else -}}
    {"{{ kindOf . }}": "{{ printf "%v" . }}"}
  {{- end -}}
{{- end -}}
# seen {{ include "describe" .Values | b64enc }}
"""


class HelmRefused(Exception):
    """Helm failed on the input."""


class Helm:
    """The real Helm, with a folder for the charts that it renders."""

    def __init__(self, program, home):
        self.program = program
        self.home = home

    def run(self, *arguments, stdin=b""):
        environment = {"HOME": str(self.home), "KUBECONFIG": str(self.home / "none")}
        done = subprocess.run(
            [self.program, *arguments], input=stdin, capture_output=True, env=environment
        )
        if done.returncode:
            raise HelmRefused(done.stderr.decode(errors="replace"))
        return done.stdout.decode()

    def chart(self, template, **files):
        folder = Path(tempfile.mkdtemp(dir=self.home))
        (folder / "templates").mkdir()
        (folder / "Chart.yaml").write_text("{apiVersion: v2, name: probe, version: 1.0.0}")
        (folder / "templates" / "probe.yaml").write_text(template)
        for name, text in files.items():
            (folder / name).write_text(text)
        return folder

    def sees(self, *files, flags=(), defaults=""):
        """A chart's `.Values`, in which a Go float64 is a float and an int64 an int."""
        chart = self.chart(DESCRIBE, **{"values.yaml": defaults})
        folder = Path(tempfile.mkdtemp(dir=self.home))
        for number, data in enumerate(files):
            (folder / str(number)).write_bytes(data)
        arguments = [f"--values={folder / str(number)}" for number in range(len(files))]
        output = self.run("template", chart, *arguments, *flags)
        return _undescribe(json.loads(base64.b64decode(re.search(r"# seen (\S+)", output)[1])))

    def sees_composed(self, composed, defaults=""):
        return self.sees(composed.file, flags=composed.flags, defaults=defaults)

    def evaluate(self, expression, cases):
        """The result of a template expression, with each case as `.`."""
        line = f"# result {{{{ {expression} | toString | b64enc }}}}"
        chart = self.chart(f"{{{{ range .Values.cases }}}}\n{line}\n{{{{ end }}}}")
        output = self.run("template", chart, "-f", "-", stdin=compose([{"cases": cases}], []).file)
        return [base64.b64decode(text).decode() for text in re.findall("# result ?(.*)", output)]


def _undescribe(described):
    ((kind, content),) = described.items()
    match kind:
        case "map":
            return {bytes.fromhex(key).decode(): _undescribe(item) for key, item in content[:-1]}
        case "list":
            return [_undescribe(item) for item in content[:-1]]
        case "string":
            return bytes.fromhex(content).decode()
        case "invalid":
            return None
    return {"float64": float, "int64": int, "bool": json.loads}[kind](content)


def exactly(values):
    """A form to compare, in which 1, 1.0 and True differ, and so do 0.0 and -0.0."""
    return json.dumps(values, sort_keys=True)
