"""What `migrate flux` still converts when it can't build, or is given only a part."""

import pytest

from helmspoke_cli.migrate.repository import artifacts
from tests.cli.flux_objects import release, source
from tests.cli.migrate_repositories import (
    WEB,
    Migration,
    bootstrap,
    setting,
    sync,
    with_values,
    write,
)

pytestmark = pytest.mark.usefixtures("tools")

PATCHES = [setting("/spec/values", {"patched": True})]
MISSING = "neither kustomize nor kubectl was found"


@pytest.fixture
def migrate(cli, tmp_path):
    def run(files, *starts, **options):
        root = write(tmp_path / "repo", files)
        return Migration(cli, *(root / start for start in starts or ["."]), **options)

    return run


@pytest.fixture
def empty_path(tools, monkeypatch, tmp_path):
    """An empty folder, which is all of PATH."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder


def app(*more, **fields):
    listed = {"resources": ["web.yaml", *more], **fields}
    return {"apps/web.yaml": WEB, "apps/kustomization.yaml": listed}


def cluster(**spec):
    return bootstrap() | {".git/HEAD": "", "clusters/east/apps.yaml": sync(**spec)}


def test_kubectl_builds_if_there_is_no_kustomize(migrate, programs, monkeypatch):
    monkeypatch.setenv("PATH", str(programs("cluster")))
    assert migrate(cluster(patches=PATCHES) | app()).values == {"web": {"patched": True}}


@pytest.mark.usefixtures("empty_path")
@pytest.mark.parametrize(
    ("files", "start"),
    [
        (cluster() | app(), "."),
        (cluster(patches=PATCHES) | app(), "apps"),
        (cluster() | app(patches=PATCHES), "apps/web.yaml"),
        (app(patches=PATCHES), "apps/web.yaml"),
    ],
)
def test_with_no_program_to_build_the_files_are_converted_with_a_note(migrate, files, start):
    done = migrate(files, start)
    assert done.values == {"web": None}
    assert MISSING in done.said


@pytest.mark.usefixtures("empty_path")
def test_with_no_program_to_build_a_patch_that_was_named_is_never_skipped(migrate):
    done = migrate(app(patches=PATCHES) | {"db.yaml": [source(), release("db")]}, code=3)
    assert list(done.specs) == ["db"]
    assert MISSING in done.said
    assert MISSING in migrate(cluster(patches=PATCHES) | app(), code=1).said


@pytest.mark.parametrize("around", [{}, cluster()], ids=["folder", "repository"])
@pytest.mark.parametrize(
    ("files", "words"),
    [
        (app("gone.yaml"), "gone.yaml does not exist"),
        (app(patches=[setting("/no/such/field", 1)]), "kustomize says"),
        (app("https://git.example/crds"), "is not downloaded"),
        (app(resources=["db.yaml"]) | {"apps/db.yaml": release("db")}, "does not list it"),
        (app() | {"apps/kustomization.yaml": "resources: ["}, "kustomization.yaml, line 1"),
    ],
)
def test_a_file_that_is_named_alone_is_converted_whatever_is_beside_it(
    migrate, around, files, words
):
    done = migrate(around | files, "apps/web.yaml")
    assert list(done.specs) == ["web"]
    assert words in done.said


def test_a_file_is_suspended_if_the_kustomization_that_patches_it_fails(migrate):
    files = cluster(patches=PATCHES) | app("gone.yaml")
    assert migrate(files, "apps/web.yaml", code=3).suspended == ["web"]


@pytest.mark.parametrize("git", [{}, {"one/.git/HEAD": ""}], ids=["plain", "git"])
def test_each_path_is_read_in_its_own_repository(migrate, git):
    files = git | {"charts.yaml": source()}
    for name in ("one", "two"):
        files[f"{name}/flux/ks.yaml"] = sync(patches=PATCHES)
        files[f"{name}/apps/release.yaml"] = release(name)
    done = migrate(files, "one", "two", "charts.yaml")
    assert done.values == {"one": {"patched": True}, "two": {"patched": True}}


def test_a_checkout_with_too_many_files_is_not_searched(migrate, monkeypatch):
    monkeypatch.setattr(artifacts, "MAX_FILES", 9)
    files = cluster() | app() | {f"vendor/{n}.json": "{}" for n in range(9)}
    part = migrate(files, "apps")
    assert list(part.specs) == ["web"]
    assert "has more than 9 files" in part.said


@pytest.mark.parametrize(
    "fields",
    [
        {"secretGenerator": [{"name": "a", "literals": ["password=hunter2", "broken"]}]},
        {"secretGenerator": [{"name": "a", "envs": ["latin.env"]}]},
        {"patches": [{"patch": 'stringData: {password: "hunter2"}'}]},
    ],
)
def test_a_failed_build_shows_no_secret(migrate, fields):
    said = migrate(app(**fields) | {"apps/latin.env": b"a=hunter2\xe9"}, code=1).said
    assert "kustomize says" in said
    assert "hunter2" not in said


def test_a_key_that_kustomize_cannot_write_is_explained_without_the_values(migrate):
    files = app() | {"apps/web.yaml": with_values("tcp: {22: hunter2}")}
    said = migrate(files, code=3).said
    assert "HelmRelease web has a key that is not a string" in said
    assert "hunter2" not in said


def test_an_entry_is_not_ignored_when_no_root_is_found(cli, tmp_path):
    root = write(tmp_path, bootstrap() | app())
    assert (
        "name it with --root" in Migration(cli, root / "apps", "--entry=clusters/east", code=1).said
    )
