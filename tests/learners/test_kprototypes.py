import itertools

import numpy as np
import pytest
from sklearn.cluster import KMeans

from windshift.core.layout import Capacity, new_layout
from windshift.core.random import generator
from windshift.learners.kprototypes import k_prototypes, label_by_cluster


def cluster(rows, categories, clusters, starts=10):
    layout = new_layout(Capacity(len(categories), slots=sum(categories)))
    layout.categories[:] = categories
    return k_prototypes(layout, np.array(rows, float), clusters, generator(0), starts)


def cost(numbers, slots, clusters):
    gamma = numbers.std(axis=0).mean() / 2 if numbers.size else 1
    total = 0
    for members in (np.equal(clusters, each) for each in set(clusters)):
        total += ((numbers[members] - numbers[members].mean(axis=0)) ** 2).sum()
        total += gamma * sum(len(s) - np.bincount(s).max() for s in slots[members].T)
    return total


@pytest.mark.parametrize(("numeric", "categorical"), [(2, 2), (2, 0), (0, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_it_finds_the_cheapest_split_of_a_few_rows(numeric, categorical, seed):
    rng = np.random.default_rng(seed)
    numbers = rng.random((8, numeric))
    slots = rng.integers(3, size=(8, categorical)) + 3 * np.arange(categorical)
    found = cluster(np.hstack([numbers, slots]), [0] * numeric + [3] * categorical, 2, starts=200)
    cheapest = min(cost(numbers, slots, split) for split in itertools.product((0, 1), repeat=8))
    assert cost(numbers, slots, found) == pytest.approx(cheapest)


def test_on_numbers_it_is_as_good_as_k_means():
    rows = np.random.default_rng(0).random((200, 3))
    peer = KMeans(4, n_init=10, random_state=0).fit(rows)
    assert cost(rows, np.empty((200, 0), int), cluster(rows, [0] * 3, 4)) < 1.02 * peer.inertia_


def test_identical_rows_share_a_cluster_and_a_rare_row_gets_its_own():
    assert len(set(cluster([[0.1, 1]] * 50, [0, 2], 3))) == 1
    found = cluster([[0.1, 1]] * 50 + [[0.1, 0]], [0, 2], 3, starts=1)
    assert len(set(found[:50])) == 1
    assert found[50] != found[0]


def test_missing_values_do_not_hide_the_clusters():
    nan = np.nan
    rows = [[0, 0, nan], [nan, 0, nan], [0.1, nan, nan], [1, 1, nan], [nan, 1, nan], [1, nan, nan]]
    found = cluster(rows, [0, 2, 0], 2)
    assert list(found == found[0]) == [True] * 3 + [False] * 3


def test_a_cluster_lends_its_commonest_label_if_it_has_any():
    clusters, labels = np.array([0, 0, 0, 0, 1, 2, 2]), np.array([1, 1, 0, -1, -1, 2, -1])
    assert list(label_by_cluster(clusters, labels)) == [1, 1, 0, 1, -1, 2, 2]
