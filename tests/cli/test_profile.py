"""The command `profile`."""

import json
from html.parser import HTMLParser
from itertools import pairwise
from pathlib import Path

import onnx
import pytest
from command import hexkiln, report
from onnx_models import HALVE_ON_CPU, model, reals
from pytest import approx

HOSTILE = '</script><script>alert("é")</script><!-- \x1b[2J\n{{profile}}'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(text, names=(), **constants):
    made = model(text, **constants)
    for node, name in zip(made.graph.node, names, strict=False):
        node.name = name
    onnx.save(made, "model.onnx")
    return "model.onnx"


def product(m, n, k, name="product"):
    text = f"g (float16[{m},{k}] x) => (float16[{m},{n}] y) {{ y = MatMul(x, w) }}"
    return save(text, [name], w=reals(k, n, dtype="float16"))


def events(phase):
    trace = json.loads(Path("trace.json").read_text())
    return [event for event in trace["traceEvents"] if event["ph"] == phase]


def test_a_product_counts_its_tiles_and_its_traffic():
    m, n, k = 512, 1024, 1024
    profile = report("profile", product(m, n, k))
    assert profile["timing"] == "modelled"
    # A bias, even of zeros, may cost a step of depth.
    tiles = m * n * k // 32**3
    assert tiles <= profile["hmx_tiles"] <= tiles * (1 + 32 / k)
    assert 1 <= profile["ddr_bytes"] / (2 * (m * k + k * n + m * n)) < 1.05
    assert profile["dsp_us"] == approx(report("run", "model.onnx")["dsp_us"], rel=0.03)

    floor_us = max(profile["hmx_tiles"] * 10 / 1478.4, profile["ddr_bytes"] / 36e3)
    assert profile["roofline_share"] == approx(floor_us / profile["dsp_us"])
    assert profile["roofline_share"] < 1
    for grouping in ("nodes", "steps", "kernels"):
        for total in ("hmx_tiles", "ddr_bytes"):
            assert sum(row[total] for row in profile[grouping]) == profile[total]


def test_each_unit_can_be_the_bound():
    def bound(file):
        return report("profile", file)["nodes"][0]["bound"]

    assert bound(product(1, 1024, 1024)) == "DDR"
    assert bound(product(1024, 2048, 1024)) == "HMX"
    text = "g (float16[64,512] x) => (float16[64,512] y) { y = Softmax(x) }"
    assert bound(save(text)) == "HVX"


def test_a_chip_without_published_rates_has_no_roofline():
    profile = report("profile", product(64, 64, 64), "--device", "emulator:SA8650P")
    assert profile["hmx_tiles"] > 0
    assert profile["roofline_share"] is profile["nodes"][0]["roofline_share"] is None


def test_vtcm_use_stays_within_the_limit_and_ends_at_nothing():
    file = product(512, 2048, 1024)
    profile = report("profile", file, "--vtcm-mb", "1", "--trace", "trace.json")
    levels = [counter["args"]["bytes"] for counter in events("C")]
    assert 2**19 < max(levels) == profile["vtcm_peak_bytes"] <= 2**20
    assert min(levels) == levels[-1] == 0


def test_partitions_follow_each_other_on_tracks_without_overlap():
    body = f"a = MatMul(x, w) b = {HALVE_ON_CPU}(a) y = MatMul(b, w)"
    text = f"g (float[256,256] x) => (float[256,256] y) {{ {body} }}"
    file = save(text, ["first", "cpu", "second"], w=reals(256, 256))
    profile = report("profile", file, "--trace", "trace.json")
    assert (profile["partitions"], profile["nodes_cpu"]) == (2, 1)
    assert [node["name"] for node in profile["nodes"] if "op" in node] == ["first", "second"]

    slices = events("X")
    end_of_first = max(s["ts"] + s["dur"] for s in slices if s["name"] == "first")
    assert end_of_first < min(s["ts"] for s in slices if s["name"] == "second")
    assert max(s["ts"] + s["dur"] for s in slices) == approx(profile["dsp_us"], rel=0.1)

    tracks = {e["args"]["name"]: e["tid"] for e in events("M") if e["name"] == "thread_name"}
    assert list(tracks)[:3] == ["DMA", "HMX", "HVX 0"]
    for unit in profile["units"]:
        own = [s for s in slices if s["tid"] == tracks[unit["name"]]]
        assert sum(s["dur"] for s in own) == approx(unit["busy_us"], abs=1e-3 * len(own))
        assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-9 for a, b in pairwise(own))


def test_nodes_without_names_have_rows_of_their_own():
    text = "g (float[8,64] x) => (float[8,64] y) { a = MatMul(x, w) y = MatMul(a, w) }"
    nodes = report("profile", save(text, w=reals(64, 64)))["nodes"]
    assert len({node["name"] for node in nodes if node.get("op") == "MatMul"}) == 2


class Scripts(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.texts, self.attributes = [], set()
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        if self.cdata_elem == "script":
            self.texts.append(data)


def test_a_name_stays_text_everywhere():
    file = product(8, 32, 32, HOSTILE)
    result = hexkiln("profile", file, "--html", "page.html", "--trace", "trace.json")
    assert "modelled" in result.stdout
    assert r"<!-- \x1b[2J\x0a{{profile}} (MatMul)" in result.stdout
    assert HOSTILE in {event["name"] for event in events("X")}

    page = Scripts(Path("page.html").read_text(encoding="utf-8"))
    data, script = page.texts
    assert json.loads(data)["nodes"][0]["name"] == HOSTILE
    assert "innerHTML" not in script
    assert not page.attributes & {"src", "href"}


def test_a_model_that_stays_on_the_cpu():
    file = save(f"g (float[3,4] x) => (float[3,4] y) {{ y = {HALVE_ON_CPU}(x) }}")
    profile = report("profile", file, "--html", "page.html", "--trace", "trace.json")
    assert (profile["nodes"], profile["dsp_us"], profile["ddr_bytes"]) == ([], 0, 0)
    assert events("X") == []


@pytest.mark.parametrize("option", ["--html", "--trace"])
def test_a_file_that_cannot_be_written(option):
    result = hexkiln("profile", product(8, 32, 32), option, "missing/out", "--json")
    assert result.returncode != 0
    assert "missing/out" in json.loads(result.stdout)["error"]["message"]
