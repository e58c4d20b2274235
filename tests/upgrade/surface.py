"""Prints what a checkout offers its users: `python surface.py ROOT RELEASED_ROOT`.

Run it with that checkout's Python. It gives `offers`, which a later release must keep, and
`demands`, to which it may not add.
"""

import ast
import importlib
import inspect
import json
import sys
from pathlib import Path

import typer
import yaml

PACKAGES = ("core/helmspoke_core", "sandbox/helmspoke_sandbox", "proto/helmspoke_proto")
MODULES = (
    *(
        f"{part}/helmspoke_{part}/{name}.py"
        for part in ("hub", "agent")
        for name in ("app", "settings")
    ),
    "cli/helmspoke_cli/main.py",
)
LIMITS = (
    "pattern",
    "maxLength",
    "minLength",
    "maxItems",
    "minItems",
    "minimum",
    "maximum",
    "format",
)


class Surface:
    """What one checkout offers its users, and what it demands of them."""

    def __init__(self):
        self.offers, self.demands = [], []

    def demand(self, of, what):
        """`of` is one of the offers. A demand of something that is new breaks nobody."""
        self.demands.append([of, what])

    def schema(self, path, schema):
        if any(rule["rule"] == "false" for rule in schema.get("x-kubernetes-validations", ())):
            return  # It is declared only to be refused, so no stored object has it.
        self.offers += [path, f"{path} is {schema.get('type')}"]
        self.offers += [f"{path} may be {choice}" for choice in schema.get("enum", ())]
        demands = [f"{limit}={schema[limit]}" for limit in LIMITS if limit in schema]
        demands += [f"has {name}" for name in schema.get("required", ())]
        demands += [rule["rule"] for rule in schema.get("x-kubernetes-validations", ())]
        for what in demands:
            self.demand(path, what)
        for name, inner in schema.get("properties", {}).items():
            self.schema(f"{path}.{name}", inner)
        for part in ("items", "additionalProperties"):
            if isinstance(schema.get(part), dict):
                self.schema(f"{path}[]", schema[part])

    def crds(self, root):
        for file in (root / "manifests" / "crds").glob("*.yaml"):
            spec = yaml.safe_load(file.read_text())["spec"]
            kind = f"{spec['names']['kind']}.{spec['group']}"
            self.offers += [f"{kind} is short {name}" for name in spec["names"]["shortNames"]]
            for version in spec["versions"]:
                self.schema(f"{kind}/{version['name']}", version["schema"]["openAPIV3Schema"])

    def charts(self, root):
        for chart in ("hub", "agent"):
            folder = root / "manifests" / chart
            self.schema(f"chart {chart}", json.loads((folder / "values.schema.json").read_text()))
            self.values(f"values {chart}", yaml.safe_load((folder / "values.yaml").read_text()))

    def values(self, path, tree):
        self.offers.append(path)
        for name, inner in tree.items() if isinstance(tree, dict) else ():
            self.values(f"{path}.{name}", inner)

    def command(self, path, command):
        self.offers.append(path)
        for parameter in command.params:
            spellings = [*parameter.opts, *parameter.secondary_opts, parameter.envvar]
            self.offers += [f"{path} {spelling}" for spelling in spellings if spelling]
            choices = parameter.type_descriptor.choices or ()
            self.offers += [f"{path} {parameter.name}={choice}" for choice in choices]
            if parameter.required:
                self.demand(path, parameter.name)
        for name, inner in getattr(command, "commands", {}).items():
            self.command(f"{path} {name}", inner)

    def python(self, root, names_from):
        """The names that the modules of `names_from` define, as this Python imports them."""
        files = [file for package in PACKAGES for file in (names_from / package).rglob("*.py")]
        for file in (*files, *(names_from / module for module in MODULES)):
            parts = file.relative_to(names_from).with_suffix("").parts[1:]
            name = ".".join(parts).removesuffix(".__init__")
            try:
                module = importlib.import_module(name)
            except ImportError:
                continue
            assert Path(module.__file__).is_relative_to(root), module.__file__
            self.offers.append(name)
            for defined in defined_names(file):
                if hasattr(module, defined):
                    self.member(f"{name}.{defined}", getattr(module, defined), deep=True)

    def member(self, path, value, *, deep=False):
        self.offers.append(path)
        if deep and inspect.isclass(value):
            fields = [
                *getattr(value, "model_fields", ()),
                *getattr(value, "__dataclass_fields__", ()),
            ]
            own = [base for base in value.__mro__ if base.__module__.startswith("helmspoke")]
            for name in {*fields, *(name for base in own for name in vars(base))}:
                if not name.startswith(("_", "model_")):
                    self.member(f"{path}.{name}", getattr(value, name, None))
        if getattr(value, "__module__", "").startswith("helmspoke") and callable(value):
            self.signature(path, value)

    def signature(self, path, function):
        if fields := getattr(function, "model_fields", None):
            for name in (name for name, field in fields.items() if field.is_required()):
                self.demand(path, name)
            return
        try:
            parameters = inspect.signature(function).parameters.values()
        except ValueError:  # It is an exception with no constructor of its own.
            return
        for position, each in enumerate(parameters):
            by_position = "" if each.kind is each.KEYWORD_ONLY else f"{position}: "
            if not each.name.startswith("_"):
                self.offers.append(f"{path}({by_position}{each.name})")
            if each.default is each.empty and each.kind not in (
                each.VAR_POSITIONAL,
                each.VAR_KEYWORD,
            ):
                self.demand(path, each.name)


def defined_names(file):
    for node in ast.parse(file.read_text()).body:
        targets = getattr(node, "targets", [getattr(node, "target", node)])
        for target in (part for each in targets for part in getattr(each, "elts", [each])):
            name = getattr(target, "id", getattr(target, "name", "_"))
            if not name.startswith("_") and name != "log":
                yield name


def main(root, names_from):
    from helmspoke_cli.main import app

    surface = Surface()
    surface.crds(root)
    surface.charts(root)
    surface.command("helmspoke", typer.main.get_command(app))
    surface.python(root, names_from)
    json.dump({"offers": surface.offers, "demands": surface.demands}, sys.stdout)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
