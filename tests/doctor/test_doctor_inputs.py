"""Units, processes, Windows folders, and input that is damaged or hostile."""

import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from deployments import (
    BUILD,
    OLD_BUILD,
    SKEL,
    STUB,
    Board,
    Toolchain,
    context_model,
    doctor,
    hexkiln,
    hexkiln_json,
    put,
    write,
)


class TestUnit:
    UNIT = """[Service]
# Environment=LD_LIBRARY_PATH=/nowhere
Environment="LD_LIBRARY_PATH=/opt/%N/lib" \\
  ADSP_LIBRARY_PATH=/nowhere
EnvironmentFile=-/etc/default/absent
EnvironmentFile=/etc/default/app
ExecStart=-/opt/app/bin/app --fast
User=app
"""

    def check(
        self,
        board: Board,
        more: str = "",
        variables: str = "ADSP_LIBRARY_PATH='/opt/app/dsp;/dsp'\n",
    ) -> Path:
        board.environment = {}
        write(board.root / "etc/default/app", variables)
        return write(board.root / "usr/lib/systemd/system/app.service", self.UNIT + more)

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
    def test_as_people_save_it(self, board: Board, encoding: str) -> None:
        unit = self.check(board)
        expected = board.doctor("--unit", "app")
        expected.expect_healthy()
        for file in (unit, board.root / "etc/default/app"):
            write(
                file,
                file.read_text()
                .replace("\n", " \r\n ")
                .replace("PATH='", "PATH = '")
                .encode(encoding),
            )
        assert board.doctor("--unit", unit) == expected

    def test_drop_in_resets_the_environment(self, board: Board) -> None:
        unit = self.check(board)
        write(board.root / "etc/systemd/system/app.service.d/x.conf", "[Service]\nEnvironment=\n")
        board.doctor("--unit", unit).expect("library-missing", "libonnxruntime")

    def test_shell_habits(self, board: Board) -> None:
        unit = self.check(
            board,
            "Environment=LD_LIBRARY_PATH=/opt/app/lib:$LD_LIBRARY_PATH\n",
            "export ADSP_LIBRARY_PATH=/opt/app/dsp\n",
        )
        diagnosis = board.doctor("--unit", unit)
        diagnosis.expect("skel-not-found")
        assert "'export'" in diagnosis.text("environment-ignored")
        assert "does not expand" in diagnosis.text("environment-ignored")

    @pytest.mark.parametrize(
        ("line", "cause"),
        [
            ("PrivateDevices=yes", "fastrpc-device-missing"),
            ("DevicePolicy=closed", "fastrpc-permission"),
        ],
    )
    def test_sandbox(self, board: Board, line: str, cause: str) -> None:
        board.doctor("--unit", self.check(board, line)).expect(cause, line.split("=")[0])


def test_process_has_mapped_another_backend(board: Board, tools: Toolchain) -> None:
    put(board.root / "opt/old", tools.backend(OLD_BUILD))
    write(
        board.root / "proc/7/environ", "".join(f"{k}={v}\0" for k, v in board.environment.items())
    )
    mapped = [
        "/opt/old/libQnnHtp.so",
        f"/opt/app/lib/{STUB}",
        "/opt/app/lib/libQnnSystem.so (deleted)",
    ]
    write(
        board.root / "proc/7/maps",
        "".join(f"10-20 r-xp 00000000 08:01 5   {path}\n" for path in mapped),
    )
    diagnosis = doctor(board.app, "--root", board.root, "--pid", "7")
    assert diagnosis.causes("error")[0] == "stub-skel-version-mismatch"
    assert "/opt/old/libQnnHtp.so" in diagnosis.text("stub-skel-version-mismatch")
    assert "Restart the process" in diagnosis.text("library-shadowed")


