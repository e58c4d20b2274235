"""Archives, Git trees and charts that escape their folder or exceed a limit are refused."""

import gzip
import tarfile

import pytest

from tests.sources.publishing import FLUX_LAYER, Link, chart, tar, tgz, under
from tests.sources.queries import (
    bad_artifact,
    git_query,
    load_chart,
    not_ready,
    oci_query,
    query,
    read,
)

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.fixture
def outside(tmp_path):
    """A folder outside the cache, which must stay as it is."""
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "private").write_text("private")
    yield folder
    assert [(file.name, file.read_text()) for file in folder.iterdir()] == [("private", "private")]


@pytest.mark.parametrize("path", ["../../../../../outside/private", "{}/private", "a/../../b"])
async def test_an_entry_that_leaves_the_artifact_is_refused(
    sources, registry, oci_repo, outside, path
):
    path = path.format(outside)
    for layer in ((FLUX_LAYER, tgz({path: "planted"}), ""), ("text/yaml", b"planted", path)):
        oci_repo.push_layers([layer])
        with bad_artifact("leaves the artifact"):
            await read(sources, oci_query(registry, oci_repo))


async def test_nothing_is_written_through_a_link(sources, registry, oci_repo, outside):
    oci_repo.push({"out": Link(str(outside)), "out/private": "planted"})
    with bad_artifact("lies under a link"):
        await read(sources, oci_query(registry, oci_repo))
    oci_repo.push({"values.yaml": Link(f"{outside}/private"), "./values.yaml": "own"})
    assert await read(sources, oci_query(registry, oci_repo)) == "own"


@pytest.mark.parametrize("kind", ["git", "oci"])
async def test_links_are_followed_only_inside_the_artifact(
    sources, git_server, repo, registry, oci_repo, outside, kind
):
    files = {
        "env/prod/values.yaml": "prod",
        "current": Link("env/prod"),
        "env/alias.yaml": Link("../current/../prod/values.yaml"),
        "absolute": Link(f"{outside}/private"),
        "env/up": Link("../../../../../../outside"),
        "here": Link("."),
        "loop": Link("loop"),
        "dangling": Link("nowhere"),
    }
    (repo.commit if kind == "git" else oci_repo.push)(files)
    asked = git_query(git_server, repo) if kind == "git" else oci_query(registry, oci_repo)
    revision = await sources.newest(asked)
    for path in ("current/values.yaml", "env/alias.yaml", "/env/./prod/values.yaml"):
        assert await read(sources, asked, path, revision) == "prod"
    for path, message in {
        "absolute": "a link that leaves the artifact",
        "env/up/private": "a link that leaves the artifact",
        "here/../entry.json": "leaves the artifact",
        "../entry.json": "leaves the artifact",
        "absent/../../entry.json": "leaves the artifact",
        "loop": "a loop of links",
        "dangling": "whose target does not exist",
        "a\0b": "a character that no file name can",
    }.items():
        with bad_artifact(message):
            await read(sources, asked, path, revision)


async def test_a_hard_link_is_a_link_like_any_other(sources, registry, oci_repo, outside):
    inside, out = Link("a/file", tarfile.LNKTYPE), Link(f"{outside}/private", tarfile.LNKTYPE)
    oci_repo.push(
        {"a/file": "it", "./b/c/in": inside, "out": out, "pipe": Link("", tarfile.FIFOTYPE)}
    )
    assert await read(sources, oci_query(registry, oci_repo), "b/c/in") == "it"
    with bad_artifact("leaves the artifact"):
        await read(sources, oci_query(registry, oci_repo), "out")
    with bad_artifact("a device or a pipe"):
        await read(sources, oci_query(registry, oci_repo), "pipe")


def nested(levels):
    files = chart()
    for _ in range(levels):
        files = chart(files={"charts/sub.tgz": tgz(under("sub", files))})
    return files


