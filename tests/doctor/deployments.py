"""Builds real libraries, boards and deployments for the doctor to examine."""

import hashlib
import json
import shutil
import struct
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import onnx
from onnx import TensorProto, helper

BUILD = "v2.46.0.260424121129"
OLD_BUILD = "v2.37.1.250807093845"
FIRMWARE = "CDSP.HT.2.5.c4-00004-KODIAK-1"
SKEL = "libQnnHtpV73Skel.so"
STUB = "libQnnHtpV73Stub.so"
SYSTEM = "usr/lib/aarch64-linux-gnu"
INTERPRETER = "/lib/ld-linux-aarch64.so.1"


def run(*command: str | Path, stdin: str | None = None) -> str:
    return subprocess.run(
        command, input=stdin, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


class Toolchain:
    """Compiles and links each distinct file once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _path(self, name: str, *recipe: object) -> Path:
        folder = self.folder / hashlib.sha256(repr((name, recipe)).encode()).hexdigest()[:16]
        folder.mkdir(exist_ok=True)
        return folder / name

    def _object(self, target: str, defines: Sequence[str], calls: Sequence[str], text: str) -> Path:
        path = self._path("code.o", target, defines, calls, text)
        if not path.exists():
            source = f'__attribute__((used)) static const char text[] = "\\0" "{text}";\n'
            source += "".join(f"void {name}(void);\n" for name in calls)
            body = "".join(f"{name}();" for name in calls)
            source += "".join(f"void {name}(void) {{ {body} }}\n" for name in defines)
            flags = [] if "windows" in target else ["-fPIC"]
            if target.startswith("hexagon"):
                target, version = target.split(":")
                flags.append(f"-m{version}")
            command = [
                "clang",
                "--no-default-config",
                f"--target={target}",
                *flags,
                "-xc",
                "-c",
                "-",
            ]
            run(*command, "-o", path, stdin=source)
        return path

    def elf(
        self,
        name: str,
        *,
        target: str = "aarch64-linux-gnu",
        defines: Sequence[str] = ("entry",),
        versions: dict[str, str] | None = None,
        calls: Sequence[str] = (),
        needs: Sequence[Path] = (),
        text: str = "",
        flags: Sequence[str] = (),
        interpreter: str | None = None,
    ) -> Path:
        """A library, or a program if it has an interpreter. `versions` gives each one's symbol."""
        path = self._path(name, target, defines, versions, calls, needs, text, flags, interpreter)
        if path.exists():
            return path
        code = self._object(target, [*defines, *(versions or {}).values()], calls, text)
        options = ["-shared", "-soname", name]
        if interpreter:
            options = ["-pie", "-e", defines[0], "--dynamic-linker", interpreter]
        if versions:
            script = path.with_name("versions")
            script.write_text("".join(f"{v} {{ global: {s}; }};" for v, s in versions.items()))
            options.append(f"--version-script={script}")
        run(
            "ld.lld",
            *options,
            "--allow-shlib-undefined",
            "-zmax-page-size=4096",
            *flags,
            code,
            *needs,
            "-o",
            path,
        )
        return path

    def pe(
        self,
        name: str,
        *,
        machine: str = "aarch64",
        defines: Sequence[str] = ("entry",),
        text: str = "",
    ) -> Path:
        path = self._path(name, machine, defines, text)
        if not path.exists():
            code = self._object(f"{machine}-pc-windows-msvc", defines, (), text)
            kind = (
                ["/dll", "/noentry"]
                if name.endswith(".dll")
                else ["/entry:entry", "/subsystem:console"]
            )
            exports = [f"/export:{symbol}" for symbol in defines]
            run("lld-link", *kind, *exports, "/nodefaultlib", "/opt:noref", f"/out:{path}", code)
        return path

    def libc(self, newest: int = 35) -> Path:
        versions = {f"GLIBC_2.{n}": f"glibc_{n}" for n in (17, 35, 38) if n <= newest}
        return self.elf("libc.so.6", versions=versions)

    def libstdcxx(self, newest: int = 30) -> Path:
        versions = {f"GLIBCXX_3.4.{n}": f"cxx_{n}" for n in (9, 30, 32) if n <= newest}
        return self.elf("libstdc++.so.6", versions=versions, needs=[self.libc()])

    def fastrpc(self, **changes: Any) -> Path:
        return self.elf("libcdsprpc.so", **{"defines": ["remote_handle64_open"], **changes})

    def backend(self, build: str = BUILD, **changes: Any) -> Path:
        recipe = {"needs": [self.libstdcxx(), self.libc()], "calls": ["cxx_30", "glibc_17"]}
        return self.elf("libQnnHtp.so", text=build, **{**recipe, **changes})

    def stub(self, arch: int = 73, build: str = BUILD) -> Path:
        return self.elf(
            f"libQnnHtpV{arch}Stub.so",
            text=build,
            needs=[self.fastrpc()],
            calls=["remote_handle64_open"],
        )

    def dsp(self, name: str, arch: int = 73, **recipe: Any) -> Path:
        return self.elf(name, target=f"hexagon-unknown-none-elf:v{arch}", **recipe)

    def skel(self, arch: int = 73, build: str = BUILD) -> Path:
        return self.dsp(
            f"libQnnHtpV{arch}Skel.so", arch, text=build, needs=[self.dsp("libc++.so.1")]
        )

    def onnxruntime(self, version: str = "1.24.4", text: str = "") -> Path:
        return self.elf(
            "libonnxruntime.so.1", versions={f"VERS_{version}": "OrtGetApiBase"}, text=text
        )

    def plugin(self, text: str = "") -> Path:
        return self.elf("libonnxruntime_providers_qnn.so", defines=["CreateEpFactories"], text=text)


def put(folder: Path, *files: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copy(file, folder)


def write(path: Path, contents: str | bytes, mode: int = 0o644) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    path.chmod(mode)
    return path


def context(build: str = BUILD, arch: int = 73, vtcm_mb: int = 2) -> bytes:
    """A context binary in the layout of QAIRT 2.33 to 2.40."""
    builder = flatbuffers.Builder()
    identity = builder.CreateString(build)
    hardware = builder.CreateByteVector(struct.pack("<II", 1, arch))
    builder.StartObject(17)
    builder.PrependUOffsetTRelativeSlot(1, identity, 0)
    builder.PrependUOffsetTRelativeSlot(15, hardware, 0)
    info = builder.EndObject()
    builder.StartObject(3)
    builder.PrependUint8Slot(1, 3, 0)
    builder.PrependUOffsetTRelativeSlot(2, info, 0)
    wrapper = builder.EndObject()
    builder.StartObject(1)
    builder.PrependUOffsetTRelativeSlot(0, wrapper, 0)
    builder.Finish(builder.EndObject())
    metadata = bytes(builder.Output())
    payload = f"\0vtcm_size={vtcm_mb << 20}\0".encode() + bytes(200)
    sizes = struct.pack("<3Q", len(metadata), 40 + len(metadata), len(payload))
    return struct.pack(">4I", 2, 3, 0, 1) + sizes + metadata + payload


def model(
    *nodes: onnx.NodeProto, shape: Sequence[int | str] = (1, 4), weights: Sequence[TensorProto] = ()
) -> bytes:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in "xy")
    graph = helper.make_graph(nodes, "g", [x], [y], weights)
    opsets = [helper.make_opsetid("", 21)]
    return helper.make_model(
        graph, producer_name="tests", opset_imports=opsets, ir_version=10
    ).SerializeToString()


def float_model(**options: Any) -> bytes:
    return model(helper.make_node("Relu", ["x"], ["y"]), **options)


def qdq_model() -> bytes:
    return model(
        helper.make_node("QuantizeLinear", ["x", "scale"], ["q"]),
        helper.make_node("DequantizeLinear", ["q", "scale"], ["y"]),
        weights=[helper.make_tensor("scale", TensorProto.FLOAT, [], [0.5])],
    )


def context_model(payload: str | bytes, source: str = "QNNExecutionProvider") -> bytes:
    """Embeds bytes, and refers to a file by name."""
    embed = int(isinstance(payload, bytes))
    attributes: dict[str, Any] = {
        "ep_cache_context": payload,
        "embed_mode": embed,
        "source": source,
    }
    return model(helper.make_node("EPContext", ["x"], ["y"], domain="com.microsoft", **attributes))


def external_model(location: str, size: int) -> bytes:
    weight = TensorProto(name="w", data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value=location)
    weight.external_data.add(key="length", value=str(size))
    return float_model(weights=[weight])


def hexkiln(*arguments: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["hexkiln", *arguments], capture_output=True, text=True, timeout=60, **options
    )


def hexkiln_json(*arguments: str | Path, status: int | None = None, **options: Any) -> Any:
    result = hexkiln(*arguments, "--json", **options)
    report = json.loads(result.stdout)
    assert result.returncode == (
        status if status is not None else 0 if report.get("ok", True) else 1
    ), report
    return report


@dataclass
class Diagnosis:
    report: dict[str, Any]

    def causes(self, severity: str) -> list[str]:
        return [f["cause"] for f in self.report["findings"] if f["severity"] == severity]

    def text(self, cause: str) -> str:
        return "\n".join(
            f"{f['evidence']}\n{f['fix']}" for f in self.report["findings"] if f["cause"] == cause
        )

    def expect(self, cause: str, *phrases: str, severity: str = "error") -> None:
        """It is the only error, or there is no error and it is among the warnings."""
        findings = json.dumps(self.report["findings"], indent=1)
        assert set(self.causes("error")) == ({cause} if severity == "error" else set()), findings
        assert cause in self.causes(severity), findings
        for phrase in phrases:
            assert phrase in self.text(cause)

    def expect_healthy(self) -> None:
        assert [f for f in self.report["findings"] if f["severity"] != "info"] == []


def doctor(*arguments: str | Path, **options: Any) -> Diagnosis:
    return Diagnosis(hexkiln_json("doctor", *arguments, **options))


class Board:
    """A running SM8550 board with Ubuntu, and a healthy QAIRT application in /opt/app."""

    def __init__(self, root: Path, tools: Toolchain) -> None:
        self.root, self.tools = root, tools
        self.app = root / "opt/app"
        self.lib, self.dsp, self.models = (self.app / name for name in ("lib", "dsp", "models"))
        self.environment = {"LD_LIBRARY_PATH": "/opt/app/lib", "ADSP_LIBRARY_PATH": "/opt/app/dsp"}

        put(root / SYSTEM, tools.libc(), tools.libstdcxx(), tools.fastrpc())
        put(root / "usr/lib", tools.elf(Path(INTERPRETER).name))
        (root / "lib").symlink_to("/usr/lib")
        put(
            root / "usr/lib/dsp/cdsp",
            tools.dsp("libc++.so.1"),
            tools.dsp("fastrpc_shell_unsigned_3", text=FIRMWARE),
        )
        for name, contents in {
            "etc/os-release": 'PRETTY_NAME="Ubuntu 22.04"\nID=ubuntu\nID_LIKE=debian\n',
            "etc/passwd": "root:x:0:0::/root:/bin/sh\napp:x:4321:4321::/home/app:/bin/sh\n",
            "etc/group": "root:x:0:\napp:x:4321:\n",
            "sys/devices/soc0/soc_id": "519\n",
            "sys/class/remoteproc/remoteproc0/name": "adsp\n",
            "sys/class/remoteproc/remoteproc0/state": "offline\n",
            "sys/class/remoteproc/remoteproc1/name": "cdsp\n",
            "sys/class/remoteproc/remoteproc1/state": "running\n",
            "sys/class/remoteproc/remoteproc1/firmware": "qcom/sm8550/cdsp.mbn\n",
            "usr/lib/firmware/qcom/sm8550/cdsp.mbn": f"\0QC_IMAGE_VERSION_STRING={FIRMWARE}\0",
            "dev/fastrpc-cdsp": "",
            "dev/dma_heap/system": "",
        }.items():
            write(root / name, contents)

        runtime = tools.onnxruntime()
        put(
            self.app / "bin",
            tools.elf(
                "app",
                needs=[runtime, tools.libc()],
                calls=["OrtGetApiBase"],
                interpreter=INTERPRETER,
            ),
        )
        parts = [tools.elf(name, text=BUILD) for name in ("libQnnSystem.so", "libQnnHtpPrepare.so")]
        put(self.lib, runtime, tools.plugin(), tools.backend(), tools.stub(), *parts)
        put(self.dsp, tools.skel())
        write(self.models / "net.onnx", context_model("net.bin"))
        write(self.models / "net.bin", context())

    def options(self) -> list[str | Path]:
        return [
            self.app,
            "--root",
            self.root,
            *(f"--env={k}={v}" for k, v in self.environment.items()),
        ]

    def doctor(self, *more: str | Path) -> Diagnosis:
        return doctor(*self.options(), *more)

    def remove(self, *names: str) -> None:
        for name in names:
            path = self.root / name
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
