"""The fuzzers' properties, on their seeds and on the same damaged copies of them each time."""

import subprocess

import pytest

from fuzz import seeds
from harness import FARSTACK, TIMEOUT


@pytest.mark.parametrize("name", seeds.FUZZERS)
def test_damaged_input(name, tmp_path):
    program, last = FARSTACK.parent / "tests/fuzz" / name, tmp_path / "last"
    fuzzer = seeds.FUZZERS[name]
    paths = seeds.write(fuzzer.seeds(), tmp_path)
    result = subprocess.run([program, str(fuzzer.copies), last, *paths], capture_output=True,
                            text=True, errors="replace", timeout=TIMEOUT)
    assert result.returncode == 0, f"the input is {last}\n{result.stderr}"
    assert result.stdout == f"{len(paths) + fuzzer.copies} inputs\n"
