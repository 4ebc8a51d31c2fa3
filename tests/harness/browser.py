"""Headless Chromium, driven through WebDriver. It opens nothing but local files and loopback."""

import base64
import contextlib
import http.client
import json
import os
import re
import shutil

from .processes import wait_for
from .settings import TIMEOUT

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
           --disable-component-update --disable-sync""".split()
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
ESCAPE = "\ue00c"


def find_program(name):
    path = shutil.which(name)
    assert path, f"{name} is not installed; `make test` installs it"
    return path


class Browser(contextlib.AbstractContextManager):
    def __init__(self, folder, processes, size=(1200, 700)):
        driver = processes.start([find_program("chromedriver"), "--port=0"])
        self.port = int(wait_for(
            lambda: re.search(r"successfully on port (\d+)\.", driver.output()), "chromedriver")[1])
        profile = folder / "chromium"
        profile.mkdir()
        flags = [*FLAGS, LOOPBACK_ONLY, f"--user-data-dir={profile}",
                 "--window-size={},{}".format(*size),
                 *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        self.path = "/session"
        self.path += "/" + self.call("POST", "", capabilities={"alwaysMatch": {
            "goog:chromeOptions": {"binary": find_program("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "ALL"}}})["sessionId"]

    def __exit__(self, *exception):
        self.call("DELETE", "")

    def call(self, verb, path, **body):
        with contextlib.closing(
                http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)) as link:
            link.request(verb, self.path + path, json.dumps(body) if verb == "POST" else None)
            response = link.getresponse()
            value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    def open(self, path):
        self.call("POST", "/url", url=path.resolve().as_uri())

    def evaluate(self, expression, *arguments):
        return self.call("POST", "/execute/sync", script=f"return {expression}", args=arguments)

    def element(self, selector):
        return self.evaluate("document.querySelector(arguments[0])", selector)

    def act(self, kind, *actions):
        self.call("POST", "/actions", actions=[{"type": kind, "id": kind, "actions": actions}])

    def hover(self, element):
        self.act("pointer", {"type": "pointerMove", "origin": element, "x": 0, "y": 0})

    def click(self, element):
        self.hover(element)
        self.act("pointer", *({"type": way, "button": 0} for way in ("pointerDown", "pointerUp")))

    def type(self, keys):
        self.act("key", *({"type": way, "value": key}
                          for key in keys for way in ("keyDown", "keyUp")))

    def console(self):
        return self.call("POST", "/se/log", type="browser")

    def screenshot(self):
        """A PNG file's bytes."""
        return base64.b64decode(self.call("GET", "/screenshot"))
