"""python3 -m fuzz BUILD SECONDS FUZZER...: seeds each fuzzer, runs it and sums up."""

import re
import subprocess
import sys
from pathlib import Path

from . import conversations, seeds


def last_number(pattern, log):
    return int((re.findall(pattern, log) or [0])[-1])


def run(build, name, seconds):
    """Gives whether it found nothing. libFuzzer stops at its first find."""
    corpus, finds, log = build / "corpus" / name, build / "finds", build / f"{name}.log"
    finds.mkdir(exist_ok=True)
    fuzzer = seeds.FUZZERS[name]
    seeds.write(fuzzer.seeds(), corpus)
    if name == "stub":
        seeds.write(conversations.recorded(), corpus, "recorded")
    program = build / "tests" / "fuzz" / name
    with open(log, "w") as output:
        status = subprocess.run(
            [program, corpus, f"-max_total_time={seconds}", f"-max_len={fuzzer.longest_input}",
             "-timeout=10", "-malloc_limit_mb=1100", "-entropic_scale_per_exec_time=1",
             "-print_funcs=0", "-print_final_stats=1", f"-artifact_prefix={finds}/{name}-"],
            stdout=output, stderr=output).returncode
    text = log.read_text(errors="replace")
    runs, edges = last_number(r"executed_units: (\d+)", text), last_number(r" cov: (\d+)", text)
    print(f"{name:8} {runs:12,} executions {edges:7,} edges covered {int(status != 0)} finds")
    if status:
        for line in re.findall(r"^(?:SUMMARY: .*|.*broken property.*)", text, re.M):
            print(f"  {line}")
        for find in re.findall(r"Test unit written to (\S+)", text)[-1:]:
            print(f"  to repeat it: {program} {find}")
        print(f"  the report is in {log}")
    sys.stdout.flush()
    return status == 0


if __name__ == "__main__":
    folder, duration, *names = sys.argv[1:]
    sys.exit(not all([run(Path(folder), name, duration) for name in names]))
