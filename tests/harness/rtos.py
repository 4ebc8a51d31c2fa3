"""Real FreeRTOS, as tests/fetch-freertos leaves it, on its own port and on ours; and the tasks in
a result."""

import subprocess
from dataclasses import dataclass

from .guests import Guest, build_bare
from .processes import wait_for
from .processors import BOARDS, FREESTANDING, Board, Processor, by_name
from .settings import FREERTOS, GUESTS

HERE = GUESTS / "rtos"
STORIES = ["still", "wild store", "overflow", "busy", "unstarted", "smashed", "cyclic", "idle"]
KERNEL = ["tasks.c", "list.c", "queue.c", "event_groups.c", "portable/MemMang/heap_4.c"]


@dataclass(frozen=True)
class Port:
    name: str
    board: Board
    sources: tuple
    handler: str  # that switches tasks


def port(name, processor, machine, code, ram, sources, *flags, handler="xPortPendSVHandler"):
    flags = (f"-Wl,--defsym=CODE={code:#x},--defsym=RAM={ram:#x},--build-id=none",
             f"-Wl,-T,{HERE / 'board.ld'}", f"-I{HERE}", f"-I{HERE / 'include'}", *flags)
    return Port(name, Board(name, processor, tuple(machine.split()), flags), sources, handler)


def own_port(name, processor, machine, code, ram, sources, *flags, **options):
    return port(name, processor, machine, code, ram, (*sources, "rtos/ports/critical.c"),
                f"-I{HERE / 'ports'}", *flags, **options)


def own_cortex_m(name, core, machine, code, ram, *flags, **options):
    return own_port(name, BOARDS[core].processor, machine, code, ram,
                    ("rtos/cortex_m.c", "rtos/ports/cortex_m.c"), "-DWILD_PLACE=0x70000000",
                    *flags, **options)


def own_riscv(name, processor):
    return own_port(name, processor, "-M virt -bios none", 0x80000000, 0x80100000,
                    ("rtos/ports/riscv.c",), "-mcmodel=medany", "-DWILD_PLACE=0x70",
                    handler="trap_handler")


def processor(name, arch, triplet, flags):
    return Processor(name, arch, triplet, tuple(flags.split()))


ARM, RISCV = "arm-linux-gnueabihf", FREESTANDING["riscv32"].triplet
CM3 = FREERTOS / "portable/GCC/ARM_CM3"
PORTS = by_name(
    port("m3", processor("cortex-m3", "arm", ARM, "-mthumb -mcpu=cortex-m3 -mfloat-abi=soft"),
         "-M mps2-an385", 0, 0x20000000, ("rtos/cortex_m.c", CM3 / "port.c"), f"-I{CM3}",
         "-DWILD_PLACE=0x70000000"),
    own_cortex_m("m0", "cortex-m0", "-M mps2-an385", 0, 0x20000000, "-DBASELINE",
                 "-DPENDSV=renamed_handler", handler="renamed_handler"),
    own_cortex_m("m4-floating", "cortex-m4", "-M mps2-an386", 0, 0x20000000),
    own_cortex_m("m4-mpu", "cortex-m4", "-M mps2-an386", 0, 0x20000000, "-DIN_BLOCK"),
    own_cortex_m("m33-trustzone", "cortex-m33", "-M mps2-an505", 0x10000000, 0x38000000,
                 "-DTRUSTZONE"),
    own_port("a15", processor("cortex-a15", "arm", ARM, "-mthumb -mcpu=cortex-a15"),
             "-M virt -cpu cortex-a15", 0x40200000, 0x40300000, ("rtos/ports/cortex_a.c",),
             "-DPOLLED_TICKS", "-DWILD_PLACE=0xf0000000", handler="yield_handler"),
    own_riscv("rv32", processor("rv32", "riscv32", RISCV, "-march=rv32imac_zicsr -mabi=ilp32")),
    own_riscv("rv64", processor("rv64", "riscv64", RISCV, "-march=rv64imac_zicsr -mabi=lp64")),
)


def build_freertos(name, *flags, **options):
    assert FREERTOS.exists(), f"{FREERTOS} is missing; `make test` fetches it"
    port = PORTS[name]
    sources = ["rtos/stories.c", "rtos/library.c", *port.sources,
               *(FREERTOS / source for source in KERNEL)]
    return build_bare(sources, port.board, f"-I{FREERTOS / 'include'}", "-w", *flags, **options)


def build_model(name, port, handler, *flags):
    sources = [f"rtos/models/{name}.c", "rtos/library.c"]
    if handler:
        sources.append("rtos/cortex_m.c")
        flags += (f"-DPENDSV={handler}", "-DvPortSVCHandler=park", "-DxPortSysTickHandler=park")
    return build_bare(sources, PORTS[port].board, *flags)


def without_dwarf(guest, folder):
    path = folder / f"{guest.path.name}-symbols"
    subprocess.run([guest.processor.tool("objcopy"), "--strip-debug", guest, path], check=True)
    return Guest(path, guest.processor, guest.sources)


def read_word(machine, address):
    """QEMU 10 misreads an RV32's virtual addresses."""
    answers = (machine.monitor(f"{command} /1wx {address:#x}").split()[-1]
               for command in ("x", "xp"))
    return int(next(answer for answer in answers if answer.startswith("0x")), 16)


def choose(guest, story):
    """QEMU's options for it."""
    setting = f"loader,addr={guest.symbol('story'):#x},data={STORIES.index(story)},data-len=4"
    return "-device", f"{setting},cpu-num=0"


def tell(stubs, guest, name, story, *options):
    """Starts the machine, and waits until the story has come to its point."""
    machine = stubs.qemu_system(guest, PORTS[name].board, *choose(guest, story), *options)
    parked = guest.symbol("parked")
    wait_for(lambda: read_word(machine, parked) == 1, story)
    return machine


def by_task(result):
    """The threads of a result, by the names of their tasks, of which none may come twice."""
    threads = [thread for thread in result["threads"] if "name" in thread.get("task", {})]
    named = {thread["task"]["name"]: thread for thread in threads}
    assert len(named) == len(threads)
    return named


def functions(thread):
    return [frame.get("function") for frame in thread["frames"]]


def is_whole(thread):
    return (thread["end"]["reason"] == "outermost"
            and not any(frame.get("guess") for frame in thread["frames"]))


def kinds(result):
    return {warning["kind"] for warning in result["warnings"]}
