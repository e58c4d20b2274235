"""Finds the references to ConfigMaps and Secrets whose names kustomize ends with a hash."""

import re
from collections.abc import Iterator, Sequence

from helmspoke_cli.migrate.flux_collection import Manifest
from helmspoke_cli.migrate.flux_fields import section
from helmspoke_cli.migrate.flux_findings import Doubt
from helmspoke_cli.migrate.plan import Severity
from helmspoke_cli.migrate.repository.substitution import ENCRYPTED, decoded
from helmspoke_core.api.base import Json

_HASH = re.compile("-[2456789bcdfghkmt]{10}$")


def with_hash_doubts(manifests: Sequence[Manifest]) -> list[Manifest]:
    """The same manifests, with a doubt for each generated name that one refers to."""
    generated = {
        name: _doubt(each.body, name)
        for each in manifests
        if each.body.get("kind") in ("ConfigMap", "Secret")
        if _HASH.search(name := str(section(each.body, "metadata").get("name")))
    }
    return [m.doubted(*filter(None, map(generated.get, _names(m.body)))) for m in manifests]


def _doubt(body: Json, name: str) -> Doubt:
    data = map(str, section(body, "data").values())
    if body["kind"] == "Secret" and any(ENCRYPTED in decoded(value) for value in data):
        text = (
            f"the hash in the name of Secret {name} is wrong, as Flux decrypts the content first: "
            "take the name from the cluster"
        )
        return Doubt(Severity.SUSPENDED, text)
    text = (
        f"kustomize names {body['kind']} {name} after its content. An edit renames it, and Flux "
        "may prune this one: let kustomize build the new spec too, or set disableNameSuffixHash"
    )
    return Doubt(Severity.DIFFERS, text)


def _names(body: Json) -> Iterator[str]:
    """The names in a spec's references."""
    pending = [value for key, value in section(body, "spec").items() if key != "values"]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            yield str(node.get("name"))
        pending += (
            node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        )
