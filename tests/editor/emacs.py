"""The manual's settings for Emacs. `make test-editor` runs this; `make test` does not."""

import re
from pathlib import Path

import pytest

from harness import build
from harness.node import listing, run_client
from harness.scenes import DEEP


@pytest.mark.parametrize("template", ["launch", "attach"])
def test_dap_mode(farstack, stubs, folder, template):
    guest = build("crash.c", "thumb")
    (folder / "demo").symlink_to(guest)
    if template == "attach":
        (folder / "stub").symlink_to(stubs.qemu_user(guest).endpoint.removeprefix("unix:"))
    (folder / "init.el").write_text(listing("editors.md", "elisp"))
    output = run_client(farstack, "env", f"HOME={folder}", "emacs", "--batch",
                        "-f", "package-initialize", "-l", folder / "init.el",
                        "-l", Path(__file__).with_name("drive.el"), f"farstack: {template}")
    frames = [(name, int(line)) for name, line in re.findall(r"^frame (\S+) (\d+)$", output, re.M)]
    assert frames[:4] == guest.chain(*DEEP)
    assert f"opened crash.c {guest.line('third')}\n" in output
