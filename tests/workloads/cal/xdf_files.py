"""Small CAL and XDF files for the tests of networks."""

import re
from xml.sax.saxutils import quoteattr

COUNT = """\
actor Count(int LAST = 3) ==> int Out:
  int n := 0;
  action ==> Out:[n] guard n < LAST do n := n + 1; end
end
"""
SCALE = """\
actor Scale(int BY) int In ==> int Out:
  action In:[x] ==> Out:[BY * x] end
end
"""
SHOW = """\
actor Show(String NAME = "") int In ==>:
  action In:[x] ==> do println(NAME + x); end
end
"""


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def library(folder="", package=""):
    """The three actors above."""
    head = f"package {package};\n" if package else ""
    return {f"{folder}{name}.cal": head + text for name, text in [("Count", COUNT), ("Scale", SCALE), ("Show", SHOW)]}


def expression(value):
    """A literal; "$NAME" is a name, a list is a list, and a tuple is operands and operators in turn."""
    if isinstance(value, list):
        return f'<Expr kind="List">{"".join(map(expression, value))}</Expr>'
    if isinstance(value, tuple):
        unary = len(value) == 2
        parts = [f"<Op name={quoteattr(v)}/>" if i % 2 != unary else expression(v) for i, v in enumerate(value)]
        return f'<Expr kind="{"UnaryOp" if unary else "BinOpSeq"}">{"".join(parts)}</Expr>'
    if isinstance(value, str) and value.startswith("$"):
        return f'<Expr kind="Var" name="{value[1:]}"/>'
    kind = {int: "Integer", float: "Real", bool: "Boolean", str: "String"}[type(value)]
    return f'<Expr kind="Literal" literal-kind="{kind}" value={quoteattr(str(value))}/>'


def parameter(name, kind="int"):
    return f'<Decl kind="Param" name="{name}"><Type name="{kind}"/></Decl>'


def variable(name, value):
    return f'<Decl kind="Variable" name="{name}"><Type name="int"/>{expression(value)}</Decl>'


def port(direction, name, kind="int", size=None):
    entry = f'<Entry kind="Expr" name="size">{expression(size)}</Entry>' if size else ""
    return f'<Port kind="{direction}" name="{name}"><Type name="{kind}">{entry}</Type></Port>'


def instance(name, of, **arguments):
    given = "".join(f'<Parameter name="{key}">{expression(value)}</Parameter>' for key, value in arguments.items())
    return f"<Instance id={quoteattr(name)}><Class name={quoteattr(of)}/>{given}</Instance>"


def wire(source, target, buffer=None):
    """Each end is "INSTANCE.PORT", or ".PORT" for one of the network's own."""
    (src, src_port), (dst, dst_port) = (map(quoteattr, end.rsplit(".", 1)) for end in (source, target))
    size = "" if buffer is None else f'<Attribute kind="Value" name="bufferSize">{expression(buffer)}</Attribute>'
    return f"<Connection src={src} src-port={src_port} dst={dst} dst-port={dst_port}>{size}</Connection>"


def network(*elements):
    """Element number n, from 0, is on line n + 3."""
    return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', '<XDF name="N">', *elements, "</XDF>\n"])


def chain(*more, package="", by=2, buffer=None):
    """Prints `by` times 1, 2 and 3. `more` starts on line 8."""
    return network(
        instance("count", package + "Count"),
        instance("scale", package + "Scale", BY=by),
        instance("show", package + "Show"),
        wire("count.Out", "scale.In", buffer),
        wire("scale.Out", "show.In"),
        *more,
    )


def faults(messages, kind="error"):
    """The file, line and words of each message, and the quoted text from its caret on."""
    found = re.findall(rf"^(.+?):(\d+):\d+: {kind}: (.*)\n(.*)\n( *)\^$", messages, re.MULTILINE)
    return [(path, int(line), words, quoted[len(indent) :]) for path, line, words, quoted, indent in found]
