"""The extension in real VS Code, with the manual's launch.json. `make test-editor` runs this, and
leaves screenshots in build/editor; `make test` does not."""

import json
import shutil
import subprocess

from harness import FARSTACK, GUESTS, build, build_bare, wait_for
from harness.node import listing
from harness.vscode import F5, F10, F11, SHIFT, VSCode

ROWS = ".monaco-list-row"


def new_workspace(folder, name):
    (folder / name / ".vscode").mkdir(parents=True)
    return folder / name


def choose(workspace, name, **changes):
    """Keeps one of the manual's configurations, which F5 then starts."""
    launch = json.loads(listing("editors.md", "json"))
    launch["configurations"] = [{**each, **changes} for each in launch["configurations"]
                                if each["name"] == name]
    (workspace / ".vscode" / "launch.json").write_text(json.dumps(launch, default=str))


def build_demo(workspace):
    shutil.copy(GUESTS / "demo.c", workspace)
    subprocess.run(["powerpc-linux-gnu-gcc", "-g", "demo.c", "-o", "demo"], cwd=workspace,
                   check=True)
    lines = (workspace / "demo.c").read_text().splitlines()
    return lambda text: next(number for number, line in enumerate(lines, 1) if text in line)


def test_a_powerpc_program(farstack, cleanup, folder):
    workspace = new_workspace(folder, "planets")
    line_of = build_demo(workspace)
    choose(workspace, "Run under QEMU")
    code = VSCode(farstack, cleanup, workspace)
    code.open("demo.c")
    code.click_margin(line_of("mars = {"))
    code.press(F5)
    code.wait_at("main", line_of("mars = {"))
    code.click(f".debug-variables {ROWS}", "^earth = ")
    code.find(f".debug-variables {ROWS}", '^name = 0x.* "Earth"$')
    code.picture("breakpoint")

    for keys, function, text in [([F10], "main", "planets[3]"), ([F10], "main", "(planets, 3)"),
                                 ([F11], "print_ranking", "qsort(")]:
        code.press(*keys)
        code.wait_at(function, line_of(text))
    code.find(f".debug-variables {ROWS}", "^count = 3$")
    code.hover(".view-line span span", "^count$")
    code.find(".debug-hover-widget", "^3")
    code.picture("step")

    code.press(SHIFT, F11)
    code.wait_at("by_moons", line_of("->moons - "))
    code.find(".exception-widget", "SIGSEGV")
    code.watch("first[0]->moons")
    code.find(f".debug-watch {ROWS}", r"^first\[0\]->moons = 2")
    code.click(f".debug-variables {ROWS}", "^second = ")
    code.find(f".debug-variables {ROWS}", r"^\*second = 0x0$")
    code.picture("crash")
    code.press(F10)
    code.find(".notification-list-item", "has crashed")
    code.wait_at("by_moons", line_of("->moons - "))


def test_a_cortex_m_fault(farstack, stubs, cleanup, folder):
    workspace = new_workspace(folder, "firmware")
    image = build_bare("firmware/cortex_m.c", "cortex-m4")
    (workspace / "firmware.elf").symlink_to(image)
    shutil.copy(image.sources[0], workspace)
    machine = stubs.qemu_system(image, "cortex-m4", "-S")
    choose(workspace, "Attach to a board", endpoint=machine.endpoint,
           sourceMap={str(image.sources[0].parent): "${workspaceFolder}"})
    code = VSCode(farstack, cleanup, workspace)
    code.open("cortex_m.c")
    code.press(F5)
    code.find(f".debug-call-stack {ROWS}", "^reset_handler")
    code.press(F5)
    code.wait_at("third", image.line("third"))
    code.find(".exception-widget", "HardFault.*UNDEFINSTR")
    code.find(f".debug-variables {ROWS}", "^value = 2$")
    code.picture("fault")
    code.press(SHIFT, F5)
    wait_for(machine.is_running, "the machine to run on")


def test_a_core_file_and_a_farstack_that_is_not_found(farstack, cleanup, folder):
    workspace = new_workspace(folder, "aftermath")
    line_of = build_demo(workspace)
    farstack.run("run", "--save", "core", "./demo", cwd=workspace, status=None)
    choose(workspace, "Open a core file", sysroot=build("demo.c", "ppc").processor.sysroot)
    (workspace / ".vscode" / "settings.json").write_text('{"farstack.path": "tools/farstack"}')
    code = VSCode(farstack, cleanup, workspace)
    code.open("demo.c")
    code.click_margin(line_of("mars = {"))
    code.press(F5)
    code.find(".monaco-dialog-box", f"no program at {workspace}/tools/farstack.*farstack.path")
    code.click(".monaco-dialog-box .monaco-button", "Cancel")
    (workspace / "tools").symlink_to(FARSTACK.parent)
    code.wait_for_no_session()
    code.press(F5)
    code.wait_at("by_moons", line_of("->moons - "))
    code.find(".exception-widget", "SIGSEGV")
    code.find(f".debug-call-stack {ROWS}", "^main")
    code.find(f".debug-variables {ROWS}", "^second = 0x")
    code.picture("core")


def test_a_folder_with_no_settings_is_offered_some(farstack, cleanup, folder):
    workspace = new_workspace(folder, "fresh")
    build_demo(workspace)
    code = VSCode(farstack, cleanup, workspace)
    code.open("demo.c")
    code.press(F5)
    code.find(".view-line", r'"program": "\${workspaceFolder}/a.out"')
    code.click(".editor-instance *:not(:has(div))", r"^Add Configuration\.\.\.$")
    code.click(f".suggest-widget {ROWS}", "^farstack: Attach")
    code.find(".view-line", r'^"\${workspaceFolder}/firmware.elf"$')
    code.picture("snippet")
