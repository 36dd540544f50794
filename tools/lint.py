"""Runs the format, lint, type and layering checks; `./dev lint` and `./dev format` call it."""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "release"


def project_files() -> list[Path]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(listing, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    return [ROOT / name for name in names.split("\0") if (ROOT / name).is_file()]


def run(*command: str | Path) -> bool:
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def compile_databases() -> dict[Path, Path]:
    """Maps each source to the folder of a database that says how it is compiled."""
    return {
        Path(entry["file"]): database.parent
        for database in sorted(BUILD.rglob("compile_commands.json"))
        for entry in json.loads(database.read_text(encoding="utf-8"))
    }


def tidy(sources: list[Path]) -> bool:
    databases = compile_databases()

    def check(source: Path) -> bool:
        if source not in databases:
            print(f"{source.relative_to(ROOT)}: no target compiles this file")
            return False
        return run("clang-tidy", "--quiet", "-p", databases[source], source)

    jobs = int(os.environ.get("HEXKILN_JOBS", os.cpu_count() or 1))
    with ThreadPoolExecutor(jobs) as pool:
        return all(list(pool.map(check, sources)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="only format, in place")
    parser.add_argument("files", nargs="*", type=Path, help="default: the whole project")
    arguments = parser.parse_args()

    files = [path.resolve() for path in arguments.files] or project_files()
    native = [path for path in files if path.suffix in {".c", ".cc", ".h"}]
    python = [path for path in files if path.suffix == ".py"]

    if arguments.fix:
        results = {
            "clang-format": not native or run("clang-format", "-i", *native),
            "ruff format": not python or run("ruff", "format", *python),
        }
    else:
        results = {
            "layers": run(sys.executable, ROOT / "tools" / "check_layers.py"),
            "clang-format": not native or run("clang-format", "--dry-run", "--Werror", *native),
            "ruff format": not python or run("ruff", "format", "--diff", *python),
            "ruff": not python or run("ruff", "check", *python),
            "mypy": not python or run("mypy"),
            "clang-tidy": tidy([path for path in native if path.suffix == ".cc"]),
        }
    failed = [name for name, passed in results.items() if not passed]
    print(f"lint: failed: {', '.join(failed)}" if failed else "lint: clean", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
