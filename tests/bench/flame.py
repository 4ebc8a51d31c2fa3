"""A flame graph of 40,000 boxes, in the worst of three shapes: its size, and Chromium's time from
the request to the first picture."""

import statistics
import time

from harness.browser import Browser
from harness.flames import SHAPES, large_graph

from .measure import stage
from .report import compare, duration, size


def time_to_open(browser, path):
    browser.call("POST", "/url", url="about:blank")
    start = time.monotonic()
    browser.open(path)
    browser.screenshot()
    return time.monotonic() - start


def rows(options):
    sizes, times = [], []
    with stage() as stubs, Browser(stubs.folder, stubs.processes) as browser:
        for shape in SHAPES:
            path = large_graph(stubs.folder, *shape)
            sizes.append(path.stat().st_size / (1 << 20))
            times.append(statistics.median(time_to_open(browser, path)
                                           for _ in range(options.rounds)))
    yield compare("file", {"farstack": max(sizes)}, size, limit=2)
    yield compare("time to open", {"farstack": max(times)}, duration, limit=2)


CASES = {"a flame graph of 40,000 boxes": rows}
