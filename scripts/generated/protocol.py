"""Generates the Python modules and type stubs for the .proto files."""

import subprocess
import sys
import tempfile
from pathlib import Path

from generated import ROOT, Files


def files() -> Files:
    source, programs = ROOT / "proto", Path(sys.executable).parent
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [
                *(sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={source}"),
                *(f"--plugin={programs}/protoc-gen-{name}" for name in ("mypy", "mypy_grpc")),
                *(f"--{name}_out={folder}" for name in ("python", "grpc_python")),
                *(f"--{name}_out=quiet:{folder}" for name in ("mypy", "mypy_grpc")),
                *map(str, source.rglob("*.proto")),
            ],
            check=True,
        )
        for path in Path(folder).rglob("*.py*"):
            yield source / path.relative_to(folder), path.read_text()