class TestWindows:
    SHA256_OID = bytes.fromhex("608648016503040201")

    @pytest.fixture
    def app(self, tmp_path: Path, tools: Toolchain) -> Path:
        app = tmp_path / "app"
        put(
            app,
            tools.pe("app.exe"),
            tools.skel(),
            *(tools.pe(name, text=BUILD) for name in ("QnnHtp.dll", "QnnHtpV73Stub.dll")),
        )
        write(
            app / "libqnnhtpv73.cat",
            self.SHA256_OID + hashlib.sha256(tools.skel().read_bytes()).digest(),
        )
        return app

    def test_healthy(self, app: Path) -> None:
        (app / "QnnHtpV73Stub.dll").rename(app / "qnnhtpv73stub.DLL")
        doctor(app).expect_healthy()
        doctor(app, "--soc", "SC8380XP").expect_healthy()

    def test_machine(self, app: Path, tools: Toolchain) -> None:
        put(app, tools.pe("app.exe", machine="x86_64"))
        doctor(app).expect("wrong-host-abi", "app.exe is x64", "arm64x")

    def test_catalogue(self, app: Path) -> None:
        write(app / "libqnnhtpv73.cat", self.SHA256_OID + bytes(32))
        doctor(app).expect("skel-catalog-missing", "does not list")
        (app / "libqnnhtpv73.cat").unlink()
        doctor(app).expect("skel-catalog-missing", "is not beside")

    def test_stub_and_skel(self, app: Path, tools: Toolchain) -> None:
        put(app, tools.pe("QnnHtpV73Stub.dll", text=OLD_BUILD))
        doctor(app).expect("stub-skel-version-mismatch")
        put(app, tools.pe("QnnHtpV73Stub.dll", text=BUILD))
        (app / SKEL).unlink()
        doctor(app).expect("skel-not-found")
        assert doctor(app, "--soc", "SC8480XP").causes("error") == [
            "stub-missing",
            "skel-arch-mismatch",
        ]

    def test_system_driver(self, app: Path, tools: Toolchain, tmp_path: Path) -> None:
        driver = (
            tmp_path / "c/WINDOWS/system32/DriverStore/FileRepository/qcnspmcdm8380.inf_arm64_1"
        )
        driver.mkdir(parents=True)
        doctor(app, "--root", tmp_path / "c").expect("fastrpc-library-missing", "NPU driver")
        put(driver, tools.pe("libcdsprpc.dll"))
        (app / "QnnHtpV73Stub.dll").unlink()
        doctor(app, "--root", tmp_path / "c").expect("stub-missing", "no NPU runtime driver")
        put(driver / "HTP", tools.pe("HtpUsrDrv.dll"))
        doctor(app, "--root", tmp_path / "c").expect(
            "stub-missing", "HtpUsrDrv.dll", severity="warning"
        )


class TestBadInput:
    @pytest.mark.parametrize(
        "name", ["lib/libQnnHtp.so", f"lib/{STUB}", f"dsp/{SKEL}", "models/net.onnx"]
    )
    @pytest.mark.parametrize("size", [0, 30, 110])
    def test_truncated(self, board: Board, name: str, size: int) -> None:
        os.truncate(board.app / name, size)
        board.doctor().expect("file-damaged", name)

    def test_fifo_is_not_opened(self, board: Board) -> None:
        (board.lib / "libQnnHtp.so").unlink()
        os.mkfifo(board.lib / "libQnnHtp.so")
        board.doctor().expect("file-damaged", "not a regular file")

    def test_loops(self, board: Board) -> None:
        (board.lib / "up").symlink_to("..")
        (board.lib / "top").symlink_to("/")
        board.doctor().expect_healthy()
        (board.dsp / SKEL).unlink()
        (board.dsp / SKEL).symlink_to(SKEL)
        board.doctor().expect("skel-not-found", "loop of symbolic links")

    def test_links_stay_in_the_root(self, board: Board, tools: Toolchain) -> None:
        backend = board.lib / "libQnnHtp.so"
        for target, evidence in [
            (tools.backend(), "inside the root"),
            (os.path.relpath(tools.backend(), board.lib), "leaves the root"),
        ]:
            backend.unlink()
            backend.symlink_to(target)
            assert backend.exists()  # on the host
            board.doctor().expect("link-broken", evidence)
        put(board.root / "srv", tools.backend())
        backend.unlink()
        backend.symlink_to("/srv/libQnnHtp.so")
        board.doctor().expect_healthy()

    @pytest.mark.parametrize("name", ["dsp", "lib", f"lib/{STUB}", "models/net.bin"])
    def test_what_we_may_not_read_is_unknown(self, tools: Toolchain, name: str) -> None:
        user = 65534 if os.geteuid() == 0 else None
        with tempfile.TemporaryDirectory() as folder:
            board = Board(Path(folder), tools)
            board.root.chmod(0o755)
            (board.app / name).chmod(0)
            try:
                hexkiln("--version", user=user, check=True)
            except (OSError, subprocess.CalledProcessError):
                pytest.skip("only root can run this build")
            diagnosis = doctor(*board.options(), user=user)
        diagnosis.expect("unknown", "Permission denied", severity="info")

    def test_control_codes_stay_text(self, board: Board, tools: Toolchain) -> None:
        hostile = "x\x1b[2J\x07\nok       skel\u202e"
        put(board.lib, tools.backend(needs=[tools.elf(hostile)], calls=[]))
        write(board.models / f"{hostile}.onnx", context_model(hostile))
        for command in (
            ["doctor", *board.options()],
            ["inspect", board.lib / "libQnnHtp.so"],
            ["manifest", "create", board.app],
        ):
            result = hexkiln(*command)
            assert not re.search(
                "[\x00-\x09\x0b-\x1f\u202e]|\nok       skel\\\\", result.stdout + result.stderr
            )
        assert r"x\x1b[2J\x07\x0aok" in hexkiln("doctor", *board.options()).stdout

    @pytest.mark.parametrize(
        "options",
        [
            ["/absent"],
            ["--root", "/absent"],
            ["--soc", "SM1"],
            ["--env", "X"],
            ["--unit", "/absent"],
            ["--pid", "99999999"],
        ],
    )
    def test_usage(self, options: list[str]) -> None:
        assert options[-1] in hexkiln_json("doctor", *options, status=2)["error"]["message"]
