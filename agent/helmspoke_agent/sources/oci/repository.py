"""The source kinds `OCIRepository` and `HelmRepository` of type `oci`.

A poll resolves a tag to a digest, and a fetch downloads the layers of that digest.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from helmspoke_agent.sources.disk import archives
from helmspoke_agent.sources.disk.artifact import ArtifactWriter
from helmspoke_agent.sources.errors import (
    Refused,
    invalid,
    printable,
    refused,
    short_list,
    unavailable,
)
from helmspoke_agent.sources.network.urls import parse_url
from helmspoke_agent.sources.oci import cosign
from helmspoke_agent.sources.oci.registry import Layer, Registry
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.remote import (
    DIGEST,
    ArtifactLayout,
    RemoteContext,
    highest_in_range,
    split_revision,
)
from helmspoke_agent.sources.threads import in_thread
from helmspoke_core.api.sources import (
    HelmRepositorySpec,
    LayerSelector,
    OCIRef,
    OCIRepositorySpec,
)

_CHART = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
_CHARTS = (_CHART, "application/tar+gzip")
"""The second is what Helm wrote before version 3.7."""
_PROVENANCE = "application/vnd.cncf.helm.chart.provenance.v1.prov"
_EMPTY = "application/vnd.oci.empty.v1+json"
_UNTITLED = "values.yaml"
_ONE_VERSION = re.compile(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?")
_SHORT_VERSION = re.compile(r"v?\d+(\.\d+)?(-[\w.-]+)?")
"""A range such as `1.2`, which Helm takes for a tag."""


class OCIRepository:
    """The `Remote` for an OCI artifact. A revision is `<tag>@<digest>`, or only a digest."""

    def __init__(self, spec: OCIRepositorySpec, query: Query, context: RemoteContext) -> None:
        self._spec = spec
        self._query = query
        self._context = context
        self._registry = Registry(parse_url(spec.url, "oci"), spec.insecure, query, context)

    async def newest(self) -> str:
        ref = self._spec.ref or OCIRef()
        if ref.digest:
            if not DIGEST.fullmatch(ref.digest):
                raise unavailable("ref.digest must be sha256: and 64 hex digits")
            return ref.digest
        tag = ref.tag or "latest"
        if ref.semver:
            tags = await self._registry.tags()
            if ref.semver_filter:
                tags = await in_thread(_matching, tags, ref.semver_filter)
            tag = await _highest(tags, ref.semver)
        return f"{tag}@{await _digest(self._registry, tag)}"

    async def fetch(self, revision: str, writer: ArtifactWriter) -> ArtifactLayout:
        digest = await _digest_of_revision(self._registry, revision)
        manifests = await self._registry.manifests(digest)  # This finds the login for cosign.
        if self._spec.verify:
            await cosign.verify(self._registry, digest, self._query.credentials, self._context)
        selector = self._spec.layer_selector or LayerSelector()
        wanted = (selector.media_type,) if selector.media_type else _CHARTS
        layers = _select(_only_manifest(manifests, wanted, digest), selector)
        await _pull(self._registry, layers, selector, writer, self._context)
        return ArtifactLayout(packaged=layers[0].media_type == _CHART)


class OCIHelmRepository:
    """The `Remote` for one chart in an OCI registry. A revision is `<version>@<digest>`."""

    def __init__(self, spec: HelmRepositorySpec, query: Query, context: RemoteContext) -> None:
        self._query = query
        self._context = context
        url = parse_url(spec.url, "oci")
        if ".." in query.chart.split("/"):
            raise unavailable(f"{printable(query.chart)} is not a chart's name")
        url = url.with_path(f"{url.path.rstrip('/')}/{query.chart}")
        self._registry = Registry(url, spec.insecure, query, context)

    async def newest(self) -> str:
        wanted = self._query.version or "*"
        # An exact version needs no list of tags, which some registries don't provide.
        exact = _ONE_VERSION.fullmatch(wanted)
        if exact and (digest := await self._registry.digest(wanted.replace("+", "_"))):
            return f"{wanted}@{digest}"
        tags = await self._registry.tags()
        try:
            tag = await _highest(tags, wanted)
        except Refused:
            if wanted not in tags or not _SHORT_VERSION.fullmatch(wanted):
                raise
            tag = wanted
        return f"{tag.replace('_', '+')}@{await _digest(self._registry, tag)}"

    async def fetch(
        self, revision: str, writer: ArtifactWriter, expected: str = ""
    ) -> ArtifactLayout:
        """`expected` is a digest that the manifest or the chart's archive must have."""
        digest = await _digest_of_revision(self._registry, revision)
        manifests = await self._registry.manifests(digest)  # This finds the login for cosign.
        if self._query.credentials.verify:
            await cosign.verify(self._registry, digest, self._query.credentials, self._context)
        layers = _only_manifest(manifests, _CHARTS, digest)
        charts = [layer for layer in layers if layer.media_type in _CHARTS]
        if not charts:
            raise invalid(f"{printable(revision)} is not a Helm chart: publish it with helm push")
        if expected not in ("", digest, charts[0].digest):
            raise invalid(
                f"{self._registry.name}:{revision} does not match the digest {expected} that the "
                "index gives: rebuild the index, or set spec.ignoreDigests on the HelmRepository"
            )
        selector = LayerSelector(media_type=_CHART)
        await _pull(self._registry, charts[:1], selector, writer, self._context)
        return ArtifactLayout(packaged=True)


