"""How `migrate flux` finds a repository's Kustomizations, and follows them."""

import base64
import socket
import subprocess

import pytest

from helmspoke_cli.migrate.repository import follow
from tests.cli.flux_objects import release, source
from tests.cli.migrate_repositories import (
    FLUX,
    WEB,
    Migration,
    bootstrap,
    git,
    holder,
    setting,
    sync,
    with_values,
    write,
)

pytestmark = pytest.mark.usefixtures("tools")

CIPHER = "ENC[AES256_GCM,data:abc,type:str]"


@pytest.fixture
def migrate(cli, tmp_path):
    """`migrate(files, *args)` writes a repository, and migrates it from `start` in it."""

    def run(files, *args, start=".", **options):
        return Migration(cli, write(tmp_path / "repo", files) / start, *args, **options)

    return run


def one(apps=WEB, **spec):
    """A bootstrapped cluster, with one Kustomization for the folder `apps`."""
    return bootstrap() | {"clusters/east/apps.yaml": sync(**spec), "apps/web.yaml": apps}


def reading(*names, kind="ConfigMap", **more):
    return {"postBuild": {"substituteFrom": [{"kind": kind, "name": n} for n in names], **more}}


DEFAULTS = [setting("/spec/upgrade", {"crds": "CreateReplace", "remediation": {"retries": 4}})]
NESTED = {
    ".git/HEAD": "",
    "flux/all.yaml": sync(patches=[setting("/spec/patches", DEFAULTS, "Kustomization")]),
    "apps/kustomization.yaml": {"resources": ["web/ks.yaml", "db/ks.yaml", "charts.yaml"]},
    "apps/charts.yaml": source(),
    **{f"apps/{n}/ks.yaml": sync(n, f"./apps/{n}/app") for n in ("web", "db", "off")},
    **{f"apps/{n}/app/release.yaml": release(n) for n in ("web", "db", "off")},
}


@pytest.mark.parametrize(
    ("start", "names"),
    [
        (".", ["db", "web"]),
        ("flux", ["db", "web"]),
        ("apps/web", ["web"]),
        ("apps/web/ks.yaml", ["web"]),
        ("apps/db/app/release.yaml", ["db"]),
    ],
)
def test_a_patch_from_two_kustomizations_above_reaches_each_release(migrate, start, names):
    done = migrate(NESTED, start=start)
    assert list(done.specs) == names
    for spec in done.specs.values():
        assert (spec["upgrade"]["crds"], spec["upgrade"]["remediation"]) == (
            "CreateReplace",
            {"retries": 4},
        )
    assert [each["kind"] for each in done.objects].count("HelmRepository") == 1
    assert ("apps/off/app/release.yaml" in done.said) is (start == ".")
    assert "may not have been through Flux" not in done.said


def test_a_release_that_no_kustomization_applies_is_converted_only_if_named(migrate):
    files = one() | {".git/HEAD": "", "old/db.yaml": [source(), release("db")]}
    assert list(migrate(files).specs) == ["web"]
    named = migrate(files, start="old")
    assert list(named.specs) == ["db"]
    assert "If Flux never installed it" in named.said


def test_an_overlay_selects_the_cluster_that_uses_it_and_the_releases_of_its_base(migrate):
    files = {".git/HEAD": "", "base/kustomization.yaml": {"resources": ["web.yaml"]}}
    for name in ("one", "two"):
        patches = [setting("/spec/values", {"site": name})]
        files[f"clusters/{name}/apps.yaml"] = sync(path=f"./overlays/{name}", patches=patches)
        files[f"overlays/{name}/kustomization.yaml"] = {"resources": ["../../base"]}
    done = migrate(files | {"base/web.yaml": WEB}, start="overlays/two")
    assert done.values == {"web": {"site": "two"}}
    assert "choose with --entry" in migrate({}, start="base").said


