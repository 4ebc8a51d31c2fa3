"""The fuzzers' properties, on their seeds and on the same damaged copies of them each time."""

import subprocess

import pytest

from fuzz import seeds
from harness import FARSTACK, TIMEOUT

COPIES = {"stub": 1500, "tables": 10000, "unwind": 1000, "module": 1000, "framing": 3000,
          "core": 2000, "snapshot": 300, "guest": 6,
          "path": 5000, "location": 10000, "values": 400}


@pytest.mark.parametrize("name", seeds.SEEDS)
def test_damaged_input(name, tmp_path):
    program, last = FARSTACK.parent / "tests/fuzz" / name, tmp_path / "last"
    paths = seeds.write(seeds.SEEDS[name](), tmp_path)
    result = subprocess.run([program, str(COPIES[name]), last, *paths], capture_output=True,
                            text=True, errors="replace", timeout=TIMEOUT)
    assert result.returncode == 0, f"the input is {last}\n{result.stderr}"
    assert result.stdout == f"{len(paths) + COPIES[name]} inputs\n"
