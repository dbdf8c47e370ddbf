"""`spectral-cluster` against scikit-learn, and against dense eigenvectors."""

import functools
import warnings

import numpy as np
import pytest
import scipy.linalg
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph


def in_order(labels):
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def peer(points, clusters, neighbours=10):
    model = SpectralClustering(clusters, affinity="nearest_neighbors", n_neighbors=neighbours, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return in_order(model.fit_predict(points))


def cluster(apply, points, **settings):
    labels, report = apply("spectral-cluster", points, report=True, **settings)
    assert labels.dtype == np.int32
    assert np.array_equal(labels, in_order(labels))
    return labels, report["counts"]


def blobs(count, centres, spread, seed=0):
    return make_blobs(count, centers=np.array(centres, float), cluster_std=spread, random_state=seed)[0]


# The points, the clusters, and the components of the graph.
SHAPES = {
    "rings": (lambda: make_circles(1000, factor=0.5, noise=0.05, random_state=0)[0], 2, 2),
    "touching rings": (lambda: make_circles(1500, factor=0.5, noise=0.07, random_state=1)[0], 2, 1),
    "moons": (lambda: make_moons(999, noise=0.05, random_state=0)[0], 2, 2),
    "touching moons": (lambda: make_moons(1500, noise=0.1, random_state=0)[0], 2, 1),
    "touching blobs": (lambda: blobs(700, [[0, 0], [4.6, 0], [2.3, 4]], 1), 3, 1),
    "pairs of blobs": (lambda: blobs(800, [[0, 0], [5, 0], [0, 40], [5, 40]], 1), 4, 2),
    "a row of blobs": (lambda: blobs(1100, [[4.8 * i, 0, 0] for i in range(11)], 1), 11, 1),
    "many axes": (lambda: blobs(400, 5 * np.eye(3, 37), 1), 3, 1),
    "one small cluster": (lambda: np.vstack([blobs(4000, [[0, 0], [6, 0]], 1), blobs(12, [[0, 50]], 1)]), 3, 2),
}


@functools.cache
def shape(name):
    make, clusters, components = SHAPES[name]
    return make(), clusters, components, peer(make(), clusters)


@pytest.mark.parametrize("name", SHAPES)
def test_gives_the_partition_of_scikit_learn(apply, name):
    points, clusters, components, expected = shape(name)
    labels, counts = cluster(apply, points, clusters=clusters)
    assert counts["components"] == components
    assert np.array_equal(labels, expected)


def test_repeated_eigenvalues(apply):
    """Two copies of one graph have each eigenvalue twice. A regular ring has them in pairs."""
    points = (blobs(300, [[0, 0], [5, 0]], 1) * 1024).round()
    labels, _ = cluster(apply, np.vstack([points, points + np.array([0, 65536])]), clusters=4)
    half = peer(points, 2)
    assert np.array_equal(labels, np.concatenate([half, half + 2]))

    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    labels, _ = cluster(apply, np.column_stack([np.cos(angles), np.sin(angles)]), clusters=3, neighbours=9)
    assert np.count_nonzero(labels != np.roll(labels, 1)) == 3
    assert np.ptp(np.bincount(labels)) <= 4


def inertia(embedding, labels):
    return sum(embedding[labels == label].var(0).sum() * (labels == label).sum() for label in set(labels))


@pytest.mark.parametrize("seed", range(16))
def test_random_points_are_cut_as_well_as_by_dense_eigenvectors(apply, seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(6, 30 if seed % 2 else 200))
    points = random.normal(size=(count, random.integers(2, 6)))
    clusters, neighbours = int(random.integers(2, 5)), int(random.integers(5, max(6, min(count // 2, 20))))
    links = kneighbors_graph(points, neighbours - 1).toarray()
    degrees = np.diag((links + links.T).sum(1))
    embedding = scipy.linalg.eigh(degrees - links - links.T, degrees)[1][:, :clusters]
    best = KMeans(clusters, n_init=10, random_state=0).fit_predict(embedding)
    labels, counts = cluster(apply, points, clusters=clusters, neighbours=neighbours, seed=seed)
    assert counts["components"] == connected_components(links, directed=False)[0]
    assert inertia(embedding, labels) <= 1.02 * inertia(embedding, best) + 1e-12


@pytest.mark.parametrize("axes", [1, 2, 7])
def test_finds_the_very_nearest_neighbours(apply, axes):
    """With one neighbour each, the components change with any link."""
    points = np.random.default_rng(axes).normal(size=(601, axes))
    count, expected = connected_components(kneighbors_graph(points, 1), directed=False)
    assert np.array_equal(cluster(apply, points, clusters=count, neighbours=2)[0], in_order(expected))


@pytest.mark.parametrize("count", [2, 3, 8, 9, 17, 33])
def test_as_many_clusters_as_points(apply, count):
    points = np.random.default_rng(count).normal(size=(count, 2))
    for neighbours in {2, count}:
        assert cluster(apply, points, clusters=count, neighbours=neighbours)[0].tolist() == list(range(count))
    assert not cluster(apply, points, clusters=1, neighbours=count)[0].any()


def test_spare_components_join_the_nearest_cluster(apply):
    rings, truth = make_circles(1000, factor=0.5, noise=0.03, random_state=0)
    specks = np.repeat([[0.0, 0.1], [1.6, 0], [0, -9]], 12, axis=0) + np.random.default_rng(0).normal(0, 0.001, (36, 2))
    with pytest.warns(UserWarning, match="5 components for 2 clusters"):
        labels, _ = cluster(apply, np.vstack([rings, specks]))
    assert np.array_equal(labels, in_order(np.concatenate([truth, np.repeat([1, 0, 0], 12)])))


def test_duplicates(apply):
    groups = np.random.default_rng(0).integers(0, 3, 5000)
    assert np.array_equal(cluster(apply, np.eye(3)[groups], clusters=3)[0], in_order(groups))
    points, _, _, expected = shape("touching moons")
    labels, _ = cluster(apply, np.repeat(points, 2, axis=0), neighbours=20)
    assert np.array_equal(labels, np.repeat(expected, 2))


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (5e307, 0), (1, 1e9)])
def test_units_do_not_matter(apply, scale, offset):
    points, _, _, expected = shape("touching moons")
    assert np.array_equal(cluster(apply, points * scale + offset)[0], expected)


def test_warns_of_points_that_single_precision_merges(apply):
    points = np.vstack([blobs(60, [[0, 0]], 1), blobs(30, [[1e12, 1e12]], 1)])
    with pytest.warns(UserWarning, match="cannot tell 30 points"):
        cluster(apply, points)


def test_warns_when_a_fill_value_leaves_no_room_for_the_distances_of_the_rest(apply):
    with pytest.warns(UserWarning, match="cannot tell 60 points"):
        apply("spectral-cluster", np.vstack([blobs(60, [[0, 0]], 1), [[9.97e36, 0]]]))


def test_the_least_doubles_are_units_like_any_other(apply):
    points = blobs(90, [[0, 0], [30, 0]], 1)
    assert np.array_equal(apply("spectral-cluster", points * 1e-300), apply("spectral-cluster", points))


def test_devices_agree_where_the_cuts_are_not_clear(package, accelerator):
    points = np.random.default_rng(0).uniform(size=(3000, 2))
    expected = package.apply("spectral-cluster", points, clusters=5, device="cpu")
    for features in ({}, {"shuffles": False, "device-launch": False}, {"fast-math": True}):
        labels = package.apply("spectral-cluster", points, clusters=5, device=accelerator["id"], features=features)
        assert np.array_equal(labels, expected)


@pytest.mark.parametrize("isa", ["scalar", "avx2", "avx512"])
@pytest.mark.parametrize("threads", [1, 2])
def test_each_instruction_set_on_any_number_of_cores(package, monkeypatch, isa, threads):
    monkeypatch.setenv("LEVADA_ISA", isa)
    for name in ("touching rings", "a row of blobs", "many axes"):
        points, clusters, _, expected = shape(name)
        labels = package.apply("spectral-cluster", points, clusters=clusters, device="cpu", threads=threads)
        assert np.array_equal(labels, expected)


def test_fifty_thousand_points(package, fast_device):
    apply = functools.partial(package.apply, device=fast_device)
    points, truth = make_blobs(50_000, centers=[[0, 0], [6, 0], [12, 1]], random_state=0)
    labels, counts = cluster(apply, points, clusters=3)
    assert counts["components"] == 1
    assert counts["eigen_iterations"] < 60
    assert adjusted_rand_score(labels, truth) > 0.98

    # A line has the smallest eigenvalues of all: here about 1e-8.
    labels, counts = cluster(apply, np.arange(50_000), neighbours=5)
    assert counts["eigen_iterations"] < 100
    assert np.all(np.diff(labels) >= 0)
    assert abs(labels.sum() - 25_000) < 50


@pytest.mark.parametrize(
    ("points", "settings", "message"),
    [
        (np.eye(12), {"clusters": 13}, "'clusters' is 13, but .* has 12 points"),
        (np.zeros((0, 2)), {}, "'clusters' is 2, but .* has 0 points"),
        (np.eye(3)[np.arange(30) % 3], {"clusters": 4}, "only 3 distinct points"),
        (np.eye(5), {}, "'neighbours' is 10, but .* has 5 points"),
        (np.eye(12), {"neighbours": 1}, "neighbours"),
        (np.eye(300), {"clusters": 257}, "at most 256"),
        (np.zeros((12, 0)), {}, r"\[points, coordinates\]"),
        (np.zeros((12, 2, 2)), {}, r"\[points, coordinates\]"),
        (np.full((12, 2), np.nan), {}, "(?i)nan"),
    ],
)
def test_refusals(apply, points, settings, message):
    with pytest.raises(ValueError, match=message):
        apply("spectral-cluster", points, **settings)
