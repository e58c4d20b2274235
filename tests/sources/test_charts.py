"""Building a chart from a source: dependencies, .helmignore, values files and digests."""

import json
import re

import pytest
import yaml

from helmspoke_sandbox.publish import read_files, write_files
from tests.sources import servers
from tests.sources.publishing import Link, chart, run, tgz, under
from tests.sources.queries import (
    bad_artifact,
    git_query,
    helm_query,
    load_chart,
    not_ready,
    oci_query,
)
from tests.sources.servers import LOGIN

pytestmark = pytest.mark.usefixtures("tools")


def rendered(folder):
    """The data of each ConfigMap that Helm renders, by name."""
    objects = yaml.safe_load_all(run("helm", "template", folder))
    return {item["metadata"]["name"]: item["data"] for item in objects if item}


def needs(name, repository, version="1.x", **more):
    return {"name": name, "repository": repository, "version": version, **more}


@pytest.fixture
def from_git(sources, git_server, repo):
    """Commits files, and loads the chart at `charts/app`."""

    async def load(files, path="./charts/app", **options):
        asked = git_query(git_server, repo)
        return await load_chart(sources, asked, repo.commit(files), path=path, **options)

    return load


@pytest.fixture
def from_oci(sources, registry, oci_repo):
    return lambda files: load_chart(sources, oci_query(registry, oci_repo), oci_repo.push(files))


async def test_the_digest_follows_what_helm_would_load(from_oci):
    sub = under("sub", chart("sub"))
    base = chart(files={".helmignore": "*.md\nci/\n", "charts/sub.tgz": tgz(sub)})
    digest = (await from_oci(base)).digest
    same = [
        {"README.md": "ignored", "ci/a": "ignored", "templates/.swap": "", "charts/_old/a": ""},
        {"charts/sub.tgz": tgz(dict(reversed(sub.items())), mtime=9)},
        {"values.yaml": "\ufeffa: 1\n"},
        {"values.yaml": Link("ci/values.yaml"), "ci/values.yaml": "a: 1\n"},
    ]
    different = [
        {"values.yaml": "a: 2\n"},
        {"files/empty": ""},
        {"files/other": ""},
        {"charts/sub.tgz": tgz(sub | {"sub/README.md": "packed, and so loaded"})},
    ]
    assert {(await from_oci(base | change)).digest for change in same} == {digest}
    digests = {(await from_oci(base | change)).digest for change in different}
    assert len(digests - {digest}) == len(different)


async def test_a_commit_elsewhere_keeps_the_digest_and_a_linked_file_changes_it(from_git):
    files = chart(files={"templates/shared.yaml": Link("../../../shared/cm.yaml")})
    shared = "kind: ConfigMap\napiVersion: v1\nmetadata: {name: shared}\ndata: {v: one}\n"
    first = await from_git(under("charts/app", files) | {"shared/cm.yaml": shared})
    assert (await from_git({"README.md": "news"})).digest == first.digest
    changed = await from_git({"shared/cm.yaml": shared.replace("one", "two")})
    assert changed.digest != first.digest
    assert rendered(changed.path)["shared"] == {"v": "two"}


@pytest.mark.parametrize(
    "rules",
    [
        "*.md\n# note\n\n  docs/  \r\n/top.txt",
        "a/*.txt\n?.md\n\\[x]\nkeep.md/",
        "[a-c]*\n[^a-z]*.txt\n*/b/",
        "*.md\n!keep.md",
        "!*[^t]",
    ],
)
async def test_helmignore_leaves_out_what_helm_leaves_out(from_oci, tmp_path, rules):
    names = [
        "a.md",
        "keep.md",
        "top.txt",
        "a/top.txt",
        "a/b/c.txt",
        "docs/x",
        "x/docs",
        "[x]",
        "9.txt",
    ]
    listing = "{{- range $name, $_ := .Files }}\n# file {{ $name }}{{ end }}\n"
    files = chart(
        files=dict.fromkeys(names, "") | {".helmignore": rules, "templates/l.yaml": listing}
    )

    def loaded(folder):
        return set(re.findall("# file (.*)", run("helm", "template", folder))) - {".helmignore"}

    try:
        expected = loaded(write_files(tmp_path / "chart", files))
    except AssertionError as refusal:
        assert "Chart.yaml" in str(refusal)
        with bad_artifact("helmignore leaves out Chart.yaml"):
            await from_oci(files)
    else:
        assert expected < set(names)
        ours = (await from_oci(files)).path
        assert set(read_files(ours)) & set(names) == expected == loaded(ours)


