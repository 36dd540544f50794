from pathlib import Path

import pytest

pytest.register_assert_rewrite("deployments")

from deployments import Board, Toolchain  # noqa: E402


@pytest.fixture(scope="session")
def tools(tmp_path_factory: pytest.TempPathFactory) -> Toolchain:
    return Toolchain(tmp_path_factory.mktemp("built"))


@pytest.fixture
def board(tmp_path: Path, tools: Toolchain) -> Board:
    return Board(tmp_path / "the root (copy)", tools)
