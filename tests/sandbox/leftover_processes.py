"""Finds a sandbox's processes without relying on the sandbox's own records."""

from pathlib import Path

import psutil


def survivors(directory):
    """The command lines of the live processes that were started in a sandbox's folder."""
    return [
        process.info["cmdline"]
        for process in psutil.process_iter(["cmdline", "cwd"])
        if process.info["cwd"] and Path(process.info["cwd"]).is_relative_to(directory.resolve())
    ]
