"""The doctor's search for libraries, against this machine's own loader."""

import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from deployments import Toolchain, doctor, hexkiln_json, put, run

HOST = f"{os.uname().machine}-linux-gnu"


@pytest.fixture(scope="module")
def interpreter() -> str:
    description = hexkiln_json("inspect", sys.executable)
    if description.get("libc") != "glibc":
        pytest.skip("needs glibc's loader")
    return str(description["interpreter"])


def compare(interpreter: str, folder: Path, program: Path, search_path: str = "") -> bool:
    """Asserts that both load the same files, or that both fail. Returns whether they load."""
    real = subprocess.run(
        [interpreter, "--list", program],
        env={"LD_LIBRARY_PATH": search_path},
        capture_output=True,
        text=True,
        cwd=folder,
    )
    unit = folder / "app.service"
    unit.write_text(
        f'[Service]\nExecStart={program}\nWorkingDirectory={folder}\nEnvironment="LD_LIBRARY_PATH={search_path}"\n'
    )
    diagnosis = doctor(folder / "empty" if (folder / "empty").exists() else folder, "--unit", unit)
    missing = re.search(
        r"(\S+)(: cannot open shared|: wrong ELF class| => not found)", real.stderr + real.stdout
    )
    if missing:
        assert f"needs {missing[1]}," in diagnosis.text("library-missing")
        return False
    expected = {
        (folder / path).resolve() for path in re.findall(r"(\S*/\S+|lib\w\.so) \(0x", real.stdout)
    }
    resolved = {Path(library["path"]).resolve() for library in diagnosis.report["libraries"]}
    assert resolved == expected | {program.resolve(), Path(interpreter).resolve()}
    assert diagnosis.causes("error") == []
    return True


def test_random_layouts(tmp_path: Path, tools: Toolchain, interpreter: str) -> None:
    generator = random.Random(1)
    places = ["p", "q", "r"]

    def path_flags(origin: str) -> list[str]:
        tag = generator.choice(["--disable-new-dtags", "--enable-new-dtags"])
        folders = generator.sample(places, generator.randint(0, 2))
        return [tag, *(f"-rpath={origin}/../{folder}" for folder in folders)]

    leaf = tools.elf("libleaf.so", target=HOST)
    foreign = tools.dsp("libleaf.so")
    outcomes = []
    for index in range(40):
        folder = tmp_path / str(index)
        (folder / "empty").mkdir(parents=True)
        middle = tools.elf("liby.so", target=HOST, needs=[leaf], flags=path_flags("${ORIGIN}"))
        top = tools.elf("libx.so", target=HOST, needs=[middle], flags=path_flags("$ORIGIN"))
        put(
            folder / "bin",
            tools.elf(
                "app",
                target=HOST,
                needs=[top],
                flags=path_flags("$ORIGIN"),
                interpreter=interpreter,
            ),
        )
        for library in (foreign, leaf, middle, top):
            for place in generator.sample(places, 2):
                put(folder / place, library)
        search_path = generator.choice(":;").join(
            generator.choice([place, str(folder / place)])
            for place in generator.sample(places, generator.randint(0, 2))
        )
        outcomes.append(compare(interpreter, folder, folder / "bin/app", search_path))
    assert 5 < sum(outcomes) < len(outcomes) - 5


def test_origin_of_a_linked_library(tmp_path: Path, tools: Toolchain, interpreter: str) -> None:
    leaf = tools.elf("libleaf.so", target=HOST)
    top = tools.elf("libx.so", target=HOST, needs=[leaf], flags=["-rpath=$ORIGIN"])
    put(tmp_path / "real", top, leaf)
    put(
        tmp_path / "bin",
        tools.elf(
            "app", target=HOST, needs=[top], flags=["-rpath=$ORIGIN"], interpreter=interpreter
        ),
    )
    (tmp_path / "bin/libx.so").symlink_to("../real/libx.so")
    assert not compare(interpreter, tmp_path, tmp_path / "bin/app")


@pytest.mark.parametrize("name", ["cmake", "clang", "ls"])
def test_real_programs(tmp_path: Path, interpreter: str, name: str) -> None:
    assert compare(interpreter, tmp_path, Path(shutil.which(name) or name).resolve())


@pytest.mark.parametrize("layout", ["new", "compat"])
def test_cache_written_by_ldconfig(tmp_path: Path, tools: Toolchain, layout: str) -> None:
    ldconfig = shutil.which("ldconfig", path="/sbin:/usr/sbin")
    if not ldconfig:
        pytest.skip("needs ldconfig")
    root = tmp_path / "root"
    library = tools.elf("libx.so.1", target=HOST)
    put(root / "opt/cached", library)
    put(root / "opt/app", tools.elf("libuser.so", target=HOST, needs=[library]))
    (root / "etc").mkdir()
    run(
        ldconfig,
        "-r",
        root,
        "-X",
        "-c",
        layout,
        "-C",
        "/etc/ld.so.cache",
        "-f",
        "/dev/null",
        "/opt/cached",
    )
    libraries = doctor(root / "opt/app", "--root", root).report["libraries"]
    assert {
        "path": "/opt/cached/libx.so.1",
        "needed_by": "/opt/app/libuser.so",
        "via": "ld.so.cache",
    } in libraries


def test_running_process(tmp_path: Path, tools: Toolchain) -> None:
    put(tmp_path / "app", tools.elf("libQnnHtp.so", target=HOST, text="shipped"))
    put(tmp_path / "other", tools.elf("libQnnHtp.so", target=HOST, text="v2.37.1.250807093845"))
    script = "import ctypes; ctypes.CDLL('libQnnHtp.so'); print(flush=True); input()"
    environment = {"LD_LIBRARY_PATH": str(tmp_path / "other"), "ADSP_LIBRARY_PATH": "/marker"}
    with subprocess.Popen(
        [sys.executable, "-c", script],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        assert process.stdout and process.stdout.readline()
        diagnosis = doctor(tmp_path / "app", "--pid", str(process.pid))
        process.communicate(b"\n")
    assert f"maps {tmp_path}/other/libQnnHtp.so (QAIRT v2.37.1" in diagnosis.text("none")
    assert "ADSP_LIBRARY_PATH=/marker" in diagnosis.text("none")
    assert f"instead of {tmp_path}/app/libQnnHtp.so" in diagnosis.text("library-shadowed")


def test_nothing_is_executed(tmp_path: Path) -> None:
    marker = tmp_path / "ran"
    source = f"""int creat(const char*, int);
        __attribute__((constructor)) void Run(void) {{ creat("{marker}", 0600); }}"""
    library = tmp_path / "app/libQnnHtp.so"
    library.parent.mkdir()
    run("clang", "-shared", "-fPIC", "-xc", "-", "-o", library, stdin=source)
    doctor(library.parent, "--env", f"LD_PRELOAD={library}")
    hexkiln_json("inspect", library)
    assert not marker.exists()
    run(sys.executable, "-c", f"import ctypes; ctypes.CDLL('{library}')")
    assert marker.exists()