def test_without_git_the_root_is_where_the_paths_lead(migrate, tmp_path):
    files = one(patches=DEFAULTS)
    assert migrate(files, start="clusters/east").specs["web"]["upgrade"]["crds"]
    assert "may not have been through Flux" in migrate(files, start="apps").said
    rooted = migrate(files, f"--root={tmp_path}/repo", start="apps")
    assert rooted.specs["web"]["upgrade"]["crds"]


def cluster_files(name, folder):
    patch = setting("/spec/values", {"site": name})
    return {f"{folder}/apps.yaml": sync(patches=[patch]), "apps/web.yaml": WEB}


def overlay_files(name, folder):
    patch = setting("/spec/patches", [setting("/spec/values", {"site": name})], "Kustomization")
    return {
        f"{folder}/kustomization.yaml": {"resources": ["../base"], "patches": [patch]},
        "clusters/base/kustomization.yaml": {"resources": ["apps.yaml"]},
        "clusters/base/apps.yaml": sync(),
        "apps/web.yaml": WEB,
    }


@pytest.mark.parametrize(
    ("layout", "parent", "is_bootstrapped"),
    [
        (cluster_files, "sites", True),
        (cluster_files, "sites", False),
        (overlay_files, "clusters", False),
    ],
)
def test_one_of_several_clusters_is_chosen(migrate, layout, parent, is_bootstrapped):
    files = {}
    for name in ("east", "west"):
        files |= layout(name, f"{parent}/{name}")
        files |= bootstrap(f"{parent}/{name}") if is_bootstrapped else {}
    west = {"web": {"site": "west"}}
    assert migrate(files, cluster="west").values == west
    assert migrate(files, f"--entry={parent}/west").values == west
    assert migrate(files, start=f"{parent}/west").values == west
    refused = migrate(files, cluster="north", code=1).said
    assert f"{parent}/east, {parent}/west: choose with --entry" in refused


def test_a_flux_instance_says_where_the_cluster_starts(migrate):
    instance = {
        "apiVersion": "fluxcd.controlplane.io/v1",
        "kind": "FluxInstance",
        "spec": {"sync": {"path": "live"}},
    }
    files = cluster_files("live", "live") | cluster_files("old", "attic")
    assert migrate(files | {"setup/flux.yaml": instance}).values == {"web": {"site": "live"}}


def test_a_bootstrap_is_built_again_with_its_own_patches(migrate):
    patch = setting("/spec/postBuild", {"substitute": {"A": "b"}}, "Kustomization", name=FLUX)
    files = bootstrap() | {
        f"clusters/east/{FLUX}/kustomization.yaml": {
            "resources": ["gotk-sync.yaml"],
            "patches": [patch],
        },
        "clusters/east/web.yaml": with_values("a: ${A}"),
    }
    assert migrate(files).values == {"web": {"a": "b"}}


def test_kustomizations_that_apply_each_other_are_each_built_once(migrate):
    files = {"a/ks.yaml": sync("b", "./b"), "b/ks.yaml": sync("a", "./a"), "b/web.yaml": WEB}
    assert list(migrate(files).specs) == ["web"]


def test_kustomizations_that_multiply_without_end_are_stopped(migrate, monkeypatch):
    monkeypatch.setattr(follow, "MAX_ROUNDS", 4)
    growing = sync("a${N}", "./a", postBuild={"substitute": {"N": "x${N}"}})
    assert "without end" in migrate({"a/ks.yaml": growing}, code=1).said


def test_variables_come_from_whatever_the_cluster_applies_in_fluxs_order(migrate):
    refs = [{"kind": "ConfigMap", "name": "site"}, {"kind": "Secret", "name": "more"}]
    values = with_values("a: ${A}-${B}-${C}-${D}")
    files = one(values, postBuild={"substituteFrom": refs, "substitute": {"C": "inline"}}) | {
        "clusters/east/vars.yaml": sync("vars", "./vars", targetNamespace=FLUX),
        "vars/all.yaml": [
            holder("ConfigMap", "site", "other", data=dict.fromkeys("ABC", "map\n")),
            holder(
                "Secret", "more", data={"B": base64.b64encode(b"s").decode()}, stringData={"D": "t"}
            ),
        ],
    }
    done = migrate(files)
    assert done.values == {"web": {"a": "map-s-inline-t"}}
    assert "B from Secret flux-system/more, as plain text" in done.said


