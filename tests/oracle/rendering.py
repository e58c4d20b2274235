"""Runs `helm template`, with or without the agent's post-renderer."""

import os
import re
from collections import defaultdict

from helmspoke_agent.helm import postrender
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_helm.lists import items_of
from helmspoke_helm.values import parse_values
from helmspoke_helm.values.composition import compose
from helmspoke_helm.values.writing import write_values
from tests.harness import run


class Refused(Exception):
    """Helm failed."""


def template(chart, *flags, plugins=""):
    """The objects and hooks of each template, by its path, in Helm's order."""
    env = os.environ | {"HELM_PLUGINS": str(plugins)}
    done = run("helm", "template", "web", chart, *flags, env=env, check=False)
    if done.returncode:
        raise Refused(done.stderr)
    _, *parts = re.split(r"^---\n# Source: (.*)\n", done.stdout, flags=re.M)
    found = defaultdict(list)
    for path, text in zip(parts[::2], parts[1::2], strict=True):
        if body := parse_values(text.encode(), path):
            items = items_of(body)
            found[path] += [body] if items is None else items
    return found


def post_rendered(chart, scratch, fields, *flags):
    spec = ReleaseSpec.model_validate({"cluster": "east", **fields})
    plugins = postrender.install_plugin(scratch / "plugins")
    inputs = postrender.TemplateInputs(Key("default", "web"), chart, compose([], []))
    with postrender.renderer(spec, scratch, inputs) as plugin:
        try:
            return template(chart, *plugin.flags, *flags, plugins=plugins)
        except Refused as error:
            raise Refused(plugin.explain(str(error))) from None


def exactly(objects):
    """Objects as text, in which `true` is not 1. Empty labels or annotations count as none."""
    return [
        write_values(
            body
            | {
                "metadata": {
                    k: v
                    for k, v in body["metadata"].items()
                    if v or k not in ("labels", "annotations")
                }
            }
        ).decode()
        for body in objects
    ]
