"""The tests of one ARM guest on every kernel, and those that take too long for `make test`."""

import mmap
import subprocess

import pytest

from btf import Btf
from harness import TOOLS
from integration.test_linux import *  # noqa: F401, F403
from integration.test_linux import by_task, is_whole
from stock import KERNELS, WITH_BTF


@pytest.fixture(scope="module", params=KERNELS)
def kernel(request):
    return KERNELS[request.param]


def layout(*operands):
    """{(struct, paths): offset}"""
    lines = subprocess.run([TOOLS / "dump_layout", *operands], check=True, capture_output=True,
                           text=True).stdout.splitlines()
    return {(record, tuple(paths)): int(offset) for offset, record, *paths in map(str.split, lines)}


def test_inferred_layouts_are_the_true_ones(kernel, machine, folder):
    inferred = layout(machine.endpoint)
    assert len(inferred) == 20
    if (kernel.folder / "vmlinux").exists():
        assert inferred == layout(machine.endpoint, kernel.folder / "vmlinux")
    machine.qemu.monitor(f"dump-guest-memory {folder}/dump")
    with open(folder / "dump", "rb") as dump:
        btf = Btf.find(mmap.mmap(dump.fileno(), 0, prot=mmap.PROT_READ))
    assert btf or kernel.name not in WITH_BTF
    for (record, paths), offset in inferred.items() if btf else ():
        assert offset in [btf.offset(btf.structs[record], path.split(".")) for path in paths], paths


def test_a_vmlinux_spares_the_reading_of_kallsyms(look, stubs, kernel, machine):
    vmlinux = kernel.folder / "vmlinux"
    if not vmlinux.exists():
        pytest.skip("only some kernels come with their file")
    relay = stubs.relay(machine)
    assert all("task" in thread for thread in look(relay.endpoint, vmlinux)["threads"])
    assert relay.packets < 250
    exact, inferred = (by_task(look(machine.endpoint, "--tasks", *files))
                       for files in ([vmlinux], []))
    assert {number: thread["task"] for number, thread in exact.items()} == \
        {number: thread["task"] for number, thread in inferred.items()}
    assert all(is_whole(exact[number]) for number in inferred if is_whole(inferred[number]))


def test_a_thousand_threads_cost_in_proportion(look, stubs, machine):
    def cost():
        relay = stubs.relay(machine)
        found = by_task(look(relay.endpoint, "--tasks"))
        return relay.packets, found

    few, before = cost()
    machine.qemu.monitor("cont")
    machine.ask("crowd 1000")
    many, after = cost()
    crowd = [thread for thread in after.values() if thread["name"] == "crowd"]
    assert len(crowd) == 1001 and many / few < len(after) / len(before)
    assert all(is_whole(thread) for thread in crowd if thread["task"]["state"] == "sleeping")
