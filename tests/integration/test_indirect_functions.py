"""`until` an IFUNC stops in the code that its resolver chooses, whenever that is bound."""

import pytest

from harness import HOST, PROCESSORS, build, chain

BINDINGS = ["-Wl,-z,lazy", "-Wl,-z,now", "-static"]
HAVE_THEM = [each for each in PROCESSORS.values() if not each.arch.startswith(("mips", "riscv"))]


def stop_at(client, place):
    assert client.call("resume", until=place, wait=True).get("place") == place
    return chain(client.call("backtrace")["threads"][0])


@pytest.mark.parametrize("binding", BINDINGS)
@pytest.mark.parametrize("processor", HAVE_THEM, ids=lambda each: each.name)
def test_the_programs_own_and_a_librarys(client, stubs, processor, binding):
    guest = build("indirect.c", processor, "-fno-builtin", binding)
    client.attach(stubs.qemu_user(guest), guest)
    (function, _), caller = stop_at(client, "chosen")[:2]
    # That linker gives the symbol to the stub, and leaves the resolver unknown.
    assert function == ("chosen" if (processor.name, binding) == ("ppc", "-static") else "second")
    assert [caller] == guest.chain("main.own")
    assert stop_at(client, "memchr")[1:2] == guest.chain("main.library")


@pytest.mark.parametrize("binding", BINDINGS[:2])
def test_the_dynamic_linkers_own_copy_is_not_meant(farstack, stubs, binding):
    guest = build("indirect.c", HOST, "-fno-builtin", binding)
    [thread] = farstack.bt(stubs.gdbserver(guest), guest, "--until", "memset")["threads"]
    assert thread["frames"][0]["module"] == "libc.so.6"
    assert chain(thread)[1:2] == guest.chain("main.shared")
