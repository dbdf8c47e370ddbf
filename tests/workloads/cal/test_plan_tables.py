"""What `levada plan` prints for a network."""

import re

from xdf_files import chain, library, write


def test_tables_and_saved_plan(levada):
    write(levada.folder, library() | {"Top.xdf": chain()})
    printed = levada.run("plan", "run", "Top.xdf", "--device", "cpu", "--save", "p.json").stdout
    assert re.search(r"^Timed on all [\d.]+ s of the job; the busiest actor is \w+$", printed, re.MULTILINE)
    assert re.search(r"^scale +yes +\w.* \S*Scale\.cal:\d+$", printed, re.MULTILINE)
    assert re.search(r"^show +no +\w.* \S*Show\.cal:\d+$", printed, re.MULTILINE)
    assert re.search(r"^scale +[\d.]+ +- +- +placed by the options$", printed, re.MULTILINE)
    assert levada.run("run", "Top.xdf", "--plan", "p.json").stdout.split() == ["2", "4", "6"]
    assert "--picture needs an estimate" in levada.run("plan", "run", "Top.xdf", "--picture", "p.svg", status=2).stderr
