"""Targets that outlast their emulator: snapshots of an RTOS, and a client's own bytes."""

from .rpc import RpcError
from .rtos import build_freertos, build_model, tell

SWITCHERS = {("threadx", "m4-floating"): "__tx_PendSVHandler",
             ("zephyr", "m4-floating"): "z_arm_pendsv"}


def save_rtos(rig, system, port, path):
    """Saves the deadlock of FreeRTOS or of a model, and gives its firmware."""
    image = (build_freertos(port) if system == "freertos"
             else build_model(system, port, SWITCHERS.get((system, port))))
    machine = tell(rig.stubs, image, port, "still")
    rig.farstack.run("bt", machine.endpoint, image, "--stay", "--locals", "--tasks", "--save", path)
    machine.process.end()
    return image


def unwind_calls(client, guest, core):
    """The parameters of each call of `unwind` that a client with this core would make."""
    def read(need):
        try:
            return client.call("readMemory", target=target, **need)["data"]
        except RpcError:
            return ""

    target = client.call("attach", endpoint=str(core), elf=[guest])["target"]
    [thread] = client.call("backtrace", target=target, registers=True, maxFrames=1)["threads"]
    calls = [{"elf": [str(guest)], "registers": thread["frames"][0]["registers"], "memory": [],
              "arguments": True}]
    while needs := client.call("unwind", **calls[-1]).get("needs"):
        memory = [{"address": need["address"], "data": read(need)} for need in needs]
        calls.append({**calls[-1], "memory": calls[-1]["memory"] + memory})
    client.call("detach", target=target)
    return calls
