import runpy
from pathlib import Path

CHECK = runpy.run_path(str(Path(__file__).parent.parent / "tools" / "check_layers.py"))


def test_reports_only_forbidden_includes(tmp_path):
    for layer, used in [("jit", "isa"), ("isa", "jit"), ("driver", "emulator"), ("skel", "base")]:
        (tmp_path / layer).mkdir()
        (tmp_path / layer / "a.cc").write_text(f'#include "{used}/a.h"\n')
    assert CHECK["violations"](tmp_path) == [
        "src/driver/a.cc: driver may not use emulator",
        "src/isa/a.cc: isa may not use jit",
        "src/skel/a.cc: skel may not use base",
    ]
