"""Asking tests/tools/dump_rows about unwind tables."""

import re
import subprocess

from .settings import TIMEOUT, TOOLS


def output_of(*command, text=""):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True,
                          timeout=TIMEOUT).stdout


def our_rows(table, path, addresses):
    """The names of the tracked DWARF columns, and the text of each address's row."""
    columns, *rows = output_of(TOOLS / "dump_rows", table, path,
                               text="".join(f"{address:x}\n" for address in addresses)).splitlines()
    assert len(rows) == len(addresses)
    return {int(number): name for name, number in re.findall(r"(\w+)=(\d+)", columns)}, rows


def rules_of(row):
    """{register: rule} in readelf's terms, which hide expressions and drop `undefined`."""
    rules = dict(re.findall(r"(\w+)=(\S+)", re.sub(r"\{\w*\}", "{}", row)))
    return {name: rule for name, rule in rules.items() if rule != "undefined"}
