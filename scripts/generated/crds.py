"""Generates the CustomResourceDefinitions from the API models."""

import yaml

from generated import ROOT, Files
from helmspoke_core.api.crds import DEFINITIONS, crd

_FOLDER = ROOT / "manifests" / "crds"
_NOTICE = "# Generated from the API models by `make generate`.\n"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def files() -> Files:
    names = [f"{definition.kind.plural}.yaml" for definition in DEFINITIONS]
    for name, definition in zip(names, DEFINITIONS, strict=True):
        text = yaml.dump(crd(definition), Dumper=_Dumper, sort_keys=False, width=100)
        yield _FOLDER / name, _NOTICE + text
    # The file has no suffix, so that `kubectl apply -f` on the folder skips it.
    yield _FOLDER / "Kustomization", _NOTICE + yaml.safe_dump({"resources": sorted(names)})
