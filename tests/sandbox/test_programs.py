"""Fetching pinned programs. A package that is cached already stands in for a download."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from helmspoke_core.faults import UserError
from helmspoke_sandbox import programs as pinned
from tests.harness import run


@pytest.fixture
def cache(tools, tmp_path, monkeypatch):
    """An empty cache of programs, which shares the real one's downloads."""
    downloads = pinned.cache_dir() / "conda"
    (tmp_path / "conda").symlink_to(downloads)
    monkeypatch.setenv("HELMSPOKE_PROGRAMS_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.slow
def test_callers_share_one_fetch_which_replaces_an_interrupted_one(cache, monkeypatch, capfd):
    oras = [spec for spec in pinned.GROUPS["tools"] if spec.startswith("oras=")]
    monkeypatch.setitem(pinned.GROUPS, "small", tuple(oras))
    folder = pinned.ensure("small")
    (folder.parent / ".complete").unlink()
    (folder / "oras").unlink()
    capfd.readouterr()

    with ThreadPoolExecutor() as pool:
        assert set(pool.map(pinned.ensure, ["small"] * 3)) == {folder}

    assert capfd.readouterr().err.count("Fetching oras") == 1
    assert "Version" in run(folder / "oras", "version").stdout


@pytest.mark.slow
def test_a_program_with_no_build_for_this_platform_is_named(cache, monkeypatch):
    monkeypatch.setitem(pinned.GROUPS, "absent", ("oras==0.0.0",))

    with pytest.raises(pinned.Unavailable, match=f"no oras==0.0.0 for .* on {os.uname().machine}"):
        pinned.ensure("absent")


def test_a_variable_chooses_another_version_of_one_package(monkeypatch):
    monkeypatch.setenv("HELMSPOKE_KUBERNETES_VERSION", "v1.29.4")
    assert pinned.version("cluster", "kubernetes-server") == "1.29.4"
    assert f"etcd=={pinned.version('cluster', 'etcd')}" in pinned.GROUPS["cluster"]

    monkeypatch.setenv("HELMSPOKE_KUBERNETES_VERSION", "1.29")
    with pytest.raises(UserError, match=r"HELMSPOKE_KUBERNETES_VERSION is '1\.29': set it to"):
        pinned.ensure("cluster")
