"""What an application sees that registers the plugin itself. Each case needs its own process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from onnx_models import HALVE_ON_CPU, HEADER

EXAMPLES = Path(__file__).parents[2] / "examples"

PRELUDE = f"""
import numpy as np, onnxruntime as ort, hexkiln

MODEL = {str(EXAMPLES / "demo" / "digits.onnx")!r}

def register(suffix=""):
    name = hexkiln.get_ep_name() + suffix
    ort.register_execution_provider_library(name, hexkiln.get_library_path())
    return [d for d in ort.get_ep_devices() if d.ep_name == "HexkilnExecutionProvider"]

def emulated(devices):
    return [d.ep_metadata["device"] for d in devices if d.device.metadata.get("is_virtual") == "1"]

def run(devices, **provider_options):
    options = ort.SessionOptions()
    options.add_provider_for_devices(devices, provider_options)
    session = ort.InferenceSession(MODEL, options)
    session.run(None, {{"pixels": np.ones((1, 144), np.float32)}})
    return session.get_providers()[0]
"""


def python(*arguments, device=""):
    environment = os.environ | {"HEXKILN_DEVICE": device}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=600
    )


def output(code, device=""):
    result = python("-c", PRELUDE + code, device=device)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_the_emulator_is_listed_only_on_request():
    code = "print(emulated(register())); print(emulated(register('.virtual')))"
    assert output(code) == ["[]", "['emulator:SM8550']"]


def test_a_refusal_is_logged_with_its_reason():
    text = HEADER + f"g (float[2] x) => (float[2] y) {{ y = {HALVE_ON_CPU}(x) }}"
    code = f"""
import onnx.parser
text = {text!r}
options = ort.SessionOptions()
options.log_severity_level = 1
hexkiln.session(onnx.parser.parse_model(text).SerializeToString(), "emulator", options=options)
"""
    assert "the NPU leaves node 'y' (Scaler): " in python("-c", PRELUDE + code).stderr


def test_the_environment_chooses_the_device_for_both_ways_in():
    code = (
        "print(hexkiln.session(MODEL).report().device); d = register(); print(*emulated(d), run(d))"
    )
    assert output(code, device="emulator:sm8550") == [
        "emulator:SM8550",
        "emulator:SM8550 emulator:SM8550 HexkilnExecutionProvider",
    ]


def test_the_plugin_can_be_registered_again():
    code = """
for _ in range(2):
    print(run(register()))
    ort.unregister_execution_provider_library(hexkiln.get_ep_name())
"""
    assert output(code, device="emulator") == ["HexkilnExecutionProvider"] * 2


@pytest.mark.parametrize(
    ("code", "device", "message"),
    [
        ("register()", "emulatr", "HEXKILN_DEVICE: unknown device 'emulatr'"),
        ("run(register(), vtcm_mb='99')", "emulator", "option vtcm_mb: 99 is more than"),
        ("run(register(), report_id='7')", "emulator", "no report '7' is open"),
    ],
)
def test_an_error_is_raised_and_nothing_falls_back(code, device, message):
    result = python("-c", PRELUDE + code, device=device)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_the_default_device_is_never_the_emulator():
    code = """
for device in (None, "emulator", None):
    try:
        print(hexkiln.session(MODEL, device).report().device)
    except Exception as error:
        print("npu" if "this machine has no Qualcomm NPU" in str(error) else error)
"""
    assert output(code) == ["npu", "emulator:SM8550", "npu"]


def test_demo():
    result = python(EXAMPLES / "demo" / "demo.py")
    assert result.returncode == 0, result.stderr
    assert "5 on the NPU, 0 on the CPU" in result.stdout
    assert "(modelled)" in result.stdout


@pytest.mark.skipif(
    not os.environ.get("HEXKILN_TEST_DOWNLOADS"),
    reason="downloads 90 MB; set HEXKILN_TEST_DOWNLOADS=1",
)
def test_semantic_search():
    result = python(EXAMPLES / "semantic_search" / "search.py", "What do sea creatures look like?")
    assert result.returncode == 0, result.stderr
    assert "48 of 48 matrix products on the NPU" in result.stdout
    assert "octopus" in result.stdout.splitlines()[-5]
