"""The emulator's speed, with checks and timing on, beside qemu-hexagon and ONNX Runtime.

Each program in programs/ is built to run its work once and many times. The difference in CPU time
leaves out start-up. Every result is checked against numpy before its time counts.
"""

import argparse
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

PROGRAMS = Path(__file__).resolve().parent / "programs"
COMPILE = (
    "clang", "--target=hexagon-unknown-none-elf", "-mv73", "-mhvx=v73", "-mhvx-length=128B",
    "-std=gnu23", "-O2", "-G0", "-ffreestanding", "-nostdlib", "-static", "-fuse-ld=lld",
)  # fmt: skip
EMULATOR = ("hexkiln", "sim")
QEMU = ("qemu-hexagon",)
OLDEST_QEMU = 10  # earlier ones are several times slower
MATRIX_SIZE = 512
TILE = 32

Array = NDArray[Any]


@dataclass
class Workload:
    name: str
    repeats: int
    data: bytes
    expected: Array
    tolerance: Array | float = 0


def scalar(random: np.random.Generator) -> Workload:
    words = random.integers(2**32, size=4096, dtype=np.uint32)
    return Workload("scalar", 60, words.tobytes(), np.sort(words * np.uint32(2654435761)))


def integer(random: np.random.Generator) -> Workload:
    columns = random.integers(256, size=(1024, 32, 4), dtype=np.uint8)
    rows = random.integers(-128, 128, size=(1024, 4, 4), dtype=np.int8)
    product = np.einsum("srk,sck->rc", rows.astype(np.int32), columns.astype(np.int32))
    return Workload("integer", 1000, columns.tobytes() + rows.tobytes(), product)


def softmax(random: np.random.Generator) -> Workload:
    x = random.normal(size=(64, 1024)).astype(np.float16)
    powers = np.exp(x.astype(np.float64))
    y = powers / powers.sum(axis=1, keepdims=True)
    # The exponent reaches -12, where an fp16 step is 2^-7, and is rounded four times.
    return Workload("softmax", 150, x.tobytes(), y.astype(np.float16), 2**-5 * y + 2**-24)


def to_tiles(matrix: Array) -> Array:
    """[tile row][tile column][pair of rows][column][row of the pair], as HMX takes it."""
    tiles = MATRIX_SIZE // TILE
    return matrix.reshape(tiles, TILE // 2, 2, tiles, TILE).transpose(0, 3, 1, 4, 2)


def matrix(random: np.random.Generator) -> Workload:
    a, b = random.normal(size=(2, MATRIX_SIZE, MATRIX_SIZE)).astype(np.float16)
    unit_scales = np.repeat(np.array([0x3C00, 0], np.uint32), TILE)
    data = to_tiles(a).tobytes() + to_tiles(b).swapaxes(0, 1).tobytes() + unit_scales.tobytes()
    product = a.astype(np.float64) @ b
    tolerance = 2**-10 * abs(product) + 2**-18 * (abs(a).astype(np.float64) @ abs(b))
    return Workload("matrix", 40, data, to_tiles(product).astype(np.float16), to_tiles(tolerance))


def build(workload: Workload, repeats: int, folder: Path) -> Path:
    (folder / "input").write_bytes(workload.data)
    program = folder / f"{workload.name}-{repeats}"
    source = PROGRAMS / f"{workload.name}.c"
    options = [f"-DREPEATS={repeats}", f"--embed-dir={folder}"]
    output_of(*COMPILE, *options, source, "-o", program)
    return program


def output_of(*command: str | Path) -> bytes:
    run = subprocess.run(command, capture_output=True)
    if run.returncode != 0:
        sys.exit(f"{command[0]} failed: {run.stderr.decode(errors='replace')}")
    return run.stdout


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Benchmark:
    """A workload, built to run once and to run `repeats` more times."""

    def __init__(self, workload: Workload, folder: Path) -> None:
        self.workload = workload
        self.programs = [build(workload, 1 + more, folder) for more in (0, workload.repeats)]

    def packets(self) -> int:
        runs = [output_of(*EMULATOR, "--json", path) for path in self.programs]
        once, many = (int(json.loads(run)["packets"]) for run in runs)
        return many - once

    def seconds(self, runner: tuple[str, ...]) -> float:
        once, many = (self._run(runner, program) for program in self.programs)
        return many - once

    def _run(self, runner: tuple[str, ...], program: Path) -> float:
        start = children_seconds()
        output = output_of(*runner, program)
        seconds = children_seconds() - start
        expected = self.workload.expected
        result = np.frombuffer(output, expected.dtype).reshape(expected.shape)
        if not np.all(abs(result.astype(np.float64) - expected) <= self.workload.tolerance):
            sys.exit(f"{self.workload.name}: wrong result under {runner[0]}")
        return seconds


def cpu_matmul(repeats: int, random: np.random.Generator) -> Callable[[], float]:
    """Times fp32 MatMuls with a constant weight on one thread of ONNX Runtime's CPU EP."""
    a, b = random.normal(size=(2, MATRIX_SIZE, MATRIX_SIZE)).astype(np.float32)
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, a.shape) for name in "xy")
    node = helper.make_node("MatMul", ["x", "b"], ["y"])
    graph = helper.make_graph([node], "matmul", [x], [y], [numpy_helper.from_array(b, "b")])
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

    def seconds() -> float:
        session.run(None, {"x": a})
        start = time.thread_time()
        for _ in range(repeats):
            session.run(None, {"x": a})
        return time.thread_time() - start

    return seconds


