"""The manual's settings for Emacs. `make test-editor` runs this; `make test` does not."""

import re
from pathlib import Path

import pytest

from harness import build
from harness.node import listing, run_client
from harness.scenes import DEEP


def drive(farstack, guest, template, *breakpoint):
    folder = farstack.folder
    (folder / "demo").symlink_to(guest)
    (folder / "init.el").write_text(listing("editors.md", "elisp"))
    return run_client(farstack, "env", f"HOME={folder}", "emacs", "--batch",
                      "-f", "package-initialize", "-l", folder / "init.el",
                      "-l", Path(__file__).with_name("drive.el"), f"farstack: {template}",
                      *breakpoint)


@pytest.mark.parametrize("template", ["launch", "attach"])
def test_a_crash(farstack, stubs, folder, template):
    guest = build("crash.c", "thumb")
    if template == "attach":
        (folder / "stub").symlink_to(stubs.qemu_user(guest).endpoint.removeprefix("unix:"))
    output = drive(farstack, guest, template)
    frames = [(name, int(line)) for name, line in re.findall(r"^frame (\S+) (\d+)$", output, re.M)]
    assert frames[:4] == guest.chain(*DEEP)
    assert f"opened crash.c {guest.line('third')}\n" in output


def test_a_breakpoint_and_a_step(farstack):
    guest = build("surveyor.c", "thumb", "-O0")
    output = drive(farstack, guest, "launch", guest.sources[0], guest.line("area"))
    assert f"opened surveyor.c {guest.line('area.loop')}\n" in output
