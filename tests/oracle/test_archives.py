"""A chart's archive gives the objects that Helm renders from it, however it was packed."""

import gzip
import io
import tarfile

import pytest

from helmspoke_core.faults import Fault
from tests.oracle.rendering import Refused, template
from tests.sources.publishing import CHART_LAYER, Link, chart, sha256, tar, tgz, under
from tests.sources.queries import git_query, helm_query, load_chart, oci_query

pytestmark = pytest.mark.usefixtures("tools")

_FILES = """\
kind: ConfigMap
apiVersion: v1
metadata: {name: files}
data:
  files: |
    {{- range $name, $content := .Files }}
    {{ $name }} {{ toString $content | sha256sum }}
    {{- end }}
"""
FILES = chart(files={"templates/files.yaml": _FILES, "files/a.txt": "a"})
APP = under("app", FILES)
SUB = under("sub", chart("sub"))


def backslashes(files):
    return {path.replace("/", "\\"): content for path, content in files.items()}


def packed_as(kind, files, **options):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", format=kind, **options) as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(content.encode())
            archive.addfile(member, io.BytesIO(content.encode()))
    return buffer.getvalue()


_LONG = {f"app/files/{'d' * 90}/{'f' * 90}": "long"}
_WITHOUT_END = tar(APP).rstrip(b"\0")
_WITHOUT_END += bytes(-len(_WITHOUT_END) % 512)

ARCHIVES = {
    "backslashes": tgz(backslashes(APP)),
    "backslashes in some paths": tgz(
        {(p.replace("/", "\\") if "templates" in p else p): c for p, c in APP.items()}
    ),
    "a backslash, then slashes": tgz({p.replace("/", "\\", 1): c for p, c in APP.items()}),
    "a slash, then a backslash": tgz(APP | {"app/files\\b.txt": "b"}),
    "a byte after gzip": tgz(APP) + b"\n",
    "text after gzip": tgz(APP) + b"-----BEGIN PGP SIGNATURE-----\n",
    "zeros after gzip": tgz(APP) + bytes(700),
    "text after tar": gzip.compress(tar(APP) + b"more"),
    "two gzip members": gzip.compress(tar(APP)[:700]) + gzip.compress(tar(APP)[700:]),
    "two archives": tgz(APP) + tgz({"app/files/late": "late"}),
    "no end": gzip.compress(_WITHOUT_END),
    "pax": packed_as(tarfile.PAX_FORMAT, APP | _LONG, pax_headers={"comment": "1" * 40}),
    "gnu": packed_as(tarfile.GNU_FORMAT, APP | _LONG),
    "ustar": packed_as(tarfile.USTAR_FORMAT, APP | _LONG),
    "another folder name": tgz(under("other-1.0.0", FILES)),
    "a dot as folder": tgz(under(".", FILES)),
    "a leading slash": tgz(under("", FILES)),
    "two folders": tgz({(p.replace("app", "b") if "files" in p else p): c for p, c in APP.items()}),
    "folder entries": tgz(
        {"app": Link("", tarfile.DIRTYPE), "app/x": Link("", tarfile.DIRTYPE)} | APP
    ),
    "unclean paths": tgz(APP | {"app/files//b": "b", "app/./c": "c", "app/files/../d": "d"}),
    "a path twice": tgz(APP | {"app/./values.yaml": "a: 2\n"}),
    "odd names": tgz(APP | {"app/files/é 日本 🚀": "a", "app/files/a:b*": "b", "app/.hidden": "c"}),
    "macOS files": tgz(APP | {"app/._Chart.yaml": b"\0\5", "__MACOSX/app/._files": b"\0\5"}),
    "links": tgz(
        APP
        | {
            "app/files/soft": Link("a.txt"),
            "app/files/hard": Link("app/files/a.txt", tarfile.LNKTYPE),
        }
        | {"app/README.md": Link("../README.md"), "app/pipe": Link("", tarfile.FIFOTYPE)}
    ),
    "byte-order marks": tgz({path: f"\ufeff{content}" for path, content in APP.items()}),
    "a chart in its files": tgz(APP | under("app/example", chart("example"))),
    "a packed subchart": tgz(APP | {"app/charts/sub-1.0.0.tgz": tgz(backslashes(SUB)) + b"\n"}),
    "subcharts in subcharts": tgz(
        APP | {"app/charts/b.tgz": tgz(under("b", chart("b", files={"charts/s.tgz": tgz(SUB)})))}
    ),
    "hidden subcharts": tgz(
        APP
        | under("app/charts/_old", chart("old"))
        | {"app/charts/.keep": "", "app/charts/_a.tgz": ""}
    ),
    "a provenance file": tgz(
        APP | {"app/charts/s.tgz": tgz(SUB), "app/charts/s.tgz.prov": "signed"}
    ),
    "an archive as a file": tgz(APP | {"app/files/s.tgz": tgz(SUB)}),
}


@pytest.fixture
def from_git(sources, git_server, repo):
    def load(archive):
        commit = repo.commit({"app.tgz": archive})
        return load_chart(sources, git_query(git_server, repo), commit, path="app.tgz")

    return load


@pytest.fixture
def from_index(sources, file_server, helm_repo):
    def load(archive):
        helm_repo.add(digest=sha256(archive)[7:])
        (helm_repo.folder / "app-1.0.0.tgz").write_bytes(archive)
        return load_chart(sources, helm_query(file_server, helm_repo))

    return load


@pytest.fixture
def from_registry(sources, registry, oci_repo):
    def load(archive):
        digest = oci_repo.push_layers([(CHART_LAYER, archive, "")])
        return load_chart(sources, oci_query(registry, oci_repo), digest)

    return load


@pytest.fixture
def helms(tmp_path):
    def render(archive):
        (tmp_path / "app.tgz").write_bytes(archive)
        return template(tmp_path / "app.tgz")

    return render


@pytest.mark.parametrize("name", ARCHIVES)
async def test_an_archive_is_read_as_helm_reads_it(from_index, helms, name):
    expected = helms(ARCHIVES[name])
    assert len(expected) > 1
    assert template((await from_index(ARCHIVES[name])).path) == expected


async def test_every_source_reads_an_archive_in_the_same_way(from_git, from_index, from_registry):
    odd = ARCHIVES["backslashes in some paths"] + b"\n"
    found = [await from_git(tgz(APP)), await from_git(odd), await from_index(odd)]
    assert len({each.digest for each in (*found, await from_registry(odd))}) == 1


@pytest.mark.parametrize(
    "files", [FILES, under("./app", FILES), APP | {"._app": ""}], ids=["flat", "./app", "._app"]
)
async def test_some_layouts_that_helm_refuses_are_read_too(from_index, helms, files):
    with pytest.raises(Refused):
        helms(tgz(files))
    assert template((await from_index(tgz(files))).path) == helms(tgz(APP))


@pytest.mark.parametrize(
    ("archive", "message"),
    [
        (tgz(APP | {"app/../../a": ""}), "leaves the artifact"),
        (tgz(APP | {"app\\..\\..\\a": ""}), "leaves the artifact"),
        (tgz(APP | {"app/../a": ""}), "leaves the artifact"),
        (tgz(APP)[:-8] + bytes(8) + b"\n", "damaged"),
        (gzip.compress(_WITHOUT_END + bytes(512) + tar({"app/a": ""})), "damaged"),
    ],
    ids=["slashes", "backslashes", "one level", "checksum", "a header of zeros"],
)
async def test_a_harmful_archive_is_refused(from_index, archive, message):
    with pytest.raises(Fault, match=message):
        await from_index(archive)
