"""What `helmspoke bootstrap` makes of its flags, and of the objects that a hub has already."""

import copy

import pytest
import yaml

from helmspoke_cli.bootstrap.differences import decide, ref_of
from helmspoke_cli.bootstrap.inputs import Login
from helmspoke_cli.bootstrap.objects import NamedSecret, Sync
from helmspoke_core.api.kinds import Key
from helmspoke_core.faults import UserError
from helmspoke_helm.manifests import helm_ownership
from helmspoke_helm.values import merge

URL = "https://example.com/org/fleet.git"
KEY = Key("platform", "fleet")
PRIVATE_KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n-----END OPENSSH PRIVATE KEY-----\n"


def exported(cli, *flags):
    done = cli("bootstrap", "--export", *flags)
    return {each["kind"]: each for each in yaml.safe_load_all(done.out)}, done


def test_two_flags_give_the_objects_of_the_manual_and_they_pass_the_check(cli, tmp_path):
    objects, done = exported(cli, "--url", URL, "--path", "specs/")

    assert objects["TargetCluster"]["spec"] == {"access": [{"namespace": "platform"}]}
    assert objects["GitRepository"]["spec"] == {"url": URL}  # No ref: the default branch.
    release = objects["HelmRelease"]
    assert (Key.of(release), release["spec"]["cluster"]) == (KEY, "hub")
    source = {"kind": "GitRepository", "name": "fleet"}
    assert release["spec"]["manifests"] == {"sourceRef": source, "path": "./specs"}
    (tmp_path / "sync.yaml").write_text(done.out)
    assert "0 errors, 0 warnings" in cli("check", "-f", tmp_path / "sync.yaml").out


def test_credentials_and_keys_are_named_and_never_printed(cli, tmp_path):
    files = {
        "key": PRIVATE_KEY,
        "hosts": "example.com ssh-ed25519 A",
        "age": "AGE-SECRET-KEY-1HUNTER2",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    objects, done = exported(
        cli,
        *("--url=git@example.com:org/fleet.git", "--path=/", "--branch=live", "--interval=1h"),
        *(f"--private-key-file={tmp_path}/key", f"--known-hosts-file={tmp_path}/hosts"),
        *(f"--sops-key-file={tmp_path}/age", "--name=all", "-nops", "--cluster=home"),
    )

    assert objects["GitRepository"]["spec"] == {
        "url": "ssh://git@example.com/org/fleet.git",
        "ref": {"branch": "live"},
        "interval": "1h",
        "secretRef": {"name": "all-git"},
    }
    spec = objects["HelmRelease"]["spec"]
    assert (spec["cluster"], spec["manifests"]["path"]) == ("home", "./")
    assert spec["decryption"] == {"provider": "sops", "secretRef": {"name": "all-sops"}}
    assert "Secret" not in objects and "Secret all-git is not printed" in done.err
    assert "hunter2" not in (done.out + done.err).lower()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_password_is_read_however_its_file_was_saved(tmp_path, encoding):
    (tmp_path / "token").write_bytes("pä ss\r\n".encode(encoding))
    data = Login(password_file=str(tmp_path / "token")).secret_data(URL)
    assert data == {"username": "git", "password": "pä ss"}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--url=https://me:hunter2@example.com/a", "--url has a login"),
        ("--url=https://hunter2@example.com/a", "--url has a login"),
        ("--url=https://example.com/a?token=hunter2", "--url has a login"),
        ("--url=ssh://git:hunter2@example.com/a", "--url has a login"),
        ("--url=me:hunter2@example.com/a", "address of a Git server"),
        ("--url=https://me:hunter2/x@example.com/a", "address of a Git server"),
        ("--url=./fleet", "a local folder won't do"),
        ("--url=git@example.com:a.git", "needs --private-key-file"),
        ("--url=ssh://a/b --private-key-file=word --known-hosts-file=word", "without .pub"),
        ("--path=specs/../..", "not a folder inside"),
        ("--path=", "not a folder inside"),
        ("--path=a\\b", "with /"),
        ("--branch=a..b", "name of a Git branch"),
        ("--interval=0", "at least 1s"),
        ("--namespace=helmspoke-system", "the hub's own namespace"),
        ("--namespace=a.b", "name of a namespace"),
        ("--name=Fleet", "not a Kubernetes name"),
        ("--username=me", "needs --password-file"),
        ("--password-file=hunter2", "--password-file can't be read"),
        ("--password-file=empty", "is empty"),
        ("--password-file=lines", "several lines"),
        ("--password-file=word --secret-ref=a", "leave out the files"),
        ("--password-file=- --sops-key-file=-", "only one flag"),
        ("--private-key-file=word", "need an ssh:// URL"),
        ("--ca-file=word", "holds no certificate"),
        ("--sops-key-file=word", "AGE-SECRET-KEY-"),
        ("--agent-values=lines", "has a token"),
    ],
)
def test_bad_input_is_refused_before_any_hub_is_asked(cli, tmp_path, monkeypatch, flags, words):
    monkeypatch.chdir(tmp_path)
    for name, text in {"empty": "\n", "word": "hunter2", "lines": "token: hunter2\na: b"}.items():
        (tmp_path / name).write_text(text)
    done = cli("bootstrap", "--url", URL, "--path=specs", *flags.split(), code=1)
    assert words in done.err and "hunter2" not in done.err