def _matching(tags: list[str], pattern: str) -> list[str]:
    """The tags that match `pattern`.

    As in Flux, the engine is RE2. Python's own can take exponential time, and block the agent.
    """
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        expression = re2.compile(pattern, options)
    except re2.error:
        raise unavailable("ref.semverFilter is not a valid RE2 regular expression") from None
    return [tag for tag in tags if expression.search(tag)]


async def _highest(tags: list[str], constraint: str) -> str:
    """The tag of the highest version in a range. A tag can't contain `+`, so Helm writes `_`."""
    by_version = {tag.replace("_", "+"): tag for tag in sorted(tags, reverse=True)}
    if (version := await highest_in_range(list(by_version), constraint, strict=True)) is None:
        listed = short_list(by_version.values())
        raise refused(f"no tag is in the range {printable(constraint)}; tags: {listed}")
    return by_version[version]


async def _digest(registry: Registry, tag: str) -> str:
    if digest := await registry.digest(tag):
        return digest
    tags = sorted(await registry.tags(), reverse=True)
    raise refused(f"{registry.name} has no tag {tag}; its tags: {short_list(tags)}")


async def _digest_of_revision(registry: Registry, revision: str) -> str:
    """The digest of a revision. If the revision is only a tag, the registry is asked."""
    name, digest = split_revision(revision)
    return digest or await _digest(registry, name.replace("+", "_"))


def _only_manifest(manifests: list[list[Layer]], wanted: Sequence[str], digest: str) -> list[Layer]:
    """The layers of the one manifest that has a layer of a wanted type, or else of the only one.

    An index may list the same content once for each platform.
    """
    distinct = {
        content: layers
        for layers in manifests
        if (content := tuple(layer.digest for layer in layers if layer.media_type in wanted))
    } or {tuple(layer.digest for layer in layers): layers for layers in manifests}
    if len(distinct) != 1:
        raise invalid(
            f"{digest} is an index of {len(distinct)} different artifacts: select one by "
            "ref.digest of an OCIRepository, or give it a tag of its own"
        )
    return distinct.popitem()[1]


def _select(layers: list[Layer], selector: LayerSelector) -> list[Layer]:
    for layer in layers:
        if layer.media_type == (selector.media_type or _CHART):
            return [layer]
    if selector.media_type:
        types = short_list(dict.fromkeys(layer.media_type for layer in layers))
        raise invalid(f"no layer has the type {printable(selector.media_type)}; types: {types}")
    if chosen := [layer for layer in layers if layer.media_type not in (_PROVENANCE, _EMPTY)]:
        return chosen
    raise invalid("the artifact has no layer with files")


async def _pull(
    registry: Registry,
    layers: list[Layer],
    selector: LayerSelector,
    writer: ArtifactWriter,
    context: RemoteContext,
) -> None:
    size = sum(layer.size for layer in layers)
    context.limits.check("max_artifact_size", size, "the size of the layers")
    async with context.cache.scratch() as scratch:
        for layer in layers:
            await registry.download(layer, scratch / "layer")
            await in_thread(_add, scratch / "layer", layer, selector, len(layers) == 1, writer)


def _add(
    file: Path, layer: Layer, selector: LayerSelector, alone: bool, writer: ArtifactWriter
) -> None:
    """Add a layer to the artifact: unpack it if it is an archive, or else copy it as one file.

    The media type alone doesn't tell which it is, because oras labels a plain file as a tar.
    """
    is_chart = _CHART in (layer.media_type, selector.media_type)
    if selector.operation == "extract" or is_chart or layer.is_folder:
        unpack = True
    elif not layer.title:
        # An archive in an unknown format must fail. If it were copied as one file, all the paths in
        # it would seem to be missing.
        unpack = layer.media_type.endswith(("gzip", "zstd")) or archives.is_binary(file)
    else:
        may_be_archive = alone or layer.media_type.endswith("gzip")
        unpack = may_be_archive and selector.operation != "copy" and archives.is_archive(file)
    if unpack:
        (archives.unpack_chart if is_chart else archives.unpack)(file, writer)
    elif layer.title or alone:
        writer.add_copy(layer.title or _UNTITLED, file)
    else:
        raise invalid(
            f"the layer of type {printable(layer.media_type)} is neither an archive nor a file "
            "with a title: choose one layer with layerSelector"
        )
