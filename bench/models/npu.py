"""Whole models, checked against ONNX Runtime's CPU EP, and products on the modelled NPU."""

import json
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime as ort
from suite import DEVICE, LEAST_COSINE, MODELS, Inputs, cosine, samples
from tables import table, verdict

import hexkiln

SMALL_VTCM_MB = 2

# The share of the roofline, in percent, that each product should reach.
GEMM_TARGETS = {
    "1024x1024x1024": 80,
    "4096x1024x1024": 80,
    "128x1536x576": 80,
    "197x768x768": 75,
    "1x4096x4096": 93,
}


@dataclass(frozen=True)
class Outcome:
    report: hexkiln.Report  # of the last sample, so with warm caches
    cosine: float  # the least of any sample
    same_classes: int
    samples: int

    @property
    def dsp_ms(self) -> float:
        return self.report.dsp_us / 1e3

    def is_right(self, classifies: bool) -> bool:
        return self.cosine >= LEAST_COSINE and (self.same_classes == self.samples or not classifies)


class Result(NamedTuple):
    full: Outcome
    small: Outcome  # with little VTCM
    roofline_ms: float


def roofline_ms(model: Path, feed: Inputs) -> float:
    """The longer of the program's HMX work and its DDR traffic, each at the chip's peak rate."""
    session = hexkiln.session(model, DEVICE, cpu_fallback=False, profiling_level="detailed")
    session.run(None, feed)
    floor_us: dict[str, float] = defaultdict(float)
    for task in session.report().tasks:
        floor_us[task["unit"]] += task["floor_us"]
    return max(floor_us.values()) / 1e3


def measure(folder: Path, name: str) -> Result:
    model, feeds = folder / f"{name}.onnx", samples(folder / f"{name}.npz")
    cpu = ort.InferenceSession(model, providers=["CPUExecutionProvider"])
    expected = [cpu.run(None, feed)[0] for feed in feeds]

    def run(vtcm_mb: int) -> Outcome:
        session = hexkiln.session(model, DEVICE, cpu_fallback=False, vtcm_mb=vtcm_mb)
        pairs = [(session.run(None, f)[0], want) for f, want in zip(feeds, expected, strict=True)]
        least = float(np.min([cosine(got, want) for got, want in pairs]))  # keeps a NaN
        same = sum(int(got.argmax() == want.argmax()) for got, want in pairs)
        return Outcome(session.report(), least, same, len(pairs))

    return Result(run(0), run(SMALL_VTCM_MB), roofline_ms(model, feeds[0]))


def times_table(results: dict[str, Result]) -> str:
    titles = (
        "Model", "DSP, modelled ms>", "With the call>", f"DSP with {SMALL_VTCM_MB} MB of VTCM>",
        "Roofline>", "QNN EP, published>", "Rough floor>", "At most",
    )  # fmt: skip
    rows = []
    for name, (full, small, roofline) in results.items():
        model = MODELS[name]
        ours = (full.dsp_ms, full.report.total_us / 1e3, small.dsp_ms, roofline)
        times = (f"{ms:.3f}" for ms in ours)
        beside = (f"{ms:g}" for ms in (model.qnn_ms, model.floor_ms))
        target = verdict(f"{model.target_ms:g}", full.dsp_ms <= model.target_ms)
        rows.append((model.title, *times, *beside, target))
    return table(titles, rows)


def checks_table(results: dict[str, Result]) -> str:
    def agreement(outcome: Outcome, classifies: bool) -> str:
        text = f"{outcome.cosine:.6f}"
        text += f", {outcome.same_classes} of {outcome.samples}" if classifies else ""
        return text if outcome.is_right(classifies) else f"{text}, **wrong**"

    titles = (
        "Model", "Partitions>", "Calls>", "Least cosine, same top class",
        f"With {SMALL_VTCM_MB} MB of VTCM",
    )  # fmt: skip
    rows = [
        (MODELS[name].title, str(full.report.partitions), str(full.report.rpc_calls))
        + tuple(agreement(outcome, MODELS[name].classifies) for outcome in (full, small))
        for name, (full, small, _) in results.items()
    ]
    return table(titles, rows)


def bench_gemm(*options: str) -> list[dict[str, float]]:
    command = ["hexkiln", "bench", "gemm", "--json", "--device", DEVICE, *options]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return list(json.loads(output)["rows"])


def kernel_table() -> str:
    rows = [
        (
            f"{row['m']}x{row['n']}x{row['k']}",
            f"{1e3 * row['us']:.0f}",
            f"{1e3 * row['published_us']:.0f}",
            f"{row['us'] / row['published_us']:.2f}",
            f"{row['gflops']:.0f}",
            f"{row['error_to_bound']:.2f}",
        )
        for row in bench_gemm()
    ]
    titles = ("MxNxK", "Modelled ns>", "Published, ns>", "Ratio>", "GFLOPS>", "Error over bound>")
    return table(titles, rows)


def gemm_table() -> str:
    results = bench_gemm("--from=ddr", *(f"--mnk={shape}" for shape in GEMM_TARGETS))
    rows = []
    for (shape, least), result in zip(GEMM_TARGETS.items(), results, strict=True):
        us, roofline_us = result["us"], result["roofline_us"]
        percent = 100 * roofline_us / us
        target = verdict(f"{least}%", percent >= least)
        rows.append((shape, f"{us:.1f}", f"{roofline_us:.1f}", f"{percent:.1f}%", target))
    return table(("MxNxK", "Modelled µs>", "Roofline, µs>", "Share>", "At least"), rows)