@pytest.mark.parametrize(
    ("secret", "cause"),
    [
        (
            [holder("Secret", "site", stringData={"DOMAIN": CIPHER}, sops={"a": "b"})],
            "is encrypted",
        ),
        ([], "which the files don't have"),
    ],
)
def test_an_unknown_variable_suspends_only_the_releases_that_it_reaches(migrate, secret, cause):
    inner = sync("inner", "./inner", postBuild={"substitute": {"HOST": "www.${DOMAIN}"}})
    files = one([inner], **reading("site", kind="Secret")) | {
        "clusters/east/secret.yaml": secret,
        "inner/web.yaml": with_values("a: ${HOST}\nb: ${HOST//./-}"),
        "inner/db.yaml": release("db"),
    }
    done = migrate(files, code=3)
    assert (done.suspended, done.values["web"]) == (
        ["web"],
        {"a": "www.${DOMAIN}", "b": "${HOST//./-}"},
    )
    assert f"{cause}: pass --var DOMAIN=VALUE" in done.said
    given = migrate(files, "--var=DOMAIN=a.example")
    assert given.values["web"] == {"a": "www.a.example", "b": "www-a-example"}


@pytest.mark.parametrize(
    ("text", "post_build", "value", "code", "words"),
    [
        ("x${A}", {"substitute": {"B": "b"}}, "x", 0, "nothing sets ${A}"),
        ("${A:=d}", reading("site")["postBuild"], "d", 3, "got its default"),
        (
            "${A:=d}",
            {"substituteFrom": [{"kind": "Secret", "name": "site", "optional": True}]},
            "d",
            0,
            "got its default",
        ),
        ("${A:=d}", {"substituteStrategy": "Always"}, "d", 0, ""),
        ("${HOME} $${1}", None, "${HOME} $${1}", 0, ""),
    ],
)
def test_a_variable_that_no_file_sets(migrate, text, post_build, value, code, words):
    done = migrate(one(with_values(f"a: {text}"), postBuild=post_build), code=code)
    assert done.values == {"web": {"a": value}}
    assert words in done.said


def test_a_hash_of_encrypted_content_is_not_trusted(migrate):
    reference = {"kind": "Secret", "fieldSpecs": [{"path": "spec/valuesFrom/name"}]}
    files = one([source(), release(valuesFrom=[{"kind": "Secret", "name": "site"}])]) | {
        "apps/kustomization.yaml": {
            "namespace": "apps",
            "resources": ["web.yaml"],
            "secretGenerator": [{"name": "site", "files": ["values.yaml"]}],
            "configurations": ["names.yaml"],
        },
        "apps/names.yaml": {"nameReference": [reference]},
        "apps/values.yaml": f"password: {CIPHER}",
    }
    assert "Flux decrypts the content first" in migrate(files, code=3).said


def marked(name, value):
    body = release()
    body["metadata"]["annotations"] = {f"kustomize.toolkit.fluxcd.io/{name}": value}
    return [source(), body]


def kustomized(**fields):
    return one() | {"apps/kustomization.yaml": {"resources": ["web.yaml"], **fields}}


