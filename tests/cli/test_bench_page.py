"""The page of `levada bench`, from made-up rows."""

import json
import subprocess
from html.parser import HTMLParser

HOSTILE = "<script>alert('&\"')</script> %s $ µ"


class Page(HTMLParser):
    def __init__(self, build, rows):
        super().__init__()
        self.elements, self.words = [], []
        done = subprocess.run(
            [build / "tests/probe_bench_page"], input=json.dumps(rows).encode(), capture_output=True, check=True
        )
        self.feed(done.stdout.decode())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.words.append(data.strip())

    def bars(self):
        rectangles = [keys for tag, keys in self.elements if tag == "rect"]
        return [(keys["class"], float(keys["x"][:-1]), float(keys["width"][:-1])) for keys in rectangles]


def row(kind, device="cuda:0", **keys):
    return {"kind": kind, "device": device, "device_name": "A device"} | keys


def gain(name, value, feature="atomics"):
    return row("feature", feature=feature, present=True, name=name, gain=value, on_error=1e-9, off_error=0)


def test_bars_are_in_proportion(build):
    rows = [
        row("science", "cpu", name="iir", per_second=1e9, kernel_per_second=2e9, share=0.25, bound="memory"),
        row("science", name="iir", per_second=4e9, kernel_per_second=8e9, share=1.5, bound="float32"),
    ]
    page = Page(build, rows)
    rates = [("d0 pale", 0, 25), ("d0", 0, 12.5), ("d1 pale", 0, 100), ("d1", 0, 50)]
    assert page.bars() == [*rates, ("track", 0, 100), ("d0", 0, 25), ("track", 0, 100), ("d1", 0, 100)]
    assert {"8.00 G", "150.0%"} <= set(page.words)
    assert "Features" not in page.words


def test_gains_losses_and_absent_features_differ(build):
    absent = row("feature", feature="shuffles", present=False, name=None)
    page = Page(build, [gain("label", 4), gain("iir", 0.5), absent, gain("fdtd", 2, "fast-math")])
    assert page.bars() == [("d0", 50, 50), ("loss", 25, 25), ("d0", 50, 50)]
    assert page.words.count("loss") == page.words.count("absent on this device") == 1
    assert [keys["cx"] for tag, keys in page.elements if tag == "circle"] == ["0.00%", "50.00%"]


def test_text_is_escaped_and_nothing_is_fetched(build):
    texts = dict.fromkeys(["device", "device_name", "name", "unit", "check", "bound", "to", "ran_on", "text"], HOSTILE)
    rows = [
        row(kind, feature=HOSTILE, features=[HOSTILE]) | texts
        for kind in ("device", "science", "workload", "feature", "convert", "note")
    ]
    page = Page(build, [*rows, gain("x", 0, "fast-math") | texts])
    assert HOSTILE in page.words
    assert not [tag for tag, keys in page.elements if tag in ("script", "link", "img") or {"src", "href"} & set(keys)]
    assert "nan" not in str(page.elements)
