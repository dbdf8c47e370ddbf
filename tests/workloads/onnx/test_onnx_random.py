"""Seeded random graphs against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx_chains import ALL, FUSIBLE, VIEWS, WINDOWS, Chain
from onnx_models import assert_same, floats, reference

SEEDS = range(80)


@pytest.mark.parametrize(
    ("steps", "count"), [(WINDOWS, 3), (FUSIBLE, 8), (VIEWS, 8), (ALL, 12)], ids=["windows", "fusible", "views", "all"]
)
def test_chains_match(importer, steps, count):
    layers = 0
    for seed in SEEDS:
        chain = Chain(seed).grow(steps, count)
        model = chain.model(*dict.fromkeys([chain.name, *chain.random.sample(list(chain.seen), seed % 2)]))
        report, found = importer.run_plainly(model, chain.feeds)
        assert_same(found, reference(model)(chain.feeds), f"seed {seed}\n{onnx.printer.to_text(model.graph)}")
        layers += len(report["layers"])
    assert layers > 2 * len(SEEDS)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_separable_model_gives_the_same_however_its_batch_is_cut(importer, rows):
    verdicts = []
    for seed in SEEDS:
        chain = Chain(seed, rows).grow(ALL, 6)
        model = chain.model(chain.name)
        verdicts.append(importer.lower(model, chain.feeds)["separable"])
        if verdicts[-1]:
            run, items = reference(model), floats(7, *chain.seen["x0"][1:], seed=seed)
            parts = [run({"x0": part})[0] for part in np.split(items, [1, 3])]
            assert_same([np.concatenate(parts)], run({"x0": items}), f"seed {seed}")
    assert 0.3 < np.mean(verdicts) < 0.9


def test_chains_match_through_the_command(importer):
    for seed in range(1000, 1040):
        chain = Chain(seed).grow(ALL, 12)
        importer.check(chain, chain.name)
