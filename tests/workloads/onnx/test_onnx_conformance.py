"""The standard's own tests: each passes, or is refused for a cause that docs/onnx.md gives."""

import random
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_models import Graph, RefusedError, floats

DATA = Path("/usr/share/libonnx-testdata/data")
PAGE = (Path(__file__).parents[3] / "docs/onnx.md").read_text(encoding="utf-8")


def section(title):
    return PAGE.split(f"## {title}\n")[1].split("\n## ")[0]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def rows(title):
    return [line.split("|")[1:-1] for line in section(title).splitlines() if line.startswith("|")][2:]


OPERATORS = {name for row in rows("Operators") for name in quoted(row[1])}
SETTINGS = {quoted(row[0])[0]: quoted(row[1]) for row in rows("Unsupported settings")}
TYPES = quoted(section("Types").split("Unsupported types:")[1])


@pytest.fixture(scope="module")
def cases():
    found = sorted(path.parent for path in DATA.glob("*/*/model.onnx"))
    if not found:
        pytest.skip("libonnx-testdata is not installed")
    return found


def files(case, kind):
    return sorted(case.glob(f"test_data_set_0/{kind}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))


def types_in(graph):
    declared = [value.type for value in [*graph.input, *graph.output]]
    numbers = [kind.tensor_type.elem_type for kind in declared]
    numbers += [a.i for node in graph.node for a in node.attribute if a.name == "to"]
    names = {onnx.TensorProto.DataType.Name(number).lower() for number in numbers}
    return names | {kind.WhichOneof("value").removesuffix("_type") for kind in declared}


def operators_in(graph):
    inner = [operators_in(attribute.g) for node in graph.node for attribute in node.attribute]
    return {node.op_type for node in graph.node}.union(*inner)


def is_documented(model, message):
    """Whether the model really has what the message names, and the page says that it is not supported."""
    used = operators_in(model.graph)
    if match := re.search(r"operator (\w+)( of domain \S+)? is not supported", message):
        return match[1] in used - OPERATORS
    if match := re.search(r"type (\w+) is not supported", message):
        return match[1] in TYPES and match[1] in types_in(model.graph)
    if match := re.search(r"opset (\d+) is not supported for (\w+)", message):
        return int(match[1]) == model.opset_import[0].version < 7 and match[2] in used
    match = re.search(r"\((\w+)\): (.*) is not supported", message)
    return match is not None and match[1] in SETTINGS.get(match[2], [])


def check_case(importer, case, device):
    found = importer.infer(case / "model.onnx", files(case, "input"), device=device)
    wanted = [numpy_helper.to_array(onnx.load_tensor(path)) for path in files(case, "output")]
    assert [(x.dtype, x.shape) for x in found] == [(x.dtype, x.shape) for x in wanted], case.name
    for x, y in zip(found, wanted, strict=True):
        if y.dtype.kind == "f":
            np.testing.assert_allclose(x, y, rtol=1e-3, atol=1e-6, err_msg=case.name)
        else:
            np.testing.assert_array_equal(x, y, err_msg=case.name)


def test_each_passes_or_is_refused_by_name(importer, cases):
    refused = 0
    for case in cases:
        try:
            check_case(importer, case, "cpu")
        except RefusedError as refusal:
            if not is_documented(onnx.load(case / "model.onnx"), str(refusal)):
                raise
            refused += 1
    counts = re.search(r"Of the (\d+) tests .* (\d+) pass and (\d+) are refused", section("Conformance"))
    if len(cases) != int(counts[1]):
        pytest.skip(f"all is well, but the page counts another release of the tests than these {len(cases)}")
    assert (len(cases) - refused, refused) == (int(counts[2]), int(counts[3]))


def is_accepted(importer, case):
    try:
        importer.lower(case / "model.onnx", files(case, "input"))
    except RefusedError:
        return False
    return True


def test_a_sample_passes_on_accelerators(importer, cases, accelerator):
    accepted = (case for case in random.Random(7).sample(cases, len(cases)) if is_accepted(importer, case))
    for _ in range(60 if accelerator["kind"] == "gpu" else 20):
        check_case(importer, next(accepted), accelerator["id"])


def test_the_page_lists_just_the_operators_that_are_known(importer):
    known = set()
    for name in {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}:
        graph = Graph(onnx.defs.onnx_opset_version())
        graph.add(name, graph.input(floats(2)), unheard_of=1)
        with pytest.raises(RefusedError, match=name) as refusal:
            importer.lower(graph.model(), graph.feeds)
        if f"operator {name} is not supported" not in str(refusal.value):
            known.add(name)
    assert known == OPERATORS
