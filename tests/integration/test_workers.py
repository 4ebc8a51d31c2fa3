"""Targets that share their files are opened and named by several workers at once."""

from harness import build
from harness.scenes import SCENES, check_scene


def test_many_targets_share_cold_files(client, stubs):
    cases = [(build("crash.c", name), scene) for name in ("thumb", "ppc64") for scene in SCENES]

    def all_at_once(method, each):
        requests = [client.send(method, **params) for params in each]
        return [client.result(request) for request in requests]

    attaches = [{"endpoint": stubs.qemu_user(guest, scene).endpoint, "elf": [guest],
                 "sysroot": guest.processor.sysroot} for guest, scene in cases]
    targets = [{"target": result["target"]} for result in all_at_once("attach", attaches)]
    all_at_once("resume", [{**target, "until": "main", "wait": True} for target in targets])
    all_at_once("resume", [{**target, "wait": True} for target in targets])
    for result, case in zip(all_at_once("backtrace", targets * 3), cases * 3):
        check_scene(result, *case)
    all_at_once("modules", targets)
    all_at_once("detach", targets)
