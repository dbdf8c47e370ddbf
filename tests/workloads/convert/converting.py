"""Converts files through one long-lived process, so that each device starts once."""

import itertools
import json
import subprocess
from pathlib import Path


class RefusedError(Exception):
    """The library refused or failed the job."""


class Server:
    """probe_convert, which answers one job a line."""

    def __init__(self, build):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([build / "tests/probe_convert"], stdin=pipe, stdout=pipe, text=True)

    def ask(self, **job):
        print(json.dumps(job), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, f"probe_convert ended with status {self.process.wait()}"
        answer = json.loads(line)
        if "error" in answer:
            raise RefusedError(answer["error"])
        return answer

    def close(self):
        self.process.stdin.close()
        self.process.stdout.close()
        assert self.process.wait() == 0


def as_text(settings):
    return {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in settings.items()}


class Converter:
    """Converts in a scratch folder. After each job, `report` is its JSON."""

    def __init__(self, server, folder):
        self.server, self.folder, self.numbers, self.report = server, folder, itertools.count(), None

    def place(self, source, name="in"):
        """A path as it is, or bytes in a new file whose name ends with `name`."""
        if isinstance(source, Path):
            return source
        path = self.folder / f"{next(self.numbers)}-{name}"
        path.write_bytes(source)
        return path

    def file(self, source, out, *, name="in", via=None, from_=None, to=None, **settings):
        """Gives the path of the output, whose name ends with `out`. `via` holds options of the run."""
        target = f"{self.folder}/{next(self.numbers)}-{out}"
        formats = {key: value for key, value in [("from", from_), ("to", to)] if value}
        job = {"in": str(self.place(source, name)), "out": target, "settings": as_text(settings | formats)}
        self.report = self.server.ask(**job, options=as_text(via or {"device": "cpu"}))
        return Path(target)

    def __call__(self, source, out, **more):
        return self.file(source, out, **more).read_bytes()

    def refusal(self, source, out, **more):
        """The message of a job that must fail, and must leave nothing behind."""
        source = self.place(source, more.pop("name", "in"))
        before = set(self.folder.rglob("*"))
        try:
            self.file(source, out, **more)
        except RefusedError as error:
            assert set(self.folder.rglob("*")) == before
            return str(error)
        raise AssertionError("it was not refused")

    def sample(self, from_, size_bytes, seed=0):
        """Random input, as `levada bench` makes it."""
        path = self.folder / f"{next(self.numbers)}-sample"
        self.server.ask(sample=from_, out=str(path), size=size_bytes, seed=seed)
        return path
