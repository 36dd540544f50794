import hashlib
import json
import os
from pathlib import Path
from typing import Any

import pytest
from deployments import BUILD, FIRMWARE, Board, hexkiln_json, write


def manifest(board: Board, action: str, *more: str | Path, status: int | None = None) -> Any:
    return hexkiln_json("manifest", action, *board.options(), *more, status=status)


def stored(board: Board) -> Any:
    return json.loads((board.app / "manifest.json").read_text())


def test_records_files_target_and_results(board: Board, tmp_path: Path) -> None:
    stages = write(
        tmp_path / "probe.json", '{"stages": [{"name": "load", "status": "ok", "ms": 1}]}'
    )
    report = manifest(board, "create", "--stages", stages)
    record = stored(board)
    assert (record["format"], record["version"]) == ("hexkiln-manifest", 1)
    assert (
        record["files"]["models/net.bin"]["sha256"]
        == hashlib.sha256((board.models / "net.bin").read_bytes()).hexdigest()
    )
    assert len(record["files"]) == report["files"] == 10
    assert (record["target"]["soc"], record["target"]["firmware"], record["versions"]["qairt"]) == (
        "SM8550",
        FIRMWARE,
        BUILD,
    )
    assert {"libcdsprpc.so", "libc.so.6", "/dev/fastrpc-cdsp"} <= set(record["prerequisites"])
    assert record["stages"] == [{"name": "load", "status": "ok"}]
    assert {"name": "skel", "status": "ok"} in record["checks"]
    concerned = {
        warning.split(":")[0] for warning in report["warnings"] if "redistribut" in warning
    }
    assert concerned == {name for name in record["files"] if "libQnn" in name}
    assert manifest(board, "verify")["problems"] == []


def test_names_each_difference(board: Board) -> None:
    (board.lib / "link").symlink_to("libQnnHtp.so")
    manifest(board, "create")
    contents = (board.models / "net.bin").read_bytes()
    write(board.models / "net.bin", contents[:-1] + b"x")
    (board.lib / "libQnnSystem.so").unlink()
    write(board.app / "deep/manifest.json", "")
    (board.app / "bin/app").chmod(0o644)
    (board.lib / "link").unlink()
    (board.lib / "link").symlink_to("link")
    problems = {
        tuple(problem.split(": ")[:2])
        for problem in manifest(board, "verify", status=1)["problems"]
    }
    assert problems == {
        ("models/net.bin", "changed"),
        ("lib/libQnnSystem.so", "missing"),
        ("deep/manifest.json", "extra"),
        ("bin/app", "changed"),
        ("lib/link", "changed"),
    }


def test_changed_target(board: Board) -> None:
    manifest(board, "create")
    write(board.root / "sys/devices/soc0/soc_id", "557")
    assert (
        "manifest.json: target changed: soc was SM8550 and is SM8650"
        in manifest(board, "verify")["problems"]
    )
    write(board.root / "sys/devices/soc0/soc_id", "9999")
    report = manifest(board, "verify", status=0)
    assert any("soc was SM8550, and is unknown" in warning for warning in report["warnings"])


def test_names_of_any_bytes(board: Board) -> None:
    for name in (b"\xff", b"\xfe", rb"\xff", "é\n".encode()):
        write(board.app / os.fsdecode(name), name)
    os.mkfifo(board.app / "fifo")
    assert manifest(board, "create")["files"] == 15
    manifest(board, "verify", status=0)


def test_references_survive_an_update(board: Board) -> None:
    write(board.app / "x.npy", "")
    output = write(board.app / "ref/y.npy", "")
    manifest(
        board,
        "create",
        "--reference",
        "models/net.onnx",
        "--input",
        "x=./x.npy",
        "--output",
        f"y={output}",
    )
    manifest(board, "create")
    assert stored(board)["references"] == [
        {"model": "models/net.onnx", "inputs": {"x": "x.npy"}, "outputs": {"y": "ref/y.npy"}}
    ]
    error = manifest(board, "create", "--reference", "../x.onnx", "--output", "y=x.npy", status=2)
    assert "../x.onnx is not a file in" in error["error"]["message"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_people_save_it(board: Board, encoding: str) -> None:
    manifest(board, "create")
    path = board.app / "manifest.json"
    write(path, path.read_text().replace("\n", " \r\n").encode(encoding))
    manifest(board, "verify", status=0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"name": "my app"}', "not a Hexkiln manifest"),
        ('{"format": "hexkiln-manifest", "version": 2}', "version 2"),
        ('{"format": "hexkiln-manifest", "version": 1, "files": {"a": {}}}', "sha256"),
        ('{"format": ', "line 1"),
        ("[" * 100_000 + "]" * 100_000, "deep"),
    ],
    ids=["foreign", "newer", "incomplete", "truncated", "nested"],
)
def test_other_files_are_refused_and_kept(
    board: Board, tmp_path: Path, text: str, message: str
) -> None:
    path = write(board.app / "manifest.json", text)
    for action in ("create", "verify"):
        assert message in manifest(board, action, status=2)["error"]["message"]
    assert path.read_text() == text
    manifest(board, "create", "--file", board.app / "hexkiln.json", status=0)
    manifest(board, "verify", "--file", board.app / "hexkiln.json", status=0)
