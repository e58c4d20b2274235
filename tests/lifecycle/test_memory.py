"""Helm starts only when the agent's cgroup has room for it."""

import asyncio
import contextlib

import pytest

from helmspoke_agent.helm.cgroup import Cgroup, Memory
from helmspoke_agent.helm.memory_gate import MemoryGate
from helmspoke_agent.helm.progress import CommandProgress, Stage
from helmspoke_core.accounts import AgentAccount, ServiceAccount
from helmspoke_core.faults import UserError
from tests.harness import chart_files
from tests.lifecycle.support import HOOKED, is_stuck, let_pods_succeed, write_chart
from tests.trust.support import GLUTTON, MIB, helm_processes

AGENT = AgentAccount()
SHOP, BANK = (ServiceAccount(name, "deployer") for name in ("shop", "bank"))

V2_MOUNT = "30 23 0:26 ROOT MOUNT rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1_MOUNT = "31 23 0:27 ROOT MOUNT rw,relatime - cgroup cgroup rw,cpu,memory"
OTHER_MOUNT = "32 23 0:28 / MOUNT/pod rw - cgroup cgroup rw,pids"


def v2(limit, usage, within="", high="max"):
    """A cgroup in which 60 bytes of `usage` can be reclaimed, and 500 are in tmpfs."""
    stat = "anon 1\nfile 550\nshmem 500\nactive_file 20\ninactive_file 30\nslab_reclaimable 10\n"
    files = {"max": limit, "high": high, "current": usage, "stat": stat}
    return {f"{within}memory.{name}": f"{value}\n" for name, value in files.items()}


def v1(limit, usage, within=""):
    stat = "inactive_file 1\ntotal_cache 560\ntotal_active_file 20\ntotal_inactive_file 40\n"
    files = {"limit_in_bytes": limit, "usage_in_bytes": usage, "stat": stat}
    return {f"{within}memory.{name}": f"{value}\n" for name, value in files.items()}


