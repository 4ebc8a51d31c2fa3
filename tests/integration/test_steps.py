"""Steps by line. Where each must end is marked in the guest's source."""

import pytest

from harness import HOST, PROCESSORS, build, build_bare, chain, encode, functions

SOME = [("x86_64", "gcc", "-O0"), ("thumb", "gcc", "-O2"), ("aarch64", "clang", "-O2"),
        ("ppc", "gcc", "-O0"), ("ppc64le", "gcc", "-O2"), ("riscv64", "gcc", "-Os"),
        ("mips", "gcc", "-O0"), ("s390x", "gcc", "-O2"), ("i386", "clang", "-O0")]


def stepper(processor, *flags, compiler="gcc"):
    library = build("stepper_library.c", processor, "-shared", "-fPIC", "-O0", name="libstep.so")
    return build("stepper.c", processor, *flags, "-pthread", "-Wl,--no-as-needed,-z,lazy",
                 library, compiler=compiler)


class Ration:
    """For a relay: has QEMU refuse breakpoints beyond a number, as a board would."""

    def __init__(self, most):
        self.most, self.held, self.has_refused = most, set(), False

    def __call__(self, packet):
        if packet.is_request and packet.text[0] == "z":
            self.held.discard(packet.text[3:])
        elif packet.is_request and packet.text[0] == "Z":
            if len(self.held) == self.most:
                self.has_refused = True
                return encode("Z9,0,0")
            self.held.add(packet.text[3:])
        return None


class Walker:
    def __init__(self, client, stub, guest):
        self.client, self.guest = client, guest
        client.attach(stub, guest)

    def go(self, mark):
        place = f"{self.guest.sources[0].name}:{self.guest.line(mark)}"
        self.stop = self.client.call("resume", until=place, wait=True)
        assert self.stop["place"] == place
        assert self.where() == self.guest.chain(mark)[0]

    def thread(self):
        return self.client.call("backtrace", thread=self.stop["thread"])["threads"][0]

    def where(self):
        return chain(self.thread())[0]

    def step(self, by):
        thread = self.stop["thread"]
        self.stop = self.client.call("step", by=by)
        assert (self.stop["reason"], self.stop["thread"]) == ("step", thread)
        return self.where()

    def expect(self, by, *marks):
        assert [self.step(by) for _ in marks] == self.guest.chain(*marks)

    def reach(self, by, mark, within):
        """Compilers differ in which braces are statements, and in how they mingle lines."""
        seen = []
        while self.guest.chain(mark)[0] not in seen:
            assert len(seen) < within, seen
            seen.append(self.step(by))
        return [function for function, _ in seen]

    def packets(self):
        return self.client.call("stats")["packets"]


@pytest.fixture(params=SOME, ids="-".join)
def guest(request):
    processor, compiler, level = request.param
    return stepper(PROCESSORS[processor], level, compiler=compiler)


@pytest.fixture(params=["qemu_user", "gdbserver"])
def on_host(request, client, stubs):
    def start(guest, *arguments):
        return Walker(client, getattr(stubs, request.param)(guest, *arguments), guest)
    return start


def play(walker):
    walker.go("plain")
    walker.expect("over", "plain.call")
    walker.expect("line", "leaf")
    assert walker.step("out")[0] == "plain"
    walker.reach("over", "plain.slow", 2)
    before = walker.packets()
    walker.expect("over", "plain.loop")
    assert set(walker.reach("over", "plain.end", 3)) == {"plain"}
    assert walker.packets() - before < 400

    walker.go("inlining")
    walker.expect("over", "inlining.first", "inlining.second")
    walker.expect("line", "twice")
    assert chain(walker.thread())[1] == walker.guest.chain("inlining.second")[0]
    assert walker.step("out")[0] == "inlining"
    walker.reach("over", "inlining.end", 2)

    walker.go("descend.call")
    walker.go("descend.call")
    walker.reach("over", "descend.end", 3)
    assert functions(walker.thread()).count("descend") == 2
    walker.step("out")
    assert functions(walker.thread()).count("descend") == 1

    walker.go("choose")
    walker.expect("over", "choose.taken")

    walker.go("jumper")
    assert set(walker.reach("over", "tail.end", 3)) <= {"jumper", "tail"}


