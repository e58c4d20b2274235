"""A chart's folder in Git gives the objects that Helm renders after `helm dependency update`."""

import json
import os
import shutil

import pytest

from tests.harness import run
from tests.oracle.rendering import template
from tests.sources.publishing import Link, chart, tgz, under
from tests.sources.queries import bad_artifact, git_query, load_chart

pytestmark = pytest.mark.usefixtures("tools")

URL = "REPOSITORY"
"""Stands for a Helm repository that has db 1.0.0, 1.1.0, 2.0.0 and 3.0.0-rc.1+b."""


def needs(name="db", version="1.x", repository=URL, **more):
    return {"name": name, "version": version, "repository": repository, **more}


def app(*dependencies, **files):
    return under("app", chart(dependencies=dependencies, files=files))


def described(text, **files):
    return app(**files) | {"app/Chart.yaml": text}


def vendored(name, version="1.0.0", *dependencies):
    return under(f"app/charts/{name}", chart(name, version, dependencies))


_V1 = "apiVersion: v1\nname: app\nversion: 1.0.0\n"
_V2 = _V1.replace("v1", "v2")
_REQUIRED = json.dumps({"dependencies": [needs()]})
_LIBRARY = {
    "Chart.yaml": _V2.replace("app", "common") + "type: library\n",
    "templates/_names.tpl": '{{ define "common.name" }}shared{{ end }}',
}
_USES_LIBRARY = 'kind: Secret\napiVersion: v1\nmetadata: {name: {{ include "common.name" . }} }\n'

AS_COMMITTED = {
    "no apiVersion": described("name: app\nversion: 1.0.0\n"),
    "a number as version": described("apiVersion: v2\nname: app\nversion: 1.10\nappVersion: 2.0\n"),
    "a large number": described(
        "apiVersion: v2\nname: 42\nversion: 20310405\nappVersion: 2031040.5\n"
    ),
    "a word as appVersion": described(_V2 + "appVersion: yes\n"),
    "a date as appVersion": described(_V2 + "appVersion: 2031-04-05\n"),
    "a loose version": described(_V2.replace("1.0.0", "v1.02-rc.1+b.1")),
    "capitals": described("ApiVersion: v2\nName: app\nVERSION: 1.0.0\nappversion: one\n"),
    "two documents": described(f"---\n{_V2}---\nversion: 2.0.0\n"),
    "repeated and unknown fields": described(
        _V2 + "version: 1.0.1\nengine: gotpl\ndependencies:\n"
    ),
    "a byte-order mark and CRLF": described("\ufeff" + _V2.replace("\n", "\r\n")),
    "UTF-16": described(_V2.encode("utf-16")),
    "no values": {path: text for path, text in app().items() if "values" not in path},
    "a linked template": app()
    | {
        "app/templates/b.yaml": Link("../../b"),
        "b": _USES_LIBRARY.replace("include", "print").replace(" . ", " "),
    },
    "a linked subchart": app(needs("sub"))
    | {"app/charts/sub": Link("../../sub")}
    | under("sub", chart("sub")),
    "an ignored subchart": app(**{".helmignore": "charts/sub/"})
    | vendored("sub", "1.0.0", needs("absent")),
    "a subchart's own helmignore": app()
    | vendored("sub")
    | {"app/charts/sub/.helmignore": "cm.yaml"},
    "an unlisted subchart": app() | vendored("sub"),
    "no range": app(needs(version="")) | vendored("db", "0.1.0-dev"),
    "an invalid range": app(needs(version="latest")) | vendored("db"),
    "an older vendored version": app(needs(version="2.x")) | vendored("db"),
    "a library of the parent": app()
    | under("app/charts/common", _LIBRARY)
    | vendored("sub", "1.0.0", needs("common", repository=""))
    | {"app/charts/sub/templates/b.yaml": _USES_LIBRARY},
}
"""Helm renders these without fetching anything."""

