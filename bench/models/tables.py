"""Tables, and their places in a page."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A title that ends in '>' aligns its column to the right."""
    rules = ["---:" if title.endswith(">") else "---" for title in titles]
    lines = [[title.removesuffix(">") for title in titles], rules, *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def verdict(target: str, met: bool) -> str:
    return f"{target}, {'met' if met else '**missed**'}"


def replace_section(page: Path, name: str, text: str) -> None:
    """Replaces what lies between <!-- name --> and <!-- /name -->."""
    begin, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    old = page.read_text(encoding="utf-8")
    new, count = re.subn(f"(?s){begin}.*?{end}", lambda _: f"{begin}\n{text}{end}", old)
    if count != 1:
        raise SystemExit(f"{page} must have {begin} and {end}, once")
    page.write_text(new, encoding="utf-8")
