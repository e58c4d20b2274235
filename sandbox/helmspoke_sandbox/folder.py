"""Prepares a sandbox's folder, and describes the sandbox in `sandbox.json`."""

import shutil
from pathlib import Path

from helmspoke_core.faults import UserError
from helmspoke_sandbox import programs
from helmspoke_sandbox.layout import Layout
from helmspoke_sandbox.processes import ProcessTable, write_json


def claim(layout: Layout, table: ProcessTable) -> None:
    """Prepare the folder for a new sandbox, and delete what an earlier sandbox left there.

    Raises `UserError` if a sandbox is running there, or if someone else's files would be deleted.
    """
    if running := [name for name in table.names() if table.pid(name)]:
        raise UserError(
            f"a sandbox is running in {layout.directory} ({', '.join(running)}): "
            "end it with `helmspoke sandbox down`, or choose another folder"
        )
    table.kill_all()
    ours = (layout.bin, layout.logs, layout.kubeconfigs, layout.state)
    taken = [path for path in ours if path.exists()]
    if taken and not table.folder.exists():
        raise UserError(f"{taken[0]} exists and is not a sandbox's: choose an empty folder")
    try:
        layout.description.unlink(missing_ok=True)
        for path in taken:
            shutil.rmtree(path)
        layout.state.mkdir(mode=0o700, parents=True)
        for path in (table.folder, layout.state / "home", *ours, layout.git, layout.files):
            path.mkdir(exist_ok=True)
    except OSError as error:
        raise UserError(f"can't make a sandbox in {layout.directory}: {error}") from error


def link_programs(layout: Layout) -> None:
    if shutil.which("git") is None:
        raise UserError("git was not found: install it, or put it on PATH")
    tools: list[Path] = [*programs.ensure("tools").iterdir()]
    for program in [*tools, programs.ensure("cluster") / "kubectl"]:
        (layout.bin / program.name).symlink_to(program)


def describe(layout: Layout, table: ProcessTable) -> None:
    names = table.names()
    clusters = [name.removeprefix("apiserver-") for name in names if name.startswith("apiserver-")]
    description = {
        "kubeconfigs": {cluster: str(layout.kubeconfig(cluster)) for cluster in clusters},
        "bin": str(layout.bin),
        "logs": str(layout.logs),
        "pids": {name: pid for name in names if (pid := table.pid(name))},
        "registry": table.get("registry").option("--address"),
        "git": {"url": table.get("git").url, "root": str(layout.git)},
        "files": {"url": table.get("files").url, "root": str(layout.files)},
    }
    write_json(layout.description, description)