def doubling_links(levels):
    links = {f"d{n}/{side}": Link(f"../d{n + 1}") for n in range(levels) for side in "ab"}
    return links | {f"d{levels}/file": ""}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"templates/a.yaml": Link("../../outside")}, "a link that leaves the artifact"),
        ({"files/self": Link("..")}, "a link to a folder that holds it"),
        ({"charts/sub.tgz": tgz({"../a": ""})}, "charts/sub.tgz: .* leaves the artifact"),
        ({"charts/sub.tgz": tgz({"sub/zeros": bytes(2 * 10**6)})}, "--max-artifact-size"),
        ({"zeros": bytes(2 * 10**6)}, "--max-artifact-size=1000000"),
        ({str(n): "" for n in range(301)}, "--max-artifact-files=300"),
        (doubling_links(30), "--max-artifact-files=300"),
        ({"a/" * 65 + "file": ""}, "--max-artifact-depth=64"),
        ({"a" * 300: ""}, "too long"),
        ({"link": Link("a" * 2000)}, "too long a target"),
        ({"a" * 10**5: ""}, "a header is too large"),
        (nested(11), "--max-artifact-nesting=10"),
        ({"Chart.yaml": LAUGHS}, "Chart.yaml .*raise"),
        ({"Chart.yaml": "#" * 200_000}, "--max-source-file-size=100000"),
        ({"Chart.yaml": "{name: a, version: 1.0.0, dependencies: 3}"}, "must be a list"),
        ({".helmignore": "**/a"}, "a pattern that Helm refuses"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_harmful_chart_is_refused(limited, registry, oci_repo, files, message):
    sources = await limited(
        max_artifact_size=10**6, max_artifact_files=300, max_source_file_size=10**5
    )
    oci_repo.push(chart() | files)
    with bad_artifact(message):
        await load_chart(sources, oci_query(registry, oci_repo))


WHOLE = tar({"first.yaml": "a: 1", "values.yaml": "b: 2"})


@pytest.mark.parametrize(
    "archive",
    [
        gzip.compress(WHOLE)[:-9],
        gzip.compress(WHOLE)[:-8] + bytes(8),
        gzip.compress(WHOLE[:1024] + b"x" + WHOLE[1025:]),
        gzip.compress(WHOLE[:1100]),
        gzip.compress(WHOLE[:1538]),
        WHOLE[:1024],
    ],
    ids=["gzip cut", "checksum", "bad header", "header cut", "content cut", "no end"],
)
async def test_a_damaged_archive_is_never_one_with_fewer_files(
    sources, registry, oci_repo, archive
):
    oci_repo.push_layers([(FLUX_LAYER, archive, "")])
    with bad_artifact("damaged"):
        await read(sources, oci_query(registry, oci_repo))


async def test_git_trees_that_escape_or_explode_are_refused(limited, git_server, repo):
    sources = await limited(max_artifact_files=1000, max_artifact_size=10**6)
    asked = git_query(git_server, repo)
    blob = repo.git("hash-object", "-w", "--stdin", stdin=b"planted")
    tree = repo.tree([(100644, "file", blob)])
    repo.commit_tree(repo.tree([(40000, "..", tree)]))
    with bad_artifact("leaves the artifact|Invalid repository path"):
        await read(sources, asked)

    for _ in range(9):
        tree = repo.tree([(40000, str(number), tree) for number in range(10)])
    repo.commit_tree(tree)
    with bad_artifact("--max-artifact-files=1000"):
        await read(sources, asked)

    zeros = repo.git("hash-object", "-w", "--stdin", stdin=bytes(10**7))
    repo.commit_tree(repo.tree([(100644, "zeros", zeros)]))
    with bad_artifact("the unpacked size .* --max-artifact-size"):
        await read(sources, asked)


@pytest.mark.parametrize("field", ["branch", "tag", "name", "commit"])
@pytest.mark.parametrize("ref", ["--upload-pack=true", "a:refs/heads/b", "a\nb", "refs/*", "a..b"])
async def test_a_ref_that_is_not_a_name_never_reaches_git(sources, git_server, field, ref):
    with not_ready("not a valid name|names no commit"):
        await sources.newest(query("GitRepository", url=git_server.url, ref={field: ref}))
    with not_ready("not a valid name|names no commit"):
        await read(
            sources, query("GitRepository", url=git_server.url), revision=f"{ref}@{'1' * 40}"
        )
    assert not git_server.requests


@pytest.mark.parametrize(
    ("kind", "url"),
    [
        ("GitRepository", "ssh://-oProxyCommand=true/repo"),
        ("GitRepository", "ssh://%2DoProxyCommand=true@{}/repo"),
        ("GitRepository", "ssh://{}/--upload-pack=true"),
        ("GitRepository", "http://{}/a%0Ahost=other"),
        ("GitRepository", "http://user:wr0ng-s3cr3t@127.0.0.1:port/a"),
        ("HelmRepository", "http:///index"),
        ("OCIRepository", "oci://--key=a/b"),
        ("OCIRepository", "oci://{}/app:1.0.0"),
        ("OCIRepository", "oci://{}"),
    ],
)
async def test_a_url_that_is_not_an_address_is_refused(sources, git_server, kind, url):
    with not_ready("URL is not valid|not a repository's name"):
        await sources.newest(query(kind, url=url.format(git_server.host)))
    assert not git_server.requests


@pytest.mark.parametrize("url", ["file://{}", "{}", "ext::true", "--upload-pack=true", "-oa:b"])
async def test_a_submodule_can_name_no_local_path_or_program(
    sources, git_server, new_repo, repo, url
):
    local = new_repo()
    repo.commit({}, {"sub": (url.format(local.folder), local.commit({"private": ""}))})
    with not_ready("submodule sub: the URL is not valid"):
        await read(sources, git_query(git_server, repo, recurseSubmodules=True), "sub/private")


async def test_submodules_nest_only_so_deep(limited, git_server, repo):
    commit = repo.commit({})
    for name in "ab":
        commit = repo.commit({}, {name: (f"../{repo.name}", commit)})
    with bad_artifact("--max-artifact-nesting=1"):
        sources = await limited(max_artifact_nesting=1)
        await read(sources, git_query(git_server, repo, recurseSubmodules=True))


async def test_no_pattern_takes_for_ever(sources, registry, oci_repo):
    name = "a" * 100
    oci_repo.push(chart(files={".helmignore": "*a" * 40 + "b", name: ""}), name)
    with not_ready("no tag is in the range"):
        ref = {"semver": "*", "semverFilter": "(a+)+b"}
        await sources.newest(oci_query(registry, oci_repo, ref=ref))
    found = await load_chart(sources, oci_query(registry, oci_repo, ref={"tag": name}))
    assert (found.path / name).exists()
