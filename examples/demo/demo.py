"""Reads drawn digits with a small trained model, all on the NPU, and checks it against the CPU."""

import argparse
import sys
from pathlib import Path

import digits
import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

import hexkiln

MODEL = Path(__file__).with_name("digits.onnx")
SHOWN = 6
SHADES = " .+#"

# Of the largest score. Each of the three layers rounds its inputs, weights and sums to fp16,
# which is off by at most 2^-11 each time.
TOLERANCE = 9 * 2**-11


def show(images: NDArray[np.float32], answers: NDArray[np.int64]) -> None:
    shades = (images * (len(SHADES) - 1)).round().astype(int).reshape(len(images), digits.SIDE, -1)
    for rows in shades.transpose(1, 0, 2):
        print(" ".join("".join(SHADES[shade] for shade in row) for row in rows))
    print(" ".join(f"reads {answer}".center(digits.SIDE) for answer in answers), end="\n\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="emulator", help="npu, emulator or emulator:SOC")
    device = parser.parse_args().device

    images, labels = digits.sample(100, seed=3)
    npu = hexkiln.session(MODEL, device=device, cpu_fallback=False)
    cpu = ort.InferenceSession(MODEL, providers=["CPUExecutionProvider"])
    (scores,) = npu.run(None, {"pixels": images})
    (expected,) = cpu.run(None, {"pixels": images})

    answers = scores.argmax(axis=1)
    same = np.sum(answers == expected.argmax(axis=1))
    error = np.abs(scores - expected).max() / np.abs(expected).max()
    report = npu.report()
    show(images[:SHOWN], answers[:SHOWN])
    print(f"device   {report.device}")
    print(f"nodes    {report.nodes_npu} on the NPU, {report.nodes_cpu} on the CPU")
    print(
        f"answers  {np.sum(answers == labels)} of {len(labels)} right, {same} the same as the CPU's"
    )
    print(f"error    {error:.1e} of the largest score, against the CPU (limit {TOLERANCE:.1e})")
    print(
        f"time     {report.dsp_us:.1f} us on the DSP, {report.total_us:.1f} us in all "
        f"({report.timing}); FastRPC calls: {report.rpc_calls}"
    )
    if same == len(labels) and error <= TOLERANCE:
        return 0
    print("demo: the NPU and the CPU disagree", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