LAYOUTS = {
    "v2, in a container": ("0::/", V2_MOUNT, "/", v2(1000, 700), Memory(1000, 360)),
    "v2, with no limit": ("0::/", V2_MOUNT, "/", v2("max", 700), None),
    "v2, throttled earlier": ("0::/", V2_MOUNT, "/", v2(1000, 700, high=800), Memory(800, 160)),
    "v2, with less room in the Pod": (
        *("0::/pod/a:b", V2_MOUNT, "/"),
        v2(1000, 700, "pod/a:b/") | v2(2000, 1900, "pod/"),
        Memory(2000, 160),
    ),
    "v2, outside the visible tree": ("0::/../other", V2_MOUNT, "/", v2(1000, 700), None),
    "v2, without the controller": ("0::/", V2_MOUNT, "/", {}, None),
    "v2, without statistics": (
        *("0::/", V2_MOUNT, "/"),
        v2(1000, 700) | {"memory.stat": ""},
        Memory(1000, 300),
    ),
    "v1, in a container": (
        *("5:cpu,memory:/pod/a\n0::/", V1_MOUNT, "/pod/a"),
        v1(1000, 700),
        Memory(1000, 360),
    ),
    "v1, on the host": (
        *("6:pids:/\n5:cpu,memory:/pod/a", V1_MOUNT, "/"),
        v1(9223372036854771712, 5000) | v1(1000, 700, "pod/a/") | v1(100, 100, "pod/b/"),
        Memory(1000, 360),
    ),
    "v1, with no limit": ("5:memory:/", V1_MOUNT, "/", v1(9223372036854771712, 700), None),
    "v1, of another controller": ("5:memory:/", OTHER_MOUNT, "/", v1(1000, 700, "pod/"), None),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_room_in_a_cgroup(layout, tmp_path):
    membership, mount, root, files, expected = LAYOUTS[layout]
    mount_point = write_chart(tmp_path / "cgroup fs", files)
    mount = mount.replace("ROOT", root).replace("MOUNT", str(mount_point).replace(" ", r"\040"))
    proc = write_chart(tmp_path / "proc", {"cgroup": membership, "mountinfo": mount})

    assert Cgroup.of_process(proc).memory() == expected


def test_a_folder_that_is_no_cgroup(tmp_path):
    assert Cgroup.of_process(tmp_path).memory() is None
    with pytest.raises(UserError, match="set --memory-cgroup"):
        Cgroup.at(tmp_path)


def use(folder, used, limit=2048):
    """Make `folder` a cgroup, with sizes in MiB. A reader never sees half a file."""
    for name, content in v2(limit * MIB, used * MIB).items():
        (folder / "next").write_text(content)
        (folder / "next").replace(folder / name)
    return folder


class Queue:
    """Commands at a gate that allows 256 MiB for each."""

    def __init__(self, folder):
        self._gate = MemoryGate(Cgroup.at(folder), 256 * MIB)
        self._open = {}

    def add(self, account, count=1):
        stacks = [contextlib.ExitStack() for _ in range(count)]
        tickets = [s.enter_context(self._gate.ticket(account, CommandProgress())) for s in stacks]
        self._open |= zip(tickets, stacks, strict=True)
        return tickets

    def end(self, ticket):
        self._open.pop(ticket).close()

    @property
    def admitted(self):
        return [ticket for ticket in self._open if ticket.admitted.is_set()]


async def test_large_charts_that_wait_fill_the_limit_and_never_pass_it(clock, tmp_path):
    queue = Queue(use(tmp_path, 200))
    queue.add(AGENT, 36)
    assert len(queue.admitted) == 6  # None has grown yet, and each may.

    for _ in range(10):
        for ticket in queue.admitted:
            ticket.progress.memory = 138 * MIB
            ticket.progress.enter(Stage.WAITING)
            ticket.progress._since -= 60
        use(tmp_path, 200 + 138 * len(queue.admitted))
        await asyncio.sleep(1)
    assert len(queue.admitted) == 9

    served = 0
    while queue.admitted:
        use(tmp_path, 200 + 138 * (len(queue.admitted) - 1))
        queue.end(queue.admitted[0])
        served += 1
    assert served == 36


async def test_one_command_always_runs_and_accounts_take_turns(clock, tmp_path):
    queue = Queue(use(tmp_path, 2040))
    shop, bank, own = queue.add(SHOP, 4), queue.add(BANK, 3), queue.add(AGENT)
    queue.end(bank.pop(0))  # It was cancelled while it waited.

    order = []
    while queue.admitted:
        [running] = queue.admitted
        queue.end(running)
        order.append(running)

    assert order == [shop[0], shop[1], bank[0], own[0], shop[2], bank[1], shop[3]]


async def test_a_tenant_leaves_room_for_another(clock, tmp_path):
    queue = Queue(use(tmp_path, 200))
    queue.add(SHOP, 20)
    assert len(queue.admitted) == 5

    assert queue.add(BANK)[0].admitted.is_set()


async def test_a_plan_gives_its_memory_to_a_deployment_and_starts_again(clock, tmp_path):
    queue, starts, finish = Queue(use(tmp_path, 1600)), [], asyncio.Event()

    async def render():
        starts.append(len(queue.admitted))
        return await finish.wait()

    planning = asyncio.create_task(
        queue._gate.on_spare_memory(SHOP, CommandProgress(for_plan=True), render)
    )
    await asyncio.sleep(1)
    [deployment] = queue.add(AGENT)
    assert not deployment.admitted.is_set()

    await asyncio.sleep(0.01)
    assert deployment.admitted.is_set()
    await asyncio.sleep(60)
    assert starts == [0]

    queue.end(deployment)
    finish.set()
    assert await planning and starts == [0, 0]


def test_a_release_says_that_it_waits_for_memory_and_starts_when_there_is_room(fleet, tmp_path):
    chart, glutton = fleet.chart(HOOKED), fleet.chart(chart_files({"a.yaml": GLUTTON}, name="big"))
    with fleet.restarted("agent-east", f"--memory-cgroup={use(tmp_path, 2000)}"):
        runaway = fleet.release("runaway", chart=glutton)
        runaway.wait("InstallFailed", "memory limit of 2048 MiB was nearly reached").delete().gone()

        first = is_stuck(fleet.release("first", chart=chart, values={"hook": "hang"}), "hook")
        second, third = (fleet.release(name) for name in ("second", "third"))
        for release in (second, third):
            release.wait("Progressing", "waiting for memory", "2048 MiB")
        assert len(helm_processes(fleet)) == 1
        third.delete().gone()

        use(tmp_path, 300)
        second.ready()
        let_pods_succeed(first).ready()
