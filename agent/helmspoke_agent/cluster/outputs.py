"""Creates, reads and deletes a release's outputs: the objects that `spec.produces` names.

An entry that has `fields` is left to field_outputs.py.
"""

import contextlib
from collections.abc import Collection, Mapping

from helmspoke_agent.cluster.target import Target
from helmspoke_core.api.kinds import CONFIG_MAP, DATA_KINDS, Key
from helmspoke_core.api.release import Produced, ReleaseSpec
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import KubeError
from helmspoke_core.kube.data import encode, read_data
from helmspoke_core.report import MAX_OUTPUT_BYTES
from helmspoke_helm.manifests import ObjectRef, belongs_to, helm_ownership, is_kept


def key_of(produced: Produced, release: Key) -> Key:
    return Key(produced.namespace or release.namespace, produced.name)


def copied_whole(spec: ReleaseSpec) -> list[Produced]:
    """The outputs that are the data of a ConfigMap or Secret."""
    return [produced for produced in spec.produces if not produced.fields]


async def create_missing(
    target: Target, spec: ReleaseSpec, known_to_exist: Collection[ObjectRef] = ()
) -> dict[Key, str]:
    """Create each missing ConfigMap empty, for a Job or the chart to fill. Returns their UIDs.

    A Secret is never created. That would break a chart that sets its type, or that looks it up.
    """
    created = {}
    for produced in copied_whole(spec):
        key = key_of(produced, target.release)
        if produced.kind != "ConfigMap" or ObjectRef("v1", "ConfigMap", *key) in known_to_exist:
            continue
        if await target.kube.get_meta(CONFIG_MAP, key):
            continue
        try:
            body = CONFIG_MAP.body(key, helm_ownership(target.release))
            created[key] = (await target.kube.create(CONFIG_MAP, body))["metadata"]["uid"]
        except KubeError as error:
            if error.status not in (404, 409):  # The chart may be about to create its namespace.
                raise
    return created


async def delete_created(target: Target, created: Mapping[Key, str]) -> None:
    """Delete the ConfigMaps that `create_missing` created, except those marked to be kept."""
    for key, uid in created.items():
        body = await target.kube.get(CONFIG_MAP, key)
        if body is None or body["metadata"]["uid"] != uid or is_kept(body):
            continue
        # `created` comes from the owner record, which others in the release's namespace can write.
        # So an object in another namespace must itself say that it belongs to the release.
        if key.namespace == target.release.namespace or belongs_to(body, target.release):
            await target.kube.delete(CONFIG_MAP, key, uid=uid)


async def read_all(target: Target, spec: ReleaseSpec) -> dict[str, dict[str, str]]:
    """The data of every output, in base64. Raises a `Fault` for the first that is not complete."""
    return for_report({each.name: await _read(target, each) for each in copied_whole(spec)})


async def read_complete(target: Target, spec: ReleaseSpec) -> dict[str, dict[str, str]]:
    """Like `read_all`, but without the outputs that are not complete."""
    found: dict[str, dict[str, bytes]] = {}
    report = {}
    for each in copied_whole(spec):
        with contextlib.suppress(Fault):
            data = await _read(target, each)
            report = for_report(found | {each.name: data})
            found[each.name] = data
    return report


def for_report(found: Mapping[str, Mapping[str, bytes]]) -> dict[str, dict[str, str]]:
    """The data of the outputs in base64. Raises `Fault` if a report could not hold it."""
    if sum(len(value) for data in found.values() for value in data.values()) > MAX_OUTPUT_BYTES:
        raise Fault(
            Reason.OUTPUTS_PENDING,
            f"The outputs exceed {MAX_OUTPUT_BYTES >> 20} MiB together: export less, with `keys`",
        )
    return {name: encode(data) for name, data in found.items()}


async def _read(target: Target, produced: Produced) -> dict[str, bytes]:
    kind, key = DATA_KINDS[produced.kind], key_of(produced, target.release)
    if produced.kind == "Secret" and not target.cluster.settings.allow_secret_export:
        raise Fault(
            Reason.OUTPUTS_PENDING,
            f"Secret {key} may not leave this cluster: run its agent with --allow-secret-export, "
            "or remove it from produces",
        )
    body = await target.kube.get(kind, key)
    data = read_data(kind, body) if body else {}
    if body is None:
        problem = "does not exist"
    elif empty := [name for name in produced.keys if not data.get(name)]:
        problem = f"has no value for {', '.join(empty)}"
    elif not any(data.values()):
        problem = "is empty"
    else:
        return {name: data[name] for name in produced.keys or data}
    raise Fault(
        Reason.OUTPUTS_PENDING,
        f"Waiting for {kind.name} {key}, which {problem}: the chart, or a Job or operator of it, "
        "must fill it",
    )
