"""Plans a migration from Helm: writes specs that adopt a cluster's releases unchanged."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from shlex import join
from urllib.parse import urlsplit

from helmspoke_cli.migrate import plan
from helmspoke_cli.migrate.helm_input import InstalledRelease
from helmspoke_cli.migrate.helm_integers import integers_of
from helmspoke_cli.migrate.plan import ClusterFlags, MigrationPlan, MigrationStep, Notes, Severity
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import CONFIG_MAP, HELM_RELEASE, HELM_REPOSITORY, Key
from helmspoke_core.api.names import shorten
from helmspoke_core.faults import UserError
from helmspoke_helm.storage.record import Record
from helmspoke_helm.values.paths import Path, format_path

_FLUX_LABEL = "helm.toolkit.fluxcd.io/name:"
_OUR_CHARTS = ("helmspoke-agent", "helmspoke-hub")


@dataclass(frozen=True, slots=True)
class HelmOptions:
    """The flags of `migrate helm`, which supply what Helm's records don't say."""

    cluster: str
    repositories: Mapping[str, str] = field(default_factory=dict)
    """The repository's address for each chart. The empty key is for all other charts."""
    include_values: bool = False
    suffix: str = ""
    rehearse: bool = False
    cluster_flags: ClusterFlags = field(default_factory=ClusterFlags)


def repositories(given: Sequence[str]) -> dict[str, str]:
    """Parse the `--repo` flags."""
    found = {}
    for text in given:
        match = re.fullmatch(r"(?:([^=:/]+)=)?((?:https?|oci)://[^\s/]\S*)", text)
        if match is None or not _is_address(match[2]):
            raise UserError(
                "--repo must be URL or CHART=URL, with an http://, https:// or oci:// address "
                "that holds no password: a credential goes in the source's secretRef"
            )
        found[match[1] or ""] = match[2]
    return found


def _is_address(url: str) -> bool:
    try:
        return "@" not in urlsplit(url).netloc
    except ValueError:
        return False


def plan_helm(installed: Sequence[InstalledRelease], options: HelmOptions) -> MigrationPlan:
    """The plan for these releases. `installed` must be sorted by key."""
    sources: dict[Key, Json] = {}
    releases: dict[Key, Json] = {}
    notes, secrets, config_maps = [], [], []
    for _, histories in groupby(installed, lambda each: each.record.key):
        each, *duplicates = histories
        record = each.record
        if each.owned or record.chart.get("name") in _OUR_CHARTS:
            continue
        about = _notes(each, duplicates, options)
        if about.has(Severity.LEFT_OUT):
            notes += about.entries
            continue
        integers = integers_of(record, about, through_helm=not options.include_values)
        notes += about.entries
        source = _source(record, options)
        if source["spec"]["url"]:
            sources[Key.of(source)] = source
        spec = _spec(record, Key.of(source).name, options) | _values(record, integers, options)
        if record.config and not options.include_values:
            secrets.append(_save_values(each, integers, options.cluster_flags))
        elif integers:
            data = {_integer_key(n): str(number) for n, number in enumerate(integers.values())}
            config_maps.append(CONFIG_MAP.body(_integers_map(record, options), data=data))
        if about.has(Severity.SUSPENDED):
            spec["suspend"] = True
        key = Key(record.key.namespace, record.key.name + options.suffix)
        spec = plan.rehearsal(spec) if options.rehearse else spec
        releases[record.key] = HELM_RELEASE.body(key, spec=spec)
    objects = [*sources.values(), *config_maps, *releases.values()]
    return MigrationPlan(
        objects, notes, list(_steps(objects, secrets, options)) if releases else []
    )


def _notes(
    installed: InstalledRelease, duplicates: Sequence[InstalledRelease], options: HelmOptions
) -> Notes:
    record = installed.record
    notes, chart = Notes(f"Helm release {record.key}"), record.chart.get("name", "")
    if _FLUX_LABEL in record.manifest:
        notes.add(Severity.LEFT_OUT, (), "Flux installed it: use `helmspoke migrate flux`")
        return notes
    for duplicate in duplicates:
        text = f"histories on {installed.place} and on {duplicate.place}: delete the obsolete one"
        notes.add(Severity.SUSPENDED, (), text)
    if not _address(chart, options):
        text = f"Helm doesn't record where a chart came from: pass --repo {chart}=URL"
        notes.add(Severity.SUSPENDED, ("spec", "chart"), text)
    if installed.newest_status != "deployed":
        text = (
            f"its newest revision is {installed.newest_status}, so adoption would run Helm, with "
            f"the chart and values of revision {record.revision}"
        )
        notes.add(Severity.SUSPENDED, (), text)
    return notes


