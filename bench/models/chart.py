"""The models' times as an SVG bar chart, each on the scale of its published figure."""

from npu import Result
from suite import MODELS

WIDTH, LEFT, RIGHT, TOP, ROW, BAR = 760, 210, 80, 44, 62, 15
SERIES = (
    ("Hexkiln, modelled, without the call", "#2563c9"),
    ("QNN EP, measured by Qualcomm", "#e08a2e"),
    ("Roofline", "#aab2bf"),
)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{BAR - 2}" fill="{colour}"/>'


def chart(results: dict[str, Result]) -> str:
    height = TOP + ROW * len(results) + 20
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
        'font-family="sans-serif" font-size="12" fill="#1c2330">',
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    for index, (label, colour) in enumerate(SERIES):
        x = 20 + 260 * index
        parts += [bar(x, 12, BAR - 2, colour), text(x + 20, 23, label)]

    longest = max(1, *(ours.full.dsp_ms / MODELS[name].qnn_ms for name, ours in results.items()))
    for row, (name, ours) in enumerate(results.items()):
        model, top = MODELS[name], TOP + ROW * row
        parts.append(text(LEFT - 12, top + 26, model.title, "end"))
        for index, ms in enumerate((ours.full.dsp_ms, model.qnn_ms, ours.roofline_ms)):
            width = (WIDTH - LEFT - RIGHT) * ms / model.qnn_ms / longest
            y = top + BAR * index
            parts.append(bar(LEFT, y, width, SERIES[index][1]))
            parts.append(text(LEFT + width + 6, y + 11, f"{ms:.2f} ms"))
    parts.append(text(LEFT, height - 12, "Shorter is faster. Each model has its own scale."))
    return "\n".join(parts) + "\n</svg>\n"
