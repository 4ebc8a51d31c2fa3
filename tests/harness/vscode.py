"""Real VS Code: code-server on loopback with our extension, and a browser that works its page."""

import json
import os
import re
import secrets

from .browser import Browser
from .processes import wait_for
from .settings import FARSTACK, ROOT

PROGRAMS = ROOT / "build" / "code-server" / "bin"
PICTURES = FARSTACK.parent / "editor"
ENTER, SHIFT = "\ue007", "\ue008"
F1, F5, F10, F11 = "\ue031", "\ue035", "\ue03a", "\ue03b"

SETTINGS = {
    "telemetry.telemetryLevel": "off", "update.mode": "none", "workbench.enableExperiments": False,
    "extensions.autoCheckUpdates": False, "extensions.autoUpdate": False,
    "extensions.ignoreRecommendations": True, "json.schemaDownload.enable": False,
    "chat.disableAIFeatures": True, "git.enabled": False, "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden", "editor.minimap.enabled": False,
    "editor.stickyScroll.enabled": False, "workbench.colorTheme": "Default Light Modern",
    "debug.openDebug": "openOnSessionStart", "debug.internalConsoleOptions": "neverOpen",
    "debug.toolBarLocation": "commandCenter", "keyboard.dispatch": "keyCode",
}


class VSCode:
    """It opens `workspace`, which must hold the launch.json already."""

    def __init__(self, farstack, cleanup, workspace):
        folder, processes = farstack.folder, farstack.processes
        data, password = folder / "data", secrets.token_hex()
        (data / "User").mkdir(parents=True)
        (data / "User" / "settings.json").write_text(json.dumps(SETTINGS))
        # With VSCODE_CLI it keeps our PATH, rather than ask a login shell for one.
        environment = farstack.environment({
            "HOME": folder, "XDG_CONFIG_HOME": None, "XDG_DATA_HOME": None, "PASSWORD": password,
            "EXTENSIONS_GALLERY": "{}", "VSCODE_CLI": "1"})
        environment["PATH"] = os.pathsep.join(
            [str(PROGRAMS), str(FARSTACK.parent), environment["PATH"]])
        command = [PROGRAMS / "code-server", "--user-data-dir", data, "--disable-telemetry",
                   "--disable-update-check"]
        package = max(FARSTACK.parent.glob("farstack-*.vsix"), key=os.path.getmtime)
        installer = processes.start([*command, "--install-extension", package], env=environment)
        assert installer.status() == 0 and "successfully installed" in installer.output()
        server = processes.start([*command, "--bind-addr", "127.0.0.1:0", "--disable-proxy",
                                  "--disable-workspace-trust", workspace], env=environment)
        address = wait_for(lambda: re.search(r"listening on (http://127\S+/)\n", server.output()),
                           "code-server")[1]
        self.browser = cleanup.enter_context(Browser(folder, processes, size=(1100, 860)))
        cleanup.callback(self.picture, f"end-of-{workspace.name}")
        self.browser.call("POST", "/url", url=address)
        self.click("input[type=password]")
        self.browser.type(password + ENTER)
        self.find(".explorer-item")

    def locate(self, selector, pattern=""):
        """The box of a visible element whose text matches. An element itself would go stale."""
        return self.browser.evaluate(
            r"""[...document.querySelectorAll(arguments[0])].find(each => each.checkVisibility() &&
                (each.innerText ?? "").replace(/\s+/g, " ").trim().match(arguments[1]))
                ?.getBoundingClientRect().toJSON()""", selector, pattern)

    def find(self, selector, pattern=""):
        return wait_for(lambda: self.locate(selector, pattern), f"{selector} to show {pattern!r}",
                        pause=0.2)

    def point(self, x, y):
        self.browser.act("pointer", *({"type": "pointerMove", "x": round(x) + by, "y": round(y)}
                                      for by in (1, 0)))

    def hover(self, selector, pattern=""):
        box = self.find(selector, pattern)
        self.point(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def click_here(self):
        self.browser.act("pointer",
                         *({"type": way, "button": 0} for way in ("pointerDown", "pointerUp")))

    def click(self, selector, pattern=""):
        self.hover(selector, pattern)
        self.click_here()

    def press(self, *keys):
        """All at once."""
        self.browser.act("key", *({"type": "keyDown", "value": key} for key in keys),
                         *({"type": "keyUp", "value": key} for key in reversed(keys)))

    def watch(self, expression):
        self.press(F1)
        self.find(".quick-input-box input")
        self.browser.type("Focus on Watch View")
        self.click(".quick-input-list .label-name", "Focus on Watch View$")
        self.click(".codicon-watch-expressions-add")
        self.find(".debug-watch input")
        self.browser.type(expression + ENTER)

    def open(self, name):
        """A source file. Once its margin offers a breakpoint, VS Code knows our extension."""
        self.click(".explorer-item", f"^{name}$")
        self.find(".tab.active", name)
        wait_for(lambda: self.point_at_margin(1), "the margin to offer a breakpoint", pause=0.2)

    def point_at_margin(self, line):
        number = self.find(".editor-instance .line-numbers", f"^{line}$")
        self.point(self.find(".editor-instance .margin")["x"] + 8, number["y"] + 8)
        return self.locate(".codicon-debug-hint")

    def click_margin(self, line):
        wait_for(lambda: self.point_at_margin(line), "the margin to offer a breakpoint", pause=0.2)
        self.click_here()
        self.find(".glyph-margin-widgets .codicon-debug-breakpoint")

    def wait_for_no_session(self):
        wait_for(lambda: not self.locate(".codicon-debug-restart"), "the session to end", pause=0.2)

    def wait_at(self, function, line):
        self.find(".debug-call-stack .monaco-list-row", rf"^{function} \S+ {line}:\d+$")
        self.find(".statusbar-item", f"^Ln {line},")

    def picture(self, name):
        PICTURES.mkdir(exist_ok=True)
        (PICTURES / f"{name}.png").write_bytes(self.browser.screenshot())
