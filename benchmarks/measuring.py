"""Run a command as a user would, and note the time and peak memory of each of its steps."""

import os
import re
import resource
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

import psutil

CORES = os.cpu_count() or 1
# What `mihari` and `airflow dags test` write as a step begins.
_STEP = re.compile(r"^\[\d+/\d+\] ([\w.]+)|\[DAG TEST\] starting task_id=([\w.]+)")
MAXRSS_GIB = 2**-30 if sys.platform == "darwin" else 2**-20
_CHRONOS = Path(__file__).parents[1] / ".servers" / "chronos" / "bin" / "python"
_SAMPLE_SECONDS = 0.02


@dataclass
class Measured:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_gib: float = 0.0
    steps: dict[str, "Measured"] = field(default_factory=dict)

    def add(self, seconds: float, cpu_seconds: float, peak_gib: float) -> None:
        self.seconds += seconds
        self.cpu_seconds += cpu_seconds
        self.peak_gib = max(self.peak_gib, peak_gib)


def measure(*command: object, variables: Mapping[str, str] | None = None) -> Measured:
    """Run a program of this Python's environment. Steps are sampled; the whole is exact."""
    program = Path(sys.executable).with_name(str(command[0]))
    begun = ["starting"]
    steps: dict[str, Measured] = {}
    began = sampled = time.perf_counter()
    used = 0.0
    arguments = [program, *map(str, command[1:])]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with (
        subprocess.Popen(arguments, env=variables, **output) as child,
        ThreadPoolExecutor() as pool,
    ):
        process = psutil.Process(child.pid)
        following = pool.submit(_follow, child.stdout, begun)
        while wait([following], _SAMPLE_SECONDS).not_done:
            now = time.perf_counter()
            cpu = sum(process.cpu_times()[:2])
            step = steps.setdefault(begun[-1], Measured())
            step.add(now - sampled, cpu - used, process.memory_info().rss / 2**30)
            sampled = now
            used = cpu
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"{following.result()}\n{program.name} failed with code {child.returncode}")
    # A child starts with this process's peak as its own, so a smaller one has only its samples.
    is_own = usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Measured(
        seconds=time.perf_counter() - began,
        cpu_seconds=usage.ru_utime + usage.ru_stime,
        peak_gib=usage.ru_maxrss * MAXRSS_GIB
        if is_own
        else max(x.peak_gib for x in steps.values()),
        steps=steps,
    )


def _follow(output: Iterable[str], begun: list[str]) -> str:
    """Add each step to `begun` as it is announced. Return the last lines of the output."""
    lines = []
    for line in output:
        lines.append(line)
        if step := _STEP.search(line):
            begun.append((step[1] or step[2]).lower())
    return "".join(lines[-30:])


def report(name: str, found: Measured) -> Measured:
    """Print a measurement and its steps, and hand it on."""
    steps = found.steps if len(found.steps) > 1 else {}
    for title, one in [(name, found), *((f"  {step}", one) for step, one in steps.items())]:
        figures = f"{one.seconds:8.1f} s {one.cpu_seconds:7.1f} CPU s {one.peak_gib:6.2f} GiB"
        print(f"{title:<56}{figures}", flush=True)
    return found


def report_reading(file: Path) -> None:
    """Print the floor: what it takes to do nothing but read the input."""
    read = (
        f"import sys, pandas; pandas.read_{file.suffix[1:]}(sys.argv[1], dtype_backend='pyarrow')"
    )
    report("Only reading the input, with pandas", measure("python", "-c", read, file))


def peer_seconds(name: str, file: Path, campaigns: int) -> float:
    """Print and return the CPU seconds that a peer would take on a file, going by a sample."""
    python = _CHRONOS if name == "Chronos-Bolt" else sys.executable
    # Idle threads would spin, and make the peer look slower than it is.
    variables = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [python, "-m", "benchmarks.peers", name, file]
    each = float(subprocess.run(command, env=variables, check=True, stdout=subprocess.PIPE).stdout)
    total = each * campaigns
    print(f"{f'{name}, {1000 * each:.1f} CPU ms a campaign':<66}{total:8.1f} CPU s", flush=True)
    return total


def meets(what: str, value: float, least: float = 0, most: float = float("inf")) -> bool:
    met = least <= value <= most
    target = f"at least {least:g}" if least else f"at most {most:g}"
    print(f"{what:<56}{value:8.1f}   target: {target}, {'met' if met else 'MISSED'}")
    return met


def scales(what: str, tenth: Measured, whole: Measured) -> bool:
    """Check that ten times the series cost at most eleven times the CPU."""
    return meets(
        f"{what}: CPU for 10 times the series", whole.cpu_seconds / tenth.cpu_seconds, most=11
    )