async def test_a_helmignore_hides_nothing_that_was_packed_or_vendored(
    sources, file_server, helm_repo, from_git
):
    helm_repo.add("db", files={".helmignore": "*.txt", "a.txt": "packed"})
    packed = await load_chart(sources, helm_query(file_server, helm_repo, "db"))
    assert {"a.txt", ".helmignore"} & set(read_files(packed.path)) == {"a.txt"}

    dependency = needs("db", f"{file_server.url}/{helm_repo.name}")
    files = chart(dependencies=[dependency], files={".helmignore": "charts/"})
    assert "db-1.0.0" in rendered((await from_git(under("charts/app", files))).path)


async def test_dependencies_of_every_kind_are_vendored(from_git, file_server, helm_repo, oci_repo):
    for version in ("1.0.0", "1.1.0", "2.0.0"):
        helm_repo.add("db", version)
    oci_repo.push_chart("1.5.0")
    url = f"{file_server.url}/{helm_repo.name}"
    dependencies = [
        needs("db", url),
        needs("db", f"{url}/", alias="replica"),
        needs("db", url, "2.x", alias="next"),
        needs("app", f"oci://{oci_repo.address.removesuffix('/app')}"),
        needs("local", "file://../local"),
        needs("brought", f"{url}/absent"),
    ]
    brought = {"charts/brought-1.0.0.tgz": tgz(under("brought", chart("brought")))}
    found = await from_git(
        under("charts/app", chart("top", dependencies=dependencies, files=brought))
        | under("charts/local", chart("local", dependencies=[needs("deep", "file://../../deep")]))
        | under("deep", chart("deep"))
    )
    expected = "top-1.0.0 db-1.1.0 replica-1.1.0 next-2.0.0 app-1.5.0 local-1.0.0 deep-1.0.0"
    assert set(rendered(found.path)) == {*expected.split(), "brought-1.0.0"}


async def test_the_lock_file_that_helm_wrote_is_honoured(
    from_git, file_server, helm_repo, tmp_path
):
    helm_repo.add("db", "1.0.0", apiVersion="v2")
    url = f"{file_server.url}/{helm_repo.name}"
    files = chart(dependencies=[needs("db", url)])
    folder = write_files(tmp_path / "app", files)
    homes = {f"HELM_{kind}_HOME": str(tmp_path) for kind in ("CACHE", "CONFIG", "DATA")}
    run("helm", "dependency", "update", folder, **homes)
    helm_repo.add("db", "1.1.0")
    helm_repo.add("db", "2.0.0")

    lock = {"Chart.lock": (folder / "Chart.lock").read_text()}
    assert "db-1.0.0" in rendered((await from_git(under("charts/app", files | lock))).path)
    with bad_artifact("Chart.lock has no db 2.x .* helm dependency update"):
        await from_git(under("charts/app", chart(dependencies=[needs("db", url, "2.x")])))


async def test_credentials_reach_only_dependencies_on_the_sources_own_server(
    sources, front, git_port, files_port, registry_port, repo, helm_repo, oci_repo
):
    def charts_too(request, _):
        return helm_repo.name in request.path and servers.forward(files_port, request)

    home = front(git_port, servers.basic_auth, charts_too)
    other, registry = front(files_port), front(registry_port, servers.basic_auth)
    helm_repo.add("near")
    helm_repo.add("far")
    oci_repo.push_chart("1.0.0")
    dependencies = [
        needs("near", f"{home.url}/{helm_repo.name}"),
        needs("far", f"{other.url}/{helm_repo.name}"),
        needs("app", f"oci://{registry.host}/{oci_repo.name.removesuffix('/app')}"),
    ]
    repo.commit(chart("top", dependencies=dependencies))
    with not_ready("dependency app: .*HTTP 401"):
        await load_chart(sources, git_query(home, repo, auth=LOGIN))
    assert not registry.saw_credentials

    pull_secret = {".dockerconfigjson": json.dumps({"auths": {registry.host: LOGIN}})}
    found = await load_chart(sources, git_query(home, repo, auth=LOGIN | pull_secret))
    assert len(rendered(found.path)) == 4
    assert not other.saw_credentials


