"""Networks that feed actors under test and print what they send. Many share one, as each costs a compilation."""

import json
from collections import defaultdict

from xdf_files import instance, network, wire, write


def listed(values):
    return "[" + ", ".join(map(str, values)) + "]"


class Harness:
    """An actor's file and its instance take one name. `more` holds further elements of the network."""

    def __init__(self, levada):
        self.levada, self.files, self.more, self.report, self.messages = levada, {}, [], None, ""

    def add(self, name, text, head="", **arguments):
        """`text` is what stands between the actor's name and its last `end`."""
        self.files[f"{name}.cal"] = f"{head}actor {name}{text}\nend\n"
        self.more.append(instance(name, name, **arguments))

    def feed(self, values, *targets, kind="int", times=1):
        """Sends `values`, so many `times` over, to each "INSTANCE.PORT"."""
        name, count = f"feed{len(self.more)}", len(values)
        action = f"action ==> Out:[ALL[(n - 1) mod {count}]] guard n < {count * times} do n := n + 1; end"
        self.add(name, f"() ==> {kind} Out: {kind} ALL[{count}] = {listed(values)}; int n; {action}")
        self.more += [wire(f"{name}.Out", target) for target in targets]

    def watch(self, *sources, kind="int"):
        """One actor prints the tokens of each "INSTANCE.PORT" after that name."""
        name = f"watch{len(self.more)}"
        ports = ", ".join(f"{kind} In{n}" for n in range(len(sources)))
        actions = [f'action In{n}:[x] ==> do println("{source} " + x); end' for n, source in enumerate(sources)]
        self.add(name, f"() {ports} ==>: {' '.join(actions)}")
        self.more += [wire(source, f"{name}.In{n}") for n, source in enumerate(sources)]

    def write(self):
        write(self.levada.folder, self.files | {"Top.xdf": network(*self.more)})

    def run(self, *flags, device="cpu", parse=int):
        """What was printed after each first word."""
        self.write()
        result = self.levada.run("run", "Top.xdf", "--device", device, "--json", *flags)
        self.report, self.messages = json.loads(result.stdout), result.stderr
        streams = defaultdict(list)
        for line in result.stderr.splitlines():
            key, _, value = line.partition(" ")
            if not key.endswith(":") and key:  # As the start of a warning does.
                streams[key].append(parse(value))
        return streams

    def about(self, name):
        return next(actor for actor in self.report["actors"] if actor["name"] == name)

    def device_of(self, name):
        """Where the instance ran, if it can be offloaded at all."""
        actor = self.about(name)
        assert actor["offloadable"], actor["reason"]
        return self.report["plan"]["placement"][actor["group"]]
