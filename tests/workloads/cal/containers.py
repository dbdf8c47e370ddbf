"""A model of CAL's "container" integers.

An expression is an int (a literal), a str (a variable) or a tuple of an operator and its operands. Three operators
are not CAL's: a variable's name passes a value through a function of that type, "item" indexes TABLE, and "second"
passes two values as a list of 64-bit integers and gives the second.
"""

import operator
from typing import NamedTuple


class Box(NamedTuple):
    bits: int
    signed: bool

    def wrap(self, number):
        number %= 1 << self.bits
        return number - (1 << self.bits) if self.signed and number >> (self.bits - 1) else number


I32, U32, I64, U64 = Box(32, True), Box(32, False), Box(64, True), Box(64, False)
SIZES = [1, 5, 8, 9, 16, 17, 32, 33, 64]
DECLARED = {f"{'ui'[signed]}{size}": (size, signed) for size in SIZES for signed in (False, True)}
BOXES = {name: Box(next(n for n in (8, 16, 32, 64) if n >= size), signed) for name, (size, signed) in DECLARED.items()}
RESULTS = BOXES | {"item": Box(16, True), "second": I64}
TABLE = [0, 1, -1, 127, -128, 32767, -32768, 77]  # Of int(size=16).


def type_of(name):
    """Each variable is named for its type."""
    size, signed = DECLARED[name]
    return f"{'int' if signed else 'uint'}(size={size})"


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": quotient}
ARITHMETIC |= {"mod": lambda a, b: a - b * quotient(a, b), "&": operator.and_, "|": operator.or_, "^": operator.xor}
COUNTED = {"<<": operator.lshift, ">>": operator.rshift, "**": operator.pow}
COMPARISONS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt}
COMPARISONS |= {">=": operator.ge}
EXACT = ARITHMETIC | COUNTED | COMPARISONS | {"negate": operator.neg, "~": operator.invert}


class UnfitError(Exception):
    """The expression has a fault, or is a constant of over 64 bits."""


def apply(op, *numbers):
    if (op in {"/", "mod"} and not numbers[1]) or (op in COUNTED and not 0 <= numbers[1] < 64):
        raise UnfitError
    return EXACT[op](*numbers)


def exact(node, values):
    """With unbounded integers, as in a constant."""
    if not isinstance(node, tuple):
        return values[node] if isinstance(node, str) else node
    op, *operands = node
    if op == "if":
        return exact(operands[1 if exact(operands[0], values) else 2], values)
    numbers = [exact(operand, values) for operand in operands]
    number = apply(op, *numbers) if op in EXACT else TABLE[numbers[0]] if op == "item" else numbers[-1]
    if not -(2**63) <= number < 2**64:
        raise UnfitError
    return number


def folded(node):
    """With its constant parts replaced by their values."""
    if not isinstance(node, tuple):
        return node
    op, *operands = node[0], *map(folded, node[1:])
    if op == "if" and isinstance(operands[0], int) and isinstance(operands[1 if operands[0] else 2], int):
        return operands[1 if operands[0] else 2]
    constant = op in EXACT and all(isinstance(operand, int) for operand in operands)
    return exact((op, *operands), {}) if constant else (op, *operands)


def promoted(box):
    return box if box.bits >= 32 else I32


def common(*boxes):
    return max(map(promoted, boxes), key=lambda box: (box.bits, not box.signed))


def box_of(node, wide):
    """`wide` says that the value is on its way to a 64-bit destination."""
    if not isinstance(node, tuple):
        return BOXES[node] if isinstance(node, str) else next(box for box in (I32, I64, U64) if box.wrap(node) == node)
    op, *operands = node
    if op in RESULTS:
        return RESULTS[op]
    if op == "if":
        boxes = [box_of(operand, wide) for operand in operands[1:]]
        negative = any(x < 0 if isinstance(x, int) else box.signed for x, box in zip(operands[1:], boxes, strict=True))
        return boxes[0] if len(set(boxes)) == 1 else I64 if common(*boxes) == U32 and negative else common(*boxes)
    boxes = [box_of(operand, wide) for operand in operands[: 1 if op in COUNTED else 2]]
    if wide and common(*boxes).bits == 32 and op in {"+", "-", "*", "<<", "**", "negate"}:
        return U64 if op in {"*", "<<", "**"} and set(boxes) == {U32} else I64
    return common(*boxes)


def running(node, values, wide):
    """What a folded expression gives in an action."""
    if not isinstance(node, tuple):
        return values[node] if isinstance(node, str) else node
    op, *operands = node
    if op in COMPARISONS:
        box = common(*(box_of(operand, False) for operand in operands))
        return EXACT[op](*(box.wrap(running(operand, values, False)) for operand in operands))
    box = box_of(node, wide)
    if op == "item":
        return TABLE[running(operands[0], values, False)]
    if op in RESULTS:
        return box.wrap([running(operand, values, box.bits == 64) for operand in operands][-1])
    if op == "if":
        return box.wrap(running(operands[1 if running(operands[0], values, False) else 2], values, wide))
    if op in COUNTED:
        count = running(operands[1], values, False)
        return box.wrap(
            apply(op, box.wrap(running(operands[0], values, wide)), count if op == "**" else count % box.bits)
        )
    return box.wrap(apply(op, *(box.wrap(running(operand, values, wide)) for operand in operands)))


def stored(node, values, name):
    """What the variable of that name would hold after it is assigned a folded expression."""
    return BOXES[name].wrap(running(node, values, BOXES[name].bits == 64))
