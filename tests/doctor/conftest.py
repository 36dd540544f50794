from pathlib import Path

import pytest

pytest.register_assert_rewrite("deployments")

from deployments import Board, Toolchain  # noqa: E402


@pytest.fixture(autouse=True)
def no_dsp_search_path(monkeypatch: pytest.MonkeyPatch) -> None:
    """A session of an earlier test sets these behind Python's back, and children inherit them."""
    for name in ("DSP_LIBRARY_PATH", "ADSP_LIBRARY_PATH"):
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def tools(tmp_path_factory: pytest.TempPathFactory) -> Toolchain:
    return Toolchain(tmp_path_factory.mktemp("built"))


@pytest.fixture
def board(tmp_path: Path, tools: Toolchain) -> Board:
    return Board(tmp_path / "the root (copy)", tools)