DEPLOYED = {"status": {"history": [{"version": 1}]}}
NEVER_WORKED = {
    "metadata": {"generation": 1},
    "status": {
        "observedGeneration": 1,
        "conditions": [
            {
                "type": "Ready",
                "status": "False",
                "reason": "SourceNotReady",
                "message": "",
                "observedGeneration": 1,
            }
        ],
    },
}


def wanted(**flags):
    return Sync(**{"key": KEY, "url": URL, "path": "./specs"} | flags).objects("hub")


def on_the_hub(objects, in_git=False, **changes):
    """The objects as they are stored, with `changes` by kind."""
    owner = {"metadata": helm_ownership(KEY)} if in_git else {}
    changes = {"HelmRelease": DEPLOYED} | changes
    return {ref_of(o): merge(merge(o, owner), changes.get(o["kind"], {})) for o in objects}


def test_a_run_that_stopped_after_any_object_is_finished_by_the_next():
    objects = wanted(login=NamedSecret("fleet-git", {"password": "a"}))
    for done in range(len(objects) + 1):
        writes = decide(objects, on_the_hub(objects[:done]), may_update=False)
        assert (writes.create, writes.update) == (objects[done:], [])


def test_other_spellings_and_fields_that_no_flag_gives_are_no_difference():
    source = {"url": URL[:-4] + "/", "ref": {"name": "refs/heads/a"}, "interval": "60m"}
    stored = on_the_hub(
        wanted(path="specs/"),
        GitRepository={"spec": source | {"secretRef": {"name": "mine"}}},
        TargetCluster={"spec": {"access": [{"namespace": "*", "serviceAccount": "a/b"}]}},
    )
    for flags in ({}, {"branch": "a", "interval": "1h"}):
        writes = decide(wanted(**flags), stored, may_update=False)
        assert (writes.create, writes.update, writes.notes) == ([], [], [])


@pytest.mark.parametrize(
    ("flags", "words", "deletes"),
    [
        ({"path": "./b"}, "spec.manifests.path is ./specs, and the flags say ./b", True),
        ({"url": "https://b/c"}, f"spec.url is {URL}, and the flags say https://b/c", True),
        ({"branch": "b"}, "spec.ref is unset", True),
        ({"interval": "5m"}, "spec.interval is unset", False),
        ({"login": NamedSecret("a", {"password": "new"})}, "data.password differs", False),
    ],
)
def test_other_flags_change_a_working_sync_only_with_update(flags, words, deletes):
    first = wanted(login=NamedSecret("a", {"password": "old"}))
    with pytest.raises(UserError, match="--update") as refusal:
        decide(wanted(**flags), on_the_hub(first), may_update=False)
    assert words in str(refusal.value) and ("deletes" in str(refusal.value)) == deletes

    writes = decide(wanted(**flags), on_the_hub(first), may_update=True)
    assert words in str(*writes.update) and bool(writes.notes) == deletes
    assert decide(
        wanted(**flags), on_the_hub(first, HelmRelease=NEVER_WORKED), may_update=False
    ).update


def test_what_the_repository_holds_is_never_written():
    stored = on_the_hub(wanted(), in_git=True)
    writes = decide(wanted(interval="5m"), stored, may_update=True)
    assert not writes.update and "The repository sets that" in writes.notes[0]
    with pytest.raises(UserError, match="change them there"):
        decide(wanted(path="./b"), stored, may_update=True)


def test_a_new_branch_replaces_a_tag_and_a_stored_password_is_not_shown():
    source = {"spec": {"ref": {"tag": "v1"}, "url": "https://me:hunter2@example.com/a"}}
    stored = on_the_hub(wanted(), GitRepository=source)
    url, ref = decide(wanted(branch="b"), stored, may_update=True).update
    assert ref.patch == {"spec": {"ref": {"tag": None, "branch": "b"}}}
    assert "hunter2" not in str(url) + url.change


def test_access_is_added_beside_what_the_cluster_has():
    access = [{"namespace": "apps", "serviceAccount": "a/b"}]
    stored = on_the_hub(wanted()[:2], TargetCluster={"spec": {"access": copy.deepcopy(access)}})
    (added,) = decide(wanted(), stored, may_update=False).update
    assert added.patch == {"spec": {"access": [*access, {"namespace": "platform"}]}}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"HelmRelease": {"spec": {"cluster": "east"}}}, "is east, not hub: give --cluster=east"),
        ({"HelmRelease": {"spec": {"manifests": None}}}, "another --name"),
        ({"Namespace": {"metadata": {"deletionTimestamp": "x"}}}, "is being deleted"),
    ],
)
def test_an_object_that_is_something_else_is_left_alone(changes, words):
    with pytest.raises(UserError, match=words):
        decide(wanted(), on_the_hub(wanted(), **changes), may_update=True)


def test_a_source_that_others_may_use_is_not_repointed():
    stored = on_the_hub(wanted(url="https://example.com/other")[:-1])
    with pytest.raises(UserError, match=r"spec\.url is https://example\.com/other"):
        decide(wanted(), stored, may_update=False)
