"""The contract of `hexkiln disasm`."""

import json
import subprocess
from pathlib import Path
from typing import Any

import pytest


def disasm(*arguments: str | Path) -> tuple[int, Any]:
    result = subprocess.run(["hexkiln", "disasm", "--json", *arguments], capture_output=True)
    return result.returncode, json.loads(result.stdout)


def test_words() -> None:
    assert disasm("--word", "0xa6e0c013", "F301C200") == (
        0,
        {
            "words": [
                {"word": "0xa6e0c013", "text": "mxclracc.hf"},
                {"word": "0xf301c200", "text": "r0 = add(r1,r2)"},
            ]
        },
    )


def test_file(tmp_path: Path) -> None:
    path = tmp_path / "an object.o"
    assemble = ["llvm-mc", "-triple=hexagon", "-filetype=obj", "-o", str(path)]
    subprocess.run(assemble, input=b"f: jumpr r31\n", check=True)
    line = {"word": "0x529fc000", "text": "jumpr r31", "address": 0, "ends_packet": True}
    assert disasm(path) == (0, {"words": [line | {"symbol": "f"}]})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either FILE or --word"),
        (["--word", "12g"], "is not a word"),
        (["no-such-file"], "no-such-file"),
        ([__file__], "not an ELF file"),
    ],
)
def test_bad_input(arguments: list[str], message: str) -> None:
    status, report = disasm(*arguments)
    assert status == 2
    assert message in report["error"]["message"]