OBSTACLES = {
    "is suspended": (one(suspend=True), True),
    "reconcile: disabled": (one(marked("reconcile", "disabled")), True),
    "remove one of them": (
        one() | {"clusters/east/again.yaml": sync("again", patches=DEFAULTS)},
        True,
    ),
    "Flux's build would fail on it": (one() | {"apps/notes.yaml": "a: [\n"}, False),
    "it is encrypted": (one(with_values(f"a: {CIPHER}")), None),
    "its path ./gone does not exist": (one(path="./gone"), None),
    "gone.yaml does not exist": (kustomized(resources=["gone.yaml"]), None),
    "is outside the source": (kustomized(resources=["../../outside.yaml"]), None),
    "exclude it": (kustomized() | {".sourceignore": "web.yaml"}, None),
    "kustomize says": (one(patches=[setting("/no/such/field", 1)]), None),
    "indent with spaces": (kustomized() | {"apps/web.yaml": WEB + "\ta: b"}, None),
    "cycle detected": (kustomized(resources=["."]), None),
    "--enable-helm": (kustomized(helmCharts=[{"name": "x"}]), None),
    "substitution fails in HelmRelease web": (
        one(with_values("a: ${a.b}"), postBuild={"substitute": {"A": "b"}}),
        None,
    ),
    "to another cluster": (one(kubeConfig={"secretRef": {"name": "west"}}), None),
    "--var SITE=VALUE": (
        one([sync("inner", "./${SITE}")], **reading("site")),
        None,
    ),
}


@pytest.mark.parametrize("cause", OBSTACLES)
def test_an_obstacle_is_named_and_holds_back_no_other_kustomization(migrate, tmp_path, cause):
    files, is_suspended = OBSTACLES[cause]
    write(tmp_path, {"outside.yaml": WEB})
    other = {"clusters/east/db.yaml": [source(namespace="data"), release("db", "data")]}
    done = migrate(files | other, code=3)
    assert cause in done.said
    web = {} if is_suspended is None else {"web": is_suspended}
    assert {name: name in done.suspended for name in done.specs} == {"db": False} | web


@pytest.mark.parametrize(
    ("files", "ignore", "names"),
    [
        ({}, None, ["db", "web"]),
        ({".sourceignore": "db.yaml"}, None, ["ci", "web"]),
        (
            {".sourceignore": "db.yaml", "apps/.sourceignore": "!/db.yaml\r\n.github/"},
            None,
            ["db", "web"],
        ),
        ({"apps/.sourceignore": "web.yaml"}, "/apps/*\n!web.yaml", ["web"]),
    ],
)
def test_ignored_files_and_links_are_not_in_the_source(migrate, tmp_path, files, ignore, names):
    extra = {"apps/db.yaml": release("db"), "apps/.github/ci.yaml": release("ci")}
    root = write(tmp_path / "repo", extra | {"linked.yaml": release("linked")})
    (root / "apps/linked.yaml").symlink_to("../linked.yaml")
    assert list(migrate(one() | bootstrap(ignore=ignore) | files).specs) == names


@pytest.mark.parametrize(
    ("other", "is_this_one"),
    [
        ([git("team", "ssh://git@git.example:22/Fleet.git")], True),
        ([git("team", branch="next")], False),
        ([git("team", "https://git.example/team")], False),
        ([], False),
    ],
)
def test_another_source_is_read_only_from_its_own_checkout(migrate, tmp_path, other, is_this_one):
    files = one() | {
        "clusters/east/team.yaml": [*other, sync("team", "./deploy", "team")],
        "deploy/db.yaml": release("here"),
    }
    done = migrate(files, code=0 if is_this_one else 3)
    assert list(done.specs) == ["here"] * is_this_one + ["web"]
    assert ("--local-source GitRepository/flux-system/team=" in done.said) is not is_this_one
    checkout = write(tmp_path / "team", {"deploy/db.yaml": release("there")})
    assert list(migrate(files, f"--local-source=team={checkout}").specs) == ["there", "web"]


