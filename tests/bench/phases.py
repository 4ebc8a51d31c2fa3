"""For the profiler's benchmark: imports, which are code that runs once, and then a hot loop.
It prints the imports' processor time, and the whole."""

import time

start = time.process_time()
for name in """argparse asyncio csv dataclasses decimal email.message fractions http.client inspect
               json logging pathlib random statistics tarfile typing unittest
               xml.dom.minidom""".split():
    __import__(name)
imports = time.process_time() - start


def count(limit):
    seen = {}
    for number in range(limit):
        seen[number % 1000] = str(number * number)


count(1500000)
print(imports, time.process_time())