@pytest.mark.parametrize(
    ("dependency", "fails", "message"),
    [
        (needs("db", "@stable"), bad_artifact, "dependency db: .* not a URL"),
        (needs("db", "http://127.0.0.1/" + "a" * 3000), not_ready, "db: the URL is not valid"),
        (needs("db", "file://../db"), not_ready, "dependency db: there is no such chart"),
        (needs("db", "file://../../../db"), bad_artifact, "leaves the artifact"),
        (needs("db", "file:///charts/app"), bad_artifact, "leaves the artifact"),
        (needs("app", "file://.", "2.x"), bad_artifact, "found app 1.0.0, where .* app 2.x"),
        (needs("app", "file://."), bad_artifact, "--max-artifact-nesting"),
    ],
)
async def test_a_dependency_that_cannot_be_had_is_named(from_git, dependency, fails, message):
    with fails(message):
        await from_git(under("charts/app", chart(dependencies=[dependency])))


async def test_a_path_may_name_an_archive_and_must_name_a_chart(from_git):
    files = under("charts/web", chart()) | {"dist/app.tgz": tgz(under("app", chart()))}
    assert (await from_git(files, "dist/app.tgz")).name == "app"
    with not_ready("charts/app does not exist; charts holds web"):
        await from_git({})
    with not_ready("dist has no Chart.yaml; charts in the artifact: charts/web"):
        await from_git({}, "dist")
    with bad_artifact("Chart.yaml, line"):
        await from_git({"charts/app/Chart.yaml": "name: [app"})


async def test_a_chart_with_a_part_that_was_not_fetched_is_refused(sources, git_server, repo):
    repo.commit(chart(), {"templates/common": ("../common", "1" * 40)})
    with bad_artifact("templates/common was not fetched: .* recurseSubmodules"):
        await load_chart(sources, git_query(git_server, repo))


async def test_values_files_take_the_place_of_the_charts_own(from_git):
    overlays = {"env/a.yaml": "m: {x: '0089', z: 1}", "env/b.yaml": "m: {z: 2}", "bad.yaml": "a: ["}
    plain = await from_git(under("charts/app", chart()) | overlays)

    async def values(*paths, **options):
        found = await from_git({}, values_files=paths, **options)
        return rendered(found.path)["app-1.0.0"], found.digest != plain.digest

    assert await values("env/a.yaml", "env/b.yaml") == ({"m": {"x": "0089", "z": 2}}, True)
    assert await values("charts/app/values.yaml", "env/b.yaml") == ({"a": 1, "m": {"z": 2}}, True)
    assert await values("absent.yaml", ignore_missing_values_files=True) == ({"a": 1}, False)
    with bad_artifact("valuesFiles: env/c.yaml does not exist; env holds a.yaml, b.yaml"):
        await values("env/c.yaml")
    with bad_artifact("bad.yaml, line"):
        await values("bad.yaml", ignore_missing_values_files=True)


async def test_values_files_of_a_packaged_chart_start_at_its_root(sources, file_server, helm_repo):
    helm_repo.add(files={"values-prod.yaml": "b: 2"})
    asked = helm_query(file_server, helm_repo)
    found = await load_chart(sources, asked, values_files=["values.yaml", "values-prod.yaml"])
    assert rendered(found.path) == {"app-1.0.0": {"a": 1, "b": 2}}


async def test_a_preview_chooses_no_dependency_for_a_later_deployment(
    sources, git_server, repo, file_server, helm_repo
):
    helm_repo.add("db", "1.0.0")
    files = chart(dependencies=[needs("db", f"{file_server.url}/{helm_repo.name}", "1.x")])
    query, commit = git_query(git_server, repo), repo.commit(files)
    previewed = await load_chart(sources, query, commit, path=".", preview=True)
    helm_repo.add("db", "1.1.0")

    deployed = await load_chart(sources, query, commit, path=".")

    chosen = [next(iter(each.dependencies.values())) for each in (previewed, deployed)]
    assert [revision.partition("@")[0] for revision in chosen] == ["1.0.0", "1.1.0"]
