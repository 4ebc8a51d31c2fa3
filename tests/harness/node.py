"""Running clients that are written with npm's libraries, and those that the manual prints."""

import os
import re

from .settings import FARSTACK, ROOT

MODULES = ROOT / "build" / "node" / "node_modules"


def listing(page, language):
    """The one block of code in this language on a page of the manual."""
    [code] = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(),
                        re.M | re.S)
    return code


def run_client(farstack, *command):
    """Runs a program that finds farstack on its PATH, and returns what it printed."""
    environment = farstack.environment({"NODE_PATH": MODULES})
    environment["PATH"] = f"{FARSTACK.parent}{os.pathsep}{environment['PATH']}"
    process = farstack.processes.start(command, env=environment)
    status = process.status()
    farstack.check_reports(process.output())
    assert status == 0, process.output()
    return process.output()
