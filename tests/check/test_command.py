"""The output and the exit codes of `helmspoke check`."""

import json

import pytest

from helmspoke_cli.check.schema import schema_problems
from helmspoke_cli.spec_files import read_spec_files
from helmspoke_cli.yaml_text import dump_all
from helmspoke_sandbox.publish import write_files
from tests.check.objects import release, source
from tests.shipping.pages import ROOT, yaml_blocks

PAGE = ROOT / "docs" / "checking.md"


@pytest.fixture(autouse=True)
def in_a_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def test_the_manuals_example_prints_what_the_manual_shows(cli, tmp_path):
    write_files(tmp_path, {"specs/web.yaml": yaml_blocks(PAGE)[0]})
    assert f"$ helmspoke check -f specs/\n{cli('check', '-f', 'specs/', code=1).out}```" in (
        PAGE.read_text()
    )


def test_every_example_passes(cli, examples):
    folders = sorted(examples.iterdir())
    assert len(folders) >= 2
    for folder in folders:
        assert "0 errors, 0 warnings" in cli("check", "-f", folder).out


def test_json_has_the_place_of_each_finding_and_what_was_left_out(cli, tmp_path):
    other = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}}
    files = {"a.yaml": dump_all([release(meta={"namespace": "apps"})]), "b.yaml": dump_all([other])}
    write_files(tmp_path, files)
    printed = json.loads(cli("check", "-f", "a.yaml", "b.yaml", "-o", "json", code=1).out)
    assert printed["summary"] == {"checked": 1, "skipped": 1, "errors": 1, "warnings": 0}
    assert "no TargetCluster" in printed["notChecked"][0]
    (found,) = printed["findings"]
    assert files["a.yaml"].splitlines()[found["line"] - 1].strip() == "name: chart"
    place = (found["file"], found["object"], found["field"])
    assert place == ("a.yaml", "HelmRelease apps/web", "spec.chartRef.name")


@pytest.mark.parametrize("text", ["", "a: 1", "apiVersion: v1\nkind: Service\nmetadata: {}"])
def test_finding_none_of_our_objects_is_an_error(cli, tmp_path, text):
    write_files(tmp_path, {"specs/a.yaml": text})
    assert "found no object of Helmspoke's kinds in specs" in cli("check", "-fspecs", code=1).err


def test_a_missing_path_is_an_error_and_a_missing_flag_a_usage_error(cli):
    assert "nowhere: error: can't be read: No such file" in cli("check", "-fnowhere", code=1).out
    cli("check", code=2)


def test_an_unreadable_file_does_not_make_errors_of_the_references_to_it(cli, tmp_path):
    write_files(tmp_path, {"a.yaml": dump_all([release()]), "b.yaml": dump_all([source()]) + "["})
    assert "1 error, 1 warning" in cli("check", "-f.", code=1).out


def test_a_kustomization_that_changes_objects_is_pointed_out(cli, tmp_path):
    write_files(tmp_path, {"a.yaml": dump_all([source()]), "kustomization.yaml": "namespace: a"})
    assert "kustomization.yaml: warning: " in cli("check", "-f.").out


def test_text_from_files_can_not_control_the_terminal(cli, tmp_path):
    write_files(tmp_path, {"a\x1b[2J.yaml": dump_all([release("\x1b[2J", **{"\x1b[2J\n": 1})])})
    out = cli("check", "-f.", code=1).out
    assert ("\x1b" in out, out.count("\\x1b[2J"), out.count("\n")) == (False, 5, 3)


def test_what_plan_checks_first_needs_no_other_object(tmp_path):
    write_files(tmp_path, {"a.yaml": dump_all([release(), release("b", timeout=1)]) + "---\n["})
    assert [each.field for each in schema_problems(read_spec_files(["."]))] == ["", "spec.timeout"]


def test_the_hubs_own_clusters_can_stand_beside_the_files(cli, fleet, tmp_path):
    clusters = fleet.hub.kubectl("get", "targetclusters", "-o", "yaml")
    write_files(
        tmp_path, {"a.yaml": clusters, "b.yaml": dump_all([source(), release(cluster="eats")])}
    )
    out = cli("check", "-f.", code=1).out
    assert "TargetCluster eats is not in the files. Did you mean east?" in out
    assert "1 error, 0 warnings" in out