def qemu_version() -> str | None:
    """None unless there is one that is worth comparing with."""
    if not shutil.which(QEMU[0]):
        return None
    found = re.search(r"(\d+)\.[\d.]+", output_of(*QEMU, "--version").decode())
    return found[0] if found and int(found[1]) >= OLDEST_QEMU else None


def measure(rounds: int, with_qemu: bool, folder: Path) -> dict[str, float]:
    """Millions of packets, or billions of floating-point operations, per CPU second."""
    random = np.random.default_rng(0)
    cases: dict[str, tuple[float, Callable[[], float]]] = {}
    for make in (scalar, integer, softmax):
        benchmark = Benchmark(make(random), folder)
        name, work = benchmark.workload.name, benchmark.packets() / 1e6
        cases[name] = work, partial(benchmark.seconds, EMULATOR)
        if with_qemu and make is not softmax:  # QEMU has no qfloat
            cases[f"qemu {name}"] = work, partial(benchmark.seconds, QEMU)
    benchmark = Benchmark(matrix(random), folder)
    work = benchmark.workload.repeats * 2 * MATRIX_SIZE**3 / 1e9
    cases["matrix"] = work, partial(benchmark.seconds, EMULATOR)
    cases["cpu matrix"] = work, cpu_matmul(benchmark.workload.repeats, random)

    # The cases take turns, so that a change in the machine's load reaches them all.
    times = [{name: run() for name, (_, run) in cases.items()} for _ in range(rounds)]
    return {name: work / median(t[name] for t in times) for name, (work, _) in cases.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="each time is the median of these")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    os.environ.pop("HEXKILN_EMULATOR", None)  # the defaults are what is measured
    version = qemu_version()
    with tempfile.TemporaryDirectory() as folder:
        rates = measure(arguments.rounds, version is not None, Path(folder))

    qemu = f"qemu-hexagon {version}"
    rows = (
        ("scalar sort", "M packets/s", "scalar", qemu, "qemu scalar", 1 / 10),
        ("integer HVX multiply", "M packets/s", "integer", qemu, "qemu integer", 1),
        ("qfloat softmax", "M packets/s", "softmax", "the integer loop", "integer", 1 / 2),
        ("fp16 HMX, fast", "GFLOP/s", "matrix", "ORT CPU EP, fp32", "cpu matrix", 1 / 3),
    )
    print(f"{'Emulator speed':22}{'rate':>7} {'':13}{'beside':22}{'rate':>7}{'ratio':>7}  target")
    for title, unit, ours, peer, theirs, target in rows:
        line = f"{title:22}{rates[ours]:7.1f} {unit:13}"
        if theirs not in rates:
            print(f"{line}needs qemu-hexagon {OLDEST_QEMU} or later on PATH")
            continue
        ratio = rates[ours] / rates[theirs]
        verdict = "met" if ratio >= target else "MISSED"
        print(f"{line}{peer:22}{rates[theirs]:7.1f}{ratio:7.2f}  {target:.2f} {verdict}")


if __name__ == "__main__":
    main()
