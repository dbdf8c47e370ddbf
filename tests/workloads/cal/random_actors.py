"""Random small actors with state. They never fault, and most of them forget, so that they can run side by side."""

import random

TYPES = ["int"] * 6 + [f"{sign}int(size={bits})" for sign in ("", "u") for bits in (8, 16, 32, 64)]
# It does nothing, but looks like so much work that the CPU cuts a batch into short slices.
WEIGH = "procedure weigh() var int w begin while w < 0 do while w < 0 do w := w + 1; end end end"


class RandomActor:
    """`ports` and `body` are its text, which needs WEIGH. Its `inputs` all move at one rate. Its output is Out.
    A `simple` one sends a token for each that it takes, in one kind of firing."""

    def __init__(self, rng: random.Random, inputs, simple=False):
        self.rng, self.inputs, self.count = rng, inputs, 0
        self.members, self.scalars, self.lists, self.counters = [], [], [], []
        self.kind = rng.choice(TYPES)
        self.ports = ", ".join(f"{self.some_type()} {name}" for name in inputs) + f" ==> {rng.choice(TYPES)} Out"
        makers = [self.add_window] * 4 + [self.add_ring, self.add_rows, self.add_delay, self.add_delay]
        makers += [self.add_scratch, self.add_counter]
        self.updates = [rng.choice(makers)() for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3]))]
        if simple:
            self.action("only", dict.fromkeys(inputs, 1), 1, guarded=False)
        else:
            self.add_actions()
        self.body = "\n".join(self.members)

    def chance(self, share):
        return self.rng.random() < share

    def some_type(self):
        return self.kind if self.chance(0.8) else self.rng.choice(TYPES)

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def declare(self, length=None):
        name, first = self.name(), self.rng.randint(-200, 200)
        value = f"[{first} * k : for int k in 1 .. {length}]" if length else first
        size = f"[{length}]" if length else ""
        self.members.append(f"{self.some_type()} {name}{size}{f' := {value}' if self.chance(0.6) else ''};")
        return name

    def item(self, names):
        name, length = self.rng.choice(self.lists)
        if self.chance(0.85):
            return f"{name}[{self.rng.randrange(length)}]"
        return f"{name}[({self.value(names + self.counters, 0)} & 63) mod {length}]"

    def value(self, names, depth=2):
        """An integer made of `names`, where None stands for an item of a list."""
        if not depth or self.chance(0.2):
            name = self.rng.choice([*names, *names, str(self.rng.randint(0, 300))])
            return name or self.item([each for each in names if each])
        a, b = self.value(names, depth - 1), self.value(names, depth - 1)
        if self.chance(0.15):
            return f"(if {self.test(names)} then {a} else {b} end)"
        if self.chance(0.1):
            return f"({a} {self.rng.choice(['/', 'mod', '<<', '>>'])} (({b} & 7) + 1))"
        return f"({a} {self.rng.choice('++--*^^&|')} {b})"

    def test(self, names):
        a, b = self.value(names, 0), self.value(names, 0)
        tests = [f"{a} < {b}", f"({a} & 3) = 1", f"({a} & 1) = 0 and {b} > 9", f"({a} & 2) = 0 or ({b} & 4) = 0"]
        return self.rng.choice(tests)

    def state(self):
        return self.scalars + self.counters + [None] * len(self.lists)

    # Each of these declares some state, and gives a function from the tokens to the statements that update it.

    def stored(self, older):
        """Reading only older state keeps the actor forgetful."""
        plain = self.chance(0.65)
        return lambda tokens: self.rng.choice(tokens) if plain else self.value(tokens + older, 1)

    def add_window(self):
        n, stored = self.rng.randint(2, 12), self.stored(list(self.scalars))
        z, push = self.declare(n), self.name()
        self.lists.append((z, n))
        forms = [
            f"foreach int k in 0 .. {n - 2} do {z}[{n - 1} - k] := {z}[{n - 2} - k]; end {z}[0] := NEW;",
            f"foreach int k in 1 .. {n - 1} do {z}[k - 1] := {z}[k]; end {z}[{n - 1}] := NEW;",
            f"{z} := [NEW, {', '.join(f'{z}[{k}]' for k in range(self.rng.choice([n - 1, n - 1, 1])))}];",
            f"{z} := [if k = 0 then NEW else {z}[(k + {n - 1}) mod {n}] end : for int k in 0 .. {n - 1}];",
            f"{push}({z}, NEW);",
        ]
        form = self.rng.choice(forms)
        if form == forms[-1]:
            m = self.rng.choice([n, n, self.rng.randint(2, n)])
            self.members.append(f"""procedure {push}({self.some_type()} p[{m}], {self.some_type()} v)
              var int k := {m - 1} begin while k > 0 do p[k] := p[k - 1]; k := k - 1; end p[0] := v; end""")
        return lambda tokens: form.replace("NEW", stored(tokens))

    def add_ring(self):
        n, stored = self.rng.randint(2, 6), self.stored(list(self.scalars))
        z, at = self.declare(n), self.name()
        self.members.append(f"int {at} := {self.rng.randrange(n)};")
        self.lists.append((z, n))
        self.counters.append(at)
        return lambda tokens: f"{z}[{at}] := {stored(tokens)}; {at} := ({at} + 1) mod {n};"

    def add_rows(self):
        m, move, n, stored = self.name(), self.name(), self.rng.randint(2, 4), self.stored(list(self.scalars))
        to, source = f"{self.some_type()} p[{n}]", f"{self.some_type()} q[{self.rng.choice([n, n, 2])}]"
        self.members.append(f"{self.some_type()} {m}[2][{n}]; procedure {move}({to}, {source}) begin p := q; end")
        self.lists += [(f"{m}[0]", n), (f"{m}[1]", n)]
        form = self.rng.choice([f"{m}[1] := {m}[0];", f"{move}({m}[1], {m}[0]);"])
        return lambda tokens: f"{form} {m}[0] := [{', '.join(stored(tokens) for _ in range(n))}];"

    def add_delay(self):
        stored, name, forks = self.stored(self.state()), self.declare(), self.chance(0.25)
        self.scalars.append(name)
        if not forks:
            return lambda tokens: f"{name} := {stored(tokens)};"
        other = f"else {name} := {self.rng.randint(0, 9)};" if self.chance(0.85) else ""
        return lambda tokens: f"if {self.test(tokens)} then {name} := {stored(tokens)}; {other} end"

    def add_scratch(self):
        """It holds a token only during a firing."""
        z, sink = self.declare(2), self.declare()
        self.scalars.append(sink)
        total = f"{sink} := 0; foreach int k in 0 .. 1 do {sink} := {sink} * 3 + {z}[k]; end"
        return lambda tokens: f"{z}[0] := {self.rng.choice(tokens)}; {total} {z}[0] := 0;"

    def add_counter(self):
        n, last = self.name(), self.rng.randint(1, 5)
        self.members.append(f"int {n};")
        self.counters.append(n)
        form = self.rng.choice([f"if {n} < {last} then {n} := {n} + 1; end", f"{n} := ({n} + 1) mod {last};"])
        return lambda _: form

    def work(self, tokens):
        """A statement that mixes something into `y`."""
        names = tokens + self.state()
        if self.lists and self.chance(0.6):
            z, n = self.rng.choice(self.lists)
            if self.chance(0.2):
                pick, m = self.name(), self.rng.randint(1, n)
                self.members.append(f"""function {pick}({self.some_type()} p[{m}], int k) --> {self.some_type()}
                  var int t := {z}[k] : if (t & 1) = 0 then t else p[{self.rng.randrange(m)}] end end""")
                return f"y := y + {pick}({z}, {self.rng.randrange(n)});"
            item = f"{z}[{self.rng.choice(['k', f'{n - 1} - k'])}]"
            forms = [f"do y := y + (k + 2) * {item};"] * 3 + [f"do y := 3 * y + {item};"]
            forms += [f"do y := ({item} ^ k) + y;", f"do if {item} > y then y := {item}; end"]
            return f"foreach int k in 0 .. {n - 1} {self.rng.choice(forms)} end"
        value, trips = self.value(names), f"({self.value(names if self.chance(0.1) else tokens, 1)} & 3)"
        return self.rng.choice(
            [
                f"y := y + {value};",
                f"if {self.test(names)} then y := y ^ {value}; end",
                f"w := {trips}; while w > 0 do y := y * 5 + {value}; w := w - 1; end",
                f"foreach int k in 0 .. {trips} do y := y + k * {value}; end",
            ]
        )

    def action(self, tag, takes, sends, guarded):
        patterns, tokens = [], []
        for port, count in takes.items():
            repeats, x = self.chance(0.3), port.lower()
            own = [f"{x}[{k}]" if repeats else f"{x}{k}" for k in range(count)]
            patterns.append(f"{port}:[{x}] repeat {count}" if repeats else f"{port}:[{', '.join(own)}]")
            tokens += own
        steps = [update(tokens) for update in self.updates if tokens and (not guarded or self.chance(0.97))]
        for _ in range(self.rng.randint(1, 2)):
            steps.insert(self.rng.randint(0, len(steps)), self.work(tokens))
        values = ", ".join(
            f"y + {self.value(tokens + self.state(), 1) if self.chance(0.4) else k}" for k in range(sends)
        )
        output = "" if not sends else f"Out:[[{values}]] repeat {sends}" if self.chance(0.2) else f"Out:[{values}]"
        guard = f"guard {self.test(tokens + self.counters)}" if guarded else ""
        self.members.append(f"""{tag}: action {", ".join(patterns)} ==> {output} {guard}
          var {self.rng.choice(TYPES)} y := 1, int w do weigh(); {" ".join(steps)} end""")

    def add_actions(self):
        rng = self.rng
        phases = [(dict.fromkeys(self.inputs, rng.choice([1, 1, 1, 2, 3])), rng.choice([1, 1, 1, 2]))]
        for _ in range(rng.choice([0, 0, 0, 1, 1, 2])):
            extra = rng.choice([[({}, 1)], [({port: 1}, rng.randint(0, 1)) for port in self.inputs]])
            at = rng.choice([0, len(phases)])
            phases[at:at] = extra
        prologue = [(dict.fromkeys(self.inputs, rng.randint(1, 4)), rng.randint(0, 3))] if self.chance(0.12) else []
        moves, order = [], []
        for index, (takes, sends) in enumerate(prologue + phases):
            if takes and self.chance(0.25):
                self.action(f"a{index}.one", takes, rng.choice([sends, sends, 0, 2]), guarded=True)
                order.append(f"a{index}.one > a{index}.two;")
            self.action(f"a{index}.two", takes, sends, guarded=False)
            following = index + 1 if index + 1 < len(prologue + phases) else len(prologue)
            moves.append(f"s{index} (a{index}) --> s{following};")
        self.members.append(f"schedule fsm s0: {' '.join(moves)} end")
        if order:
            self.members.append(f"priority {' '.join(order)} end")
        if self.updates and self.chance(0.15):
            self.members.append(f"initialize ==> do {rng.choice(self.updates)(['77'])} end")
