"""The source kind `HelmRepository`, over HTTP. Its index lists each chart version's archive."""

from contextlib import AbstractAsyncContextManager, suppress

from yarl import URL

from helmspoke_agent.sources.disk import archives
from helmspoke_agent.sources.disk.artifact import ArtifactWriter
from helmspoke_agent.sources.errors import invalid, printable, short_list, unavailable
from helmspoke_agent.sources.helm_repository.index import ChartVersion, Index
from helmspoke_agent.sources.network import http
from helmspoke_agent.sources.network.credentials import for_other_host, read_login
from helmspoke_agent.sources.network.urls import display_url, exact_url, parse_url, same_origin
from helmspoke_agent.sources.oci.repository import OCIHelmRepository
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.remote import (
    ArtifactLayout,
    RemoteContext,
    highest_in_range,
    split_revision,
)
from helmspoke_agent.sources.threads import in_thread
from helmspoke_core.api.sources import HelmRepositorySpec
from helmspoke_core.faults import Fault

# What Helm sends. Without it, GitHub's API answers with a description of a release's file.
_ACCEPT_ARCHIVE = {"Accept": "application/gzip,application/octet-stream"}


class HelmRepository:
    """The `Remote` for one chart of a Helm repository. A revision is `<version>@<digest>`.

    The digest is the one that the index gives. If it gives none, the revision is only the version.
    """

    def __init__(self, spec: HelmRepositorySpec, query: Query, context: RemoteContext) -> None:
        if query.credentials.verify:
            raise unavailable("only charts in an OCI registry can be verified: remove verify")
        self._spec = spec
        self._query = query
        self._context = context
        self._login = read_login(query.credentials.auth, parse_url(spec.url, "http", "https"))
        url = exact_url(spec.url)
        self._url = url.with_user(None).with_path(
            f"{url.raw_path.rstrip('/')}/index.yaml", encoded=True, keep_query=True
        )
        self._index = Index(self._url, query, context, self._get)

    async def newest(self) -> str:
        versions = await self._index.poll()
        # An entry that Helm skips is used only if Helm would find no other.
        for candidates in ([each for each in versions if each.valid], versions):
            names = [each.version for each in candidates]
            if chosen := await highest_in_range(names, self._query.version.strip() or "*"):
                digest = candidates[names.index(chosen)].digest
                return f"{chosen}@{digest}" if digest else chosen
        raise self._no_version(f"in the range {self._query.version}", versions)

    async def fetch(self, revision: str, writer: ArtifactWriter) -> ArtifactLayout:
        version = await self._find(revision)
        expected = "" if self._spec.ignore_digests else version.digest
        if version.url.startswith("oci://"):
            return await self._fetch_from_registry(version, expected, writer)
        # Plain HTTP is safe for an archive that is verified.
        url = self._archive_url(version.url, allow_plain=bool(expected))
        async with self._context.cache.scratch() as scratch:
            async with self._get(url, _ACCEPT_ARCHIVE, allow_plain=bool(expected)) as response:
                if response.status != 200:
                    self._index.forget()
                    raise http.status_fault(response, self._withheld(url))
                digest = await http.save_body(
                    response, scratch / "chart", writer.limits, "max_artifact_size"
                )
            if expected not in ("", digest):
                raise _wrong_digest(display_url(url), expected)
            await in_thread(archives.unpack_chart, scratch / "chart", writer)
        return ArtifactLayout(packaged=True)

    def _archive_url(self, reference: str, *, allow_plain: bool) -> URL:
        """As in Helm, a relative URL gets the repository's query, which may be a signature."""
        url = http.resolve_link(self._url, reference, allow_plain=allow_plain)
        if self._url.raw_query_string and not exact_url(reference).absolute:
            return url.join(URL(f"?{self._url.raw_query_string}", encoded=True))
        return url

    async def _fetch_from_registry(
        self, version: ChartVersion, expected: str, writer: ArtifactWriter
    ) -> ArtifactLayout:
        """Fetch a chart that the index lists as `oci://host/path/chart[:tag][@digest]`."""
        url = parse_url(version.url, "oci")
        tagged, _, manifest = url.name.partition("@")
        chart, _, tag = tagged.partition(":")
        spec = HelmRepositorySpec(
            url=str(url.parent),
            timeout=self._spec.timeout,
            insecure=(self._url.scheme, self._url.host) == ("http", url.host),
        )
        credentials = self._query.credentials
        if not self._spec.pass_credentials:
            credentials = for_other_host(credentials)
        query = Query(self._query.name, spec, credentials, chart)
        registry = OCIHelmRepository(spec, query, self._context)
        return await registry.fetch(manifest or tag or version.version, writer, expected=expected)

    async def _find(self, revision: str) -> ChartVersion:
        name, digest = split_revision(revision)

        def find(versions: list[ChartVersion]) -> ChartVersion | None:
            fitting = (v for v in versions if name in ("", v.version) and digest in ("", v.digest))
            return max(fitting, key=lambda version: version.valid, default=None)

        # The content of a digest never changes, so the index from the last poll is good enough.
        with suppress(Fault):
            if digest and (found := find(await self._index.last_polled())):
                return found
        versions = await self._index.poll()
        if found := find(versions):
            return found
        if any(version.version == name for version in versions):
            raise unavailable(
                f"{printable(revision)} is gone: that version was published again, with another "
                "digest"
            )
        raise self._no_version(revision, versions)

    def _get(
        self, url: URL, headers: dict[str, str], *, allow_plain: bool = False
    ) -> AbstractAsyncContextManager[http.Response]:
        client = self._context.http_client(self._query)
        if not self._is_trusted(url):
            client = client.for_other_host()
        elif self._login:
            headers = {**headers, "Authorization": f"Basic {self._login.basic}"}
        return client.request(url, headers, allow_plain=allow_plain, login_within_host=True)

    def _is_trusted(self, url: URL) -> bool:
        as_secure = url.scheme in ("https", self._url.scheme)
        return same_origin(url, self._url) or (self._spec.pass_credentials and as_secure)

    def _withheld(self, url: URL) -> str:
        """An explanation for an error message, if the credentials were not sent to `url`."""
        withheld = self._login and not self._is_trusted(url)
        why = "another host gets credentials only with passCredentials, and never less securely"
        return why if withheld else ""

    def _no_version(self, wanted: str, versions: list[ChartVersion]) -> Fault:
        return unavailable(
            f"chart {printable(self._query.chart)} has no version {printable(wanted)}; "
            f"its versions: {short_list(version.version for version in versions)}"
        )


def _wrong_digest(address: str, expected: str) -> Fault:
    return invalid(
        f"{address} does not match the digest {expected} that the index gives: rebuild the index, "
        "or set spec.ignoreDigests on the HelmRepository to use the chart unchecked, as Helm does"
    )
