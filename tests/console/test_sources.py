"""The rules of the list of sources, and of a source's page."""

import pytest

from helmspoke_core.api.kinds import BUCKET, GIT_REPOSITORY, HELM_REPOSITORY, OCI_REPOSITORY
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.sources import address_without_login, followed_ref
from tests.cli.hub_objects import release, release_set
from tests.console.listed import COMMIT, source, tenant
from tests.console.reading import Part

CONFIG = {"kind": "GitRepository", "name": "config", "namespace": "apps"}
PAGE = "/sources/gitrepository/apps/config"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://user:secret@host:8443/a.git?key=secret#secret", "https://host:8443/a.git"),
        ("ssh://secret@host/a", "ssh://host/a"),
        ("https://user:sec@ret@host/a", "https://host/a"),
        ("https://user:sec/ret@host/a", "https://…@host/a"),
        ("https://user:sec#ret@host/a", "https://…"),
        ("https://host/a?key=sec@ret", "https://…"),
        ("oci://[::1/a", "oci://[::1/a"),
    ],
)
def test_an_address_has_no_user_password_or_query(url, shown):
    assert address_without_login(HubObject(GIT_REPOSITORY, source("a", url=url))) == shown


@pytest.mark.parametrize(
    ("kind", "spec", "shown"),
    [
        (GIT_REPOSITORY, {}, "the default branch"),
        (GIT_REPOSITORY, {"ref": {"branch": "main", "tag": "v1"}}, "tag v1"),
        (GIT_REPOSITORY, {"ref": {"branch": "main", "commit": "a" * 40}}, "commit aaaaaaa"),
        (OCI_REPOSITORY, {"ref": {"tag": "v1", "semver": "1.x"}}, "semver 1.x"),
        (BUCKET, {"prefix": "prod/"}, "prefix prod/"),
        (HELM_REPOSITORY, {}, ""),
    ],
)
def test_the_ref_is_the_field_that_wins(kind, spec, shown):
    assert followed_ref(HubObject(kind, source("a", kind, **spec))) == shown


@pytest.fixture
def used(exhibit):
    def user(name, reason="Fine", namespace="apps", **reported):
        status = {"sources": [CONFIG | reported]} if reported else {}
        meta = {"namespace": namespace}
        return release(name, reason, spec={"valuesRef": [CONFIG]}, meta=meta, **status)

    return exhibit.put(
        source("config", url="https://me:hunter2@git.example.com/config?key=hunter2"),
        source("files", BUCKET, endpoint="me:hunter2@s3.example.com", bucketName="b", suspend=True),
        release_set(spec={"template": {"spec": {"manifests": {"sourceRef": CONFIG}}}}),
        user("web", revision=f"main@{COMMIT}"),
        user("db", revision="v1", pinned=True, newest="v2"),
        user("new", "SourceNotReady"),
        user("guest", namespace="other", revision=f"main@{COMMIT}"),
        release("unrelated"),
    )


def test_the_list_shows_each_address_and_the_revisions_in_use(used):
    listed = Part(used.get("/sources")).rows

    assert listed["config"][1:] == [
        "GitRepository",
        "https://git.example.com/config the default branch",
        "main@abcdef0 × 2 v1 × 1",  # noqa: RUF001
        "1 failed 3 ready",
    ]
    assert listed["files"] == ["apps/files suspended", "Bucket", "s3.example.com/b", "", "None"]
    assert list(Part(used.get("/sources?kind=Bucket")).rows) == ["files"]


def test_a_source_that_agents_cannot_read_says_so_even_if_its_releases_are_ready(used):
    def user(name, reason="Fine", **status):
        return release(name, reason, spec={"valuesRef": [CONFIG]}, **status)

    message = "GitRepository apps/config can't be reached"
    blame = {"reason": "SourceNotReady", "message": message, "observedGeneration": 1}
    stale, failed = user("web"), user("new", "SourceNotReady")
    stale.status["conditions"].append(blame | {"type": "InputsStale", "status": "True"})
    failed.status["conditions"][0] |= blame
    pinned = user("db", sources=[CONFIG | {"revision": "v1", "pinned": True, "error": "No route"}])
    uses_files = {"valuesRef": [{"kind": "Bucket", "name": "files"}]}
    used.put(*(release(name, "InstallFailed", spec=uses_files) for name in "ab"))
    assert not Part(used.get(PAGE), "errors")
    assert list(Part(used.get("/sources")).rows) == ["files", "config"]

    used.put(stale, failed, pinned)

    assert Part(used.get(PAGE), "errors").has_in_order(
        "Fails for 3 releases", f"{message} 2 releases", "No route 1 release", "Check its address"
    )
    listed = Part(used.get("/sources")).rows
    assert list(listed) == ["config", "files"]
    assert listed["config"][2].endswith("Fails for 3 releases")


def test_a_login_is_neither_shown_nor_found(used):
    for path in ("/sources", "/search?q=example", PAGE, "/sources/bucket/apps/files"):
        assert "hunter2" not in used.get(path)
    assert (
        Part(used.get("/sources?q=hunter2")).rows == Part(used.get("/search?q=hunter2")).rows == {}
    )


def test_a_source_shows_the_revision_of_each_release_that_the_user_may_read(used):
    used.limit_to(tenant("apps"))
    page = used.get(PAGE)

    assert {name: cells[3] for name, cells in Part(page).rows.items()} == {
        "new": "Not fetched",
        "db": "v1 pinned The newest is v2",
        "web": "main@abcdef0",
    }
    assert "Sets web" in Part(page).text
    assert "main@abcdef0 1 release" in Part(page).text
    assert Part(page).link("Suspend") == f"{PAGE}/suspend"


def test_a_source_that_is_absent_or_forbidden_says_so(used):
    used.get("/sources/secret/apps/config", 404)
    used.get("/sources/bucket/apps/config", 404)
    used.limit_to(tenant("other"))
    used.get(PAGE, 403)
