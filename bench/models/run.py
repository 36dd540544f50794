"""Runs the models that export.py wrote, and prints the tables of docs/performance.md.

The exit status is 1 if a model fails or gives a wrong result; a missed target is only marked.
"""

import argparse
import os
import sys
from pathlib import Path

import host
import npu
from chart import chart
from suite import MODELS, add_selection_arguments
from tables import replace_section

PAGE = Path(__file__).resolve().parents[2] / "docs" / "performance.md"
PARTS = ("npu", "gemm", "host")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_selection_arguments(parser)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--rounds", type=int, default=3, help="a host figure is the least of these")
    parser.add_argument("--qnn-python", help="a Python that has onnxruntime-qnn, to compare with")
    parser.add_argument("--write", action="store_true", help=f"update {PAGE.name} and its chart")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.write and arguments.models:
        parser.error("--write needs all the models")
    arguments.models = (arguments.models or list(MODELS)) if "npu" in arguments.only else []
    for name in arguments.models + (["minilm"] if "host" in arguments.only else []):
        if not (arguments.folder / f"{name}.npz").exists():
            parser.error(f"{arguments.folder} lacks {name}; {PAGE.name} says how to export it")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    os.environ.pop("HEXKILN_EMULATOR", None)  # the defaults are what is measured

    results, failed = {}, []
    for name in arguments.models:
        print(f"running {name}", file=sys.stderr)
        try:
            results[name] = npu.measure(arguments.folder, name)
        except Exception as error:  # ONNX Runtime's errors have no narrower base
            print(error, *getattr(error, "__notes__", [])[:3], sep="\n", file=sys.stderr)
            failed.append(name)
            continue
        full, small, _ = results[name]
        if not all(outcome.is_right(MODELS[name].classifies) for outcome in (full, small)):
            failed.append(name)

    sections: dict[str, str] = {}
    if results:
        sections |= {"times": npu.times_table(results), "checks": npu.checks_table(results)}
    if "gemm" in arguments.only:
        sections |= {"kernels": npu.kernel_table(), "gemm": npu.gemm_table()}
    if "host" in arguments.only:
        print("measuring the host", file=sys.stderr)
        figures = host.measure(arguments.folder, arguments.rounds, arguments.qnn_python)
        sections["host"] = host.host_table(figures)
        if arguments.qnn_python:
            sections["qnn"] = host.qnn_table(figures)
    print(*sections.values(), sep="\n", end="")

    if failed:
        print(f"failed, so nothing is written: {', '.join(failed)}", file=sys.stderr)
        return 1
    if arguments.write:
        for name, text in sections.items():
            replace_section(PAGE, name, text)
        if results:
            PAGE.with_suffix(".svg").write_text(chart(results), encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