def test_gits_remote_says_which_source_a_checkout_is(migrate, tmp_path):
    root = tmp_path / "repo"
    subprocess.run(["git", "init", "-q", "-b", "main", root], check=True)
    subprocess.run(["git", "-C", root, "remote", "add", "a", "git@git.example:own.git"], check=True)
    sources = [git("own", "https://git.example/own"), git("other", "https://git.example/other")]
    files = {
        "flux/all.yaml": [*sources, sync("a", "./db", "other"), sync("b", "./apps", "own")],
        "apps/web.yaml": WEB,
        "db/db.yaml": release("db"),
    }
    assert list(migrate(files, code=3).specs) == ["web"]


def test_an_included_repository_and_a_generated_artifact_are_put_together(migrate, tmp_path):
    copies = [
        {"from": "@git/apps/**", "to": "@artifact/all/", "exclude": ["old.*"]},
        {"from": "@git/vendor/team/", "to": "@artifact/all/"},
    ]
    generator = {
        "apiVersion": "source.extensions.fluxcd.io/v1beta1",
        "kind": "ArtifactGenerator",
        "metadata": {"name": "parts", "namespace": FLUX},
        "spec": {
            "sources": [{"alias": "git", "kind": "GitRepository", "name": "both"}],
            "artifacts": [{"name": "part", "copy": copies}],
        },
    }
    include = {"repository": {"name": "team"}, "fromPath": "deploy", "toPath": "vendor/team"}
    files = one(path="./all", sourceRef={"kind": "ExternalArtifact", "name": "part"}) | {
        "clusters/east/parts.yaml": [generator, git("both", include=[include])],
        "apps/old.yaml": release("old"),
    }
    checkout = write(tmp_path / "team", {"deploy/db.yaml": release("db"), "x.yaml": release("x")})
    assert list(migrate(files, f"--local-source=team={checkout}").specs) == ["db", "web"]


PLUGIN = "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: a}\npath: URL\n"


@pytest.mark.parametrize(
    ("kustomization", "is_suspended"),
    [
        ("resources: [web.yaml, 'URL']", False),
        ("resources: [web.yaml]\nBases: ['git::URL']", False),
        ("resources: [web.yaml]\ncomponents: ['URL']", True),
        ("resources: [web.yaml]\npatches: [{path: 'URL'}]", None),
        ("resources: [web.yaml]\nconfigMapGenerator: [{name: a, files: ['a=URL']}]", None),
        ("resources: [web.yaml]\nopenapi: {path: 'URL'}", None),
        ("resources: [web.yaml]\ntransformers: [plugin.yaml]", None),
    ],
)
def test_nothing_is_downloaded(migrate, kustomization, is_suspended):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://me:hunter2@127.0.0.1:{server.getsockname()[1]}/a/b.yaml"
        texts = {"apps/kustomization.yaml": kustomization, "apps/plugin.yaml": PLUGIN}
        files = one() | {name: text.replace("URL", url) for name, text in texts.items()}
        done = migrate(files, code=1 if is_suspended is None else 3)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert [bool(done.suspended)] * len(done.specs) == [is_suspended] * (is_suspended is not None)
    assert "not downloaded" in done.said or "from the network" in done.said
    assert "hunter2" not in done.said


def test_the_repository_is_left_as_it_was(migrate, tmp_path):
    root = write(tmp_path / "repo", kustomized() | one(patches=DEFAULTS))
    before = {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}
    migrate({})
    assert {path: path.is_file() and path.read_bytes() for path in root.rglob("*")} == before


def test_a_field_of_the_wrong_type_never_crashes_the_reader(migrate):
    fields = ["path", "sourceRef", "patches", "images", "components", "postBuild", "namePrefix"]
    fields += ["commonMetadata", "patchesJson6902"]
    wrong = [{field: value} for field in fields for value in ([1], {"substituteFrom": [[]]})]
    broken = [sync(f"k{n}", **{"path": "./empty"} | spec) for n, spec in enumerate(wrong)]
    files = one() | {"clusters/east/broken.yaml": broken, "empty/README.md": ""}
    assert list(migrate(files, code=3).specs) == ["web"]