def test_lines_calls_inlining_recursion_switches_and_tail_calls(client, stubs, guest):
    play(Walker(client, stubs.qemu_user(guest, "play"), guest))


@pytest.mark.parametrize("stub", ["gdbserver", "lldb_server"])
def test_the_same_on_a_stub_that_stops_all_threads(client, stubs, stub):
    guest = stepper(HOST, "-O2")
    play(Walker(client, getattr(stubs, stub)(guest, "play"), guest))


@pytest.mark.parametrize("board, level, breakpoints", [("cortex-m0", "-Os", 1),
                                                       ("cortex-m4", "-O2", 6)])
def test_the_same_on_a_board_with_few_breakpoints(client, stubs, board, level, breakpoints):
    image = build_bare(["stepper.c", "firmware/stepped.c"], board, level)
    ration = Ration(breakpoints)
    play(Walker(client, stubs.relay(stubs.qemu_system(image, board, "-S"), ration), image))
    assert not ration.held and ration.has_refused == (breakpoints == 1)


def test_a_step_goes_into_a_tail_call(on_host):
    walker = on_host(stepper(HOST, "-O2"), "play")
    walker.go("jumper")
    walker.expect("line", "leaf")


def test_stubs_lead_to_a_library_with_lines_and_past_one_without(client, stubs, guest):
    walker = Walker(client, stubs.qemu_user(guest, "library"), guest)
    library = build("stepper_library.c", guest.processor, "-shared", "-fPIC", "-O0",
                    name="libstep.so")
    walker.go("library")
    # The host's C library may have lines.
    walker.expect("over" if guest.processor.sysroot.name == "" else "line", "library.own")
    assert walker.step("line") == library.chain("stepper_library")[0]
    assert walker.step("out")[0] == "library"


def test_code_with_no_lines_is_left_for_a_caller_that_has_them(client, stubs):
    guest = stepper(PROCESSORS["aarch64"], "-O0")
    walker = Walker(client, stubs.qemu_user(guest, "library"), guest)
    walker.go("compare")
    assert set(walker.reach("over", "library.end", 3)) == {"compare", "library"}


def test_longjmp(client, stubs, guest):
    walker = Walker(client, stubs.qemu_user(guest, "leaps"), guest)
    walker.go("leaper")
    walker.expect("over", "leaper.out")
    assert set(walker.reach("over", "leaps.end", 3)) == {"leaps"}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_exceptions(on_host, level):
    walker = on_host(build("stepper_throw.cpp", HOST, level))
    walker.go("middle")
    walker.expect("over", "middle.throw")
    assert set(walker.reach("over", "main", 3)) == {"main"}


def test_signals_are_handled_unseen(on_host, client):
    walker = on_host(stepper(HOST, "-O0"), "signals")
    walker.go("signals")
    walker.expect("over", "signals.timer", "signals.wait", "signals.end")
    assert client.call("resume", wait=True)["exitCode"] == 0


def test_other_threads_run_and_pass_the_same_lines(on_host, client):
    walker = on_host(stepper(HOST, "-O0"), "threads")
    walker.go("threads")
    walker.expect("over", "threads.call")
    walker.expect("line", "shared")
    walker.expect("over", "shared.end")
    assert functions(walker.thread()) == ["shared", "threads", "main"]
    assert client.call("resume", wait=True)["exitCode"] == 0


def test_a_step_at_a_crash_keeps_the_stack(on_host, client):
    walker = on_host(stepper(HOST, "-O0"), "crash")
    walker.go("crash")
    for by in ("over", "over", "line", "out"):
        assert client.call("step", by=by)["signal"] == "SIGSEGV"
        assert walker.where() == walker.guest.chain("crash")[0]
    assert client.call("resume", wait=True)["state"] == "exited"


def test_bad_steps_are_refused(client, stubs):
    guest = stepper(HOST, "-O0")
    client.attach(stubs.gdbserver(guest, "play"), guest)
    assert "instruction line over out" in client.error("step", by="sideways").message
    assert "nowhere to step out to" in client.error("step", by="out").message
    assert client.call("resume", wait=True)["exitCode"] == 0


def test_signals_may_come_all_through_a_line(on_host):
    walker = on_host(stepper(HOST, "-O0"), "timer")
    walker.go("timer")
    walker.expect("over", "timer.end")