def _address(chart: str, options: HelmOptions) -> str:
    return options.repositories.get(chart) or options.repositories.get("", "")


def _source(record: Record, options: HelmOptions) -> Json:
    """A HelmRepository. It is named after its address, so a namespace's releases share it."""
    chart = record.chart.get("name", "")
    url = _address(chart, options)
    name = _name_for(url or chart)
    if any(other != url and _name_for(other) == name for other in options.repositories.values()):
        name += f"-{hashlib.sha256(url.encode()).hexdigest()[:6]}"
    key = Key(record.key.namespace, shorten(name, 253))
    kind = {"type": "oci"} if url.startswith("oci://") else {}
    return HELM_REPOSITORY.body(key, spec={"url": url, **kind})


def _name_for(address: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", "".join(urlsplit(address)[1:3]).lower()))


def _spec(record: Record, source: str, options: HelmOptions) -> Json:
    chart = {
        "chart": record.chart.get("name", ""),
        "version": record.chart.get("version", ""),
        "sourceRef": {"kind": "HelmRepository", "name": source},
    }
    return {
        "cluster": options.cluster,
        "releaseName": record.key.name,
        "adopt": True,
        "chart": {"spec": chart},
    }


def _values(record: Record, integers: Mapping[Path, int], options: HelmOptions) -> Json:
    """The spec's fields for the values. Only a `targetPath` gives a chart an integer."""
    if options.include_values or not record.config:
        name = _integers_map(record, options).name
        holder = {"kind": "ConfigMap", "name": name, "location": "Hub"}
        fields, entries = plan.inline_values(record.config), []
    else:
        # Never optional: without the Secret, adoption would upgrade to the chart's defaults.
        holder = {"kind": "Secret", "name": _values_secret(record), "location": "Target"}
        fields, entries = {}, [holder]
    entries += [
        holder | {"valuesKey": _integer_key(n), "targetPath": format_path(path)}
        for n, path in enumerate(integers)
    ]
    return fields | ({"valuesFrom": entries} if entries else {})


def _values_secret(record: Record) -> str:
    return f"{record.key.name}-helmspoke-values"


def _integers_map(record: Record, options: HelmOptions) -> Key:
    return Key(record.key.namespace, f"{record.key.name}{options.suffix}-helmspoke-integers")


def _integer_key(number: int) -> str:
    return f"integer-{number}"


def _save_values(
    installed: InstalledRelease, integers: Mapping[Path, int], cluster_flags: ClusterFlags
) -> str:
    """The shell command that copies a release's values into a Secret. It shows none of them.

    It is not a single pipe. If Helm failed in a pipe, the Secret would be created with no values.
    """
    record, (driver, stored_in) = installed.record, installed.place
    namespace, name = record.key

    def get(what: str, *flags: str) -> str:
        read = cluster_flags.command("helm", "get", what, "-n", stored_in, name)
        return f"$(HELM_DRIVER={driver} {join([*read, f'--revision={record.revision}', *flags])})"

    reads, keys = [f"values={get('values', '-o', 'json')}"], ["--from-file=values.yaml=/dev/stdin"]
    for n, path in enumerate(integers):
        steps = " ".join(map(json.dumps, path))
        template = f'{{{{index .Release.Config {steps} | printf "%.0f"}}}}'
        reads.append(f"n{n}={get('all', '--template', template)}")
        keys.append(f'--from-literal={_integer_key(n)}="$n{n}"')
    write = cluster_flags.command("kubectl", "create", "secret", "generic", "-n", namespace)
    apply = cluster_flags.command("kubectl", "apply", "--server-side", "-f", "-")
    return (
        f'{" && ".join(reads)} && printf %s "$values" | {join([*write, _values_secret(record)])} '
        f"{' '.join(keys)} --dry-run=client -o json | {join(apply)}"
    )


def _steps(
    objects: Sequence[Json], secrets: Sequence[str], options: HelmOptions
) -> Iterator[MigrationStep]:
    yield plan.hub_preparation(objects)
    if not options.rehearse:
        yield MigrationStep(
            "Stop whatever runs Helm on these releases, such as a pipeline. If it has run since "
            "this command did, run this command again, or adoption would undo its work."
        )
    if secrets:
        text = f"On {options.cluster}, put each release's values in a Secret. They stay there."
        yield MigrationStep(text, secrets)
    if options.rehearse:
        yield plan.READ_REHEARSAL
        return
    yield plan.REHEARSE
    releases = (each for each in objects if each["kind"] == "HelmRelease")
    yield plan.adoption(Key.of(each) for each in releases if not each["spec"].get("suspend"))
