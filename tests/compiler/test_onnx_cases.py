"""ONNX's own node tests, for every case whose nodes the NPU takes."""

import re
from pathlib import Path

import numpy as np
import onnx
from traced_graph import npu_session

CASES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"

# Fewer would mean that operators are refused which once ran.
MIN_CASES_TAKEN = 470

# These end in an error that says so, as fp16 tiles hold neither infinities nor NaNs.
NOT_FINITE = re.compile(r"test_cast(like)?_(FLOAT16_to_FLOAT|FLOAT_to_FLOAT16)(_expanded)?")


def claiming_session(case):
    """None if ONNX Runtime cannot load the model, or the NPU leaves a node."""
    try:
        return npu_session(case / "model.onnx")
    except Exception as error:
        if "Hexkiln:" in str(error):
            raise
        return None


def read(data_set, kind, count):
    paths = (data_set / f"{kind}_{i}.pb" for i in range(count))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def check(case, session):
    names = [value.name for value in session.get_inputs()]
    for data_set in case.glob("test_data_set_*"):
        feed = dict(zip(names, read(data_set, "input", len(names)), strict=True))
        results = session.run(None, feed)
        for result, expected in zip(results, read(data_set, "output", len(results)), strict=True):
            if expected.dtype.kind == "f":
                largest = abs(expected[np.isfinite(expected)]).max(initial=0)
                np.testing.assert_allclose(result, expected, 0.01, 0.005 * largest, strict=True)
            else:
                np.testing.assert_array_equal(result, expected, strict=True)


def test_node_cases():
    taken, failures = 0, {}
    for case in sorted(CASES.iterdir()):
        try:
            session = claiming_session(case)
            if session and session.report().nodes_npu > 0:
                taken += 1
                check(case, session)
        except Exception as error:
            if not (NOT_FINITE.fullmatch(case.name) and "is not finite" in str(error)):
                failures[case.name] = str(error)
    assert not failures
    assert taken >= MIN_CASES_TAKEN
