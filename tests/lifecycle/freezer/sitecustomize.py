"""Freezes some of an agent's releases between two writes, so that a test can kill it there.

With this folder on the agent's PYTHONPATH, a release named `NAME-at-N` makes only the first N
writes of its first wait. It then creates a file of its name in the folder FROZEN_FOLDER.
On SIGUSR1, the agent lists there the releases of which it has a Helm record in memory.
"""

import asyncio
import gc
import os
import signal
from pathlib import Path

from helmspoke_agent.ownership import record as owner_records
from helmspoke_helm.storage.objects import ObjectStorage
from helmspoke_helm.storage.record import Record
from helmspoke_helm.storage.sql import SqlStorage

writes = {}


async def before_write(release):
    if release in writes:
        if release.endswith(f"-at-{writes[release]}"):
            Path(os.environ["FROZEN_FOLDER"], release).touch()
            await asyncio.Event().wait()
        writes[release] += 1


async def write_owner(target, owner, changed, write=owner_records.write_owner):
    if changed.wait and changed.wait.deadline:
        writes.setdefault(target.release.name, 0)
    await before_write(target.release.name)
    return await write(target, owner, changed)


def freezing(write):
    async def put(storage, namespace, record):
        await before_write(record.key.name)
        await write(storage, namespace, record)

    return put


def list_records(*_):
    gc.collect()
    names = {each.key.name for each in gc.get_objects() if type(each) is Record}
    Path(os.environ["FROZEN_FOLDER"], "in-memory").write_text("\n".join(names))


signal.signal(signal.SIGUSR1, list_records)
owner_records.write_owner = write_owner
ObjectStorage.put = freezing(ObjectStorage.put)
SqlStorage.put = freezing(SqlStorage.put)