AFTER_UPDATE = {
    "requirements.yaml": described(_V1, **{"requirements.yaml": _REQUIRED}),
    "requirements.yaml in v2": described(_V2, **{"requirements.yaml": _REQUIRED}),
    "requirements.yaml without any": app(needs(), **{"requirements.yaml": "unknown: 1\n"}),
    "capitals": app({key.title(): value for key, value in needs().items()}),
    "a number as range": app(needs(version=1.1)),
    "ranges": app(needs(version="v1.0.0"), needs(version="1.2 - 2", alias="b")),
    "a prerelease": app(needs(version=">=2.0.0-0")),
    "conditions and tags": app(
        needs(condition="absent.on,db.enabled"),
        needs(alias="b", tags=["extra"]),
        needs(alias="c", condition="c.enabled", tags=["extra"]),
        **{"values.yaml": "{db: {enabled: false}, tags: {extra: false}, c: {enabled: true}}"},
    ),
    "imported values": app(needs("sub", repository="file://./../sub/", **{"import-values": ["x"]}))
    | under("sub", chart("sub", files={"values.yaml": "exports: {x: {b: 2}}"})),
    "a second version under an alias": app(
        needs(version="1.0.0"),
        needs(version="2.x", alias="next"),
        **{"charts/db-1.0.0.tgz": tgz(under("db", chart("db")))},
    ),
    "a first version beside an alias": app(
        needs(version="2.x"),
        needs(version="1.0.0", alias="old"),
        **{"charts/db-1.0.0.tgz": tgz(under("db", chart("db")))},
    ),
    "a subchart's dependency": app() | vendored("sub", "1.0.0", needs()),
    "a subchart's local dependency": app(needs("sub", repository=""))
    | vendored("sub", "1.0.0", needs("lib", repository="file://../../../lib"))
    | under("lib", chart("lib")),
    "a dependency two levels down": app()
    | vendored("sub")
    | under("app/charts/sub/charts/deep", chart("deep", dependencies=[needs()])),
}
"""Helm renders these after `helm dependency update` in each chart's folder."""


@pytest.fixture
def committed(sources, git_server, repo, file_server, helm_repo):
    """Commits files, and loads the chart at `app`."""
    for version in ("1.0.0", "1.1.0", "2.0.0", "3.0.0-rc.1+b"):
        helm_repo.add("db", version, apiVersion="v2")
    url = f"{file_server.url}/{helm_repo.name}"

    def load(files):
        filled = {p: c.replace(URL, url) if isinstance(c, str) else c for p, c in files.items()}
        return load_chart(sources, git_query(git_server, repo), repo.commit(filled), path="app")

    return load


@pytest.mark.parametrize("name", AS_COMMITTED)
async def test_a_folder_is_read_as_helm_reads_it(committed, repo, name):
    metadata = "kind: Secret\napiVersion: v1\nmetadata: {name: a}\ndata: {{ toJson .Chart }}\n"
    ours = await committed(AS_COMMITTED[name] | {"app/templates/chart.yaml": metadata})

    helms = template(repo.folder / "app")

    assert template(ours.path) == helms
    read = helms[f"{ours.name}/templates/chart.yaml"][0]["data"]
    assert (ours.version, ours.app_version) == (read["Version"], read["AppVersion"])


@pytest.mark.parametrize("name", AFTER_UPDATE)
async def test_dependencies_are_those_that_helm_fetches(committed, repo, tmp_path, name):
    ours = await committed(AFTER_UPDATE[name])

    copy = shutil.copytree(repo.folder, tmp_path / "copy") / "app"
    homes = {f"HELM_{kind}_HOME": str(tmp_path) for kind in ("CACHE", "CONFIG", "DATA")}
    for file in sorted(copy.rglob("Chart.yaml"), reverse=True):
        run("helm", "dependency", "update", file.parent, env=os.environ | homes)

    assert template(ours.path) == template(copy)


@pytest.mark.parametrize(
    ("wanted", "locked", "version"),
    [
        (needs(repository="@stable"), needs(version="1.0.0"), "1.0.0"),
        (needs(repository="alias:stable"), needs(version="1.0.0"), "1.0.0"),
        (needs(), needs(), "1.1.0"),
    ],
)
async def test_a_lock_may_have_the_url_or_only_the_range(committed, wanted, locked, version):
    ours = await committed(app(wanted, **{"Chart.lock": json.dumps({"dependencies": [locked]})}))
    [db] = template(ours.path)["app/charts/db/templates/cm.yaml"]
    assert db["metadata"]["name"] == f"db-{version}"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            app(needs(version="2.x", alias="next")) | vendored("db"),
            "the alias next asks for db 2.x, but charts/ has version 1.0.0: run helm dependency",
        ),
        (
            app() | vendored("sub", "1.0.0", needs(repository="")),
            "charts/sub: dependency db: it is not in charts/",
        ),
        (
            app(
                **{
                    "charts/sub.tgz": tgz(
                        under("sub", chart("sub", "1.0.0", [needs(repository="")]))
                    )
                }
            ),
            "charts/sub: dependency db: it is not in charts/",
        ),
    ],
    ids=["alias", "subchart", "packed subchart"],
)
async def test_a_dependency_is_never_silently_left_out(committed, files, message):
    with bad_artifact(message):
        await committed(files)
