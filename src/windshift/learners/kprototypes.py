"""k-prototypes: k-means for rows that mix numbers and categories.

    distance = Σ (x - c)² over numeric features + γ · (categorical features that differ)

A prototype holds its cluster's means and modes. γ is half the mean standard deviation of the
numeric features, or 1 if none varies. A missing value counts as its feature's mean or mode.
Passes that assign every row alternate with passes that move every prototype.

Huang, "Extensions to the k-means algorithm for clustering large data sets with categorical
values", Data Mining and Knowledge Discovery 2, 1998.
"""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.core.box import Box
from windshift.core.jit import entry, state
from windshift.core.layout import Layout
from windshift.core.random import below

MAX_PASSES = 100


@state
class Clustering(NamedTuple):
    categories: Ints  # by feature: how many it has, so 0 if numeric
    columns: Floats  # by feature and row, so that loops over rows are vectorised
    prototypes: Floats  # by feature and cluster
    cluster: Ints  # by row
    nearest: Floats  # by row: the distance to its prototype
    distance: Floats  # scratch, by row
    sizes: Ints  # scratch, by cluster
    votes: Ints  # scratch, by cluster and slot

    def fill_gaps(self) -> float:
        """Replace the missing values, and return γ."""
        spread, numeric = 0.0, 0
        for feature in range(len(self.columns)):
            column, categorical = self.columns[feature], self.categories[feature] > 0
            centre, squares, count, most = 0.0, 0.0, 0, 0
            for value in column:
                if math.isnan(value):
                    continue
                if categorical:
                    self.votes[0, int(value)] += 1
                    if self.votes[0, int(value)] > most:
                        centre, most = value, most + 1
                else:
                    count += 1
                    step = value - centre
                    centre += step / count
                    squares += step * (value - centre)
            for row in range(len(column)):
                if math.isnan(column[row]):
                    column[row] = centre
            if count:
                spread += math.sqrt(squares / count)
                numeric += 1
        return spread / numeric / 2 if spread > 0 else 1.0

    def place(self, cluster: int, row: int) -> None:
        for feature in range(len(self.columns)):
            self.prototypes[feature, cluster] = self.columns[feature, row]

    def assign(self, gamma: float) -> float:
        """Give each row to its nearest prototype, and return the total distance."""
        rows = len(self.cluster)
        for cluster in range(len(self.sizes)):
            for row in range(rows):
                self.distance[row] = 0.0
            for feature in range(len(self.columns)):
                column, centre = self.columns[feature], self.prototypes[feature, cluster]
                if self.categories[feature]:
                    for row in range(rows):
                        self.distance[row] += gamma * (column[row] != centre)
                else:
                    for row in range(rows):
                        self.distance[row] += (column[row] - centre) * (column[row] - centre)
            for row in range(rows):
                closer = (cluster == 0) | (self.distance[row] < self.nearest[row])
                self.cluster[row] = cluster if closer else self.cluster[row]
                self.nearest[row] = self.distance[row] if closer else self.nearest[row]
        cost = 0.0
        for row in range(rows):
            cost += self.nearest[row]
        return cost

    def move(self) -> None:
        """Move each prototype to the middle of its rows, or if it has none to the remotest row."""
        rows = len(self.cluster)
        for cluster in range(len(self.sizes)):
            size = 0
            for row in range(rows):
                size += self.cluster[row] == cluster
            self.sizes[cluster] = size
            for slot in range(self.votes.shape[1]):
                self.votes[cluster, slot] = 0
        for feature in range(len(self.columns)):
            column, centres = self.columns[feature], self.prototypes[feature]
            if self.categories[feature]:
                for row in range(rows):
                    votes, slot = self.votes[self.cluster[row]], int(column[row])
                    votes[slot] += 1
                    if votes[slot] > votes[int(centres[self.cluster[row]])]:
                        centres[self.cluster[row]] = slot
            else:
                for cluster in range(len(centres)):
                    centres[cluster] = 0.0
                for row in range(rows):
                    centres[self.cluster[row]] += column[row]
                for cluster in range(len(centres)):
                    centres[cluster] /= self.sizes[cluster]
        for cluster in range(len(self.sizes)):
            if self.sizes[cluster] == 0:
                remotest = 0
                for row in range(rows):
                    if self.nearest[row] > self.nearest[remotest]:
                        remotest = row
                self.place(cluster, remotest)
                self.nearest[remotest] = 0.0


def k_prototypes(layout: Layout, rows: Floats, clusters: int, rng: Ints, starts: int = 10) -> Ints:
    """Each coded row's cluster, from the cheapest of several random starts.

    >>> from windshift.core.layout import Capacity, numeric_layout
    >>> from windshift.core.random import generator
    >>> rows = np.array([[0.0], [9.0], [1.0], [8.0]])
    >>> a, b, c, d = k_prototypes(numeric_layout(Capacity(features=1)), rows, 2, generator(0))
    >>> bool(a == c != b == d)
    True
    """
    count, features = rows.shape
    best = np.zeros(count, np.int64)
    if count:
        clustering = Clustering(
            categories=layout.categories,
            columns=np.array(rows.T, np.float64, order="C"),
            prototypes=np.empty((features, clusters)),
            cluster=best.copy(),
            nearest=np.empty(count),
            distance=np.empty(count),
            sizes=np.empty(clusters, np.int64),
            votes=np.zeros((clusters, len(layout.owner)), np.int32),
        )
        _search(Box(clustering), rng, starts, best)
    return best


@entry
def _search(box: Box, rng: Ints, starts: int, best: Ints) -> None:
    clustering = box.state
    gamma, least = clustering.fill_gaps(), math.inf
    for _ in range(starts):
        for cluster in range(len(clustering.sizes)):
            clustering.place(cluster, below(rng, len(best)))
        cost = math.inf
        for _ in range(MAX_PASSES):
            previous, cost = cost, clustering.assign(gamma)
            if cost >= previous:
                break
            clustering.move()
        if cost < least:
            least = cost
            for row in range(len(best)):
                best[row] = clustering.cluster[row]


def label_by_cluster(cluster: Ints, labels: Ints) -> Ints:
    """Replace each label of -1 by the commonest label in its cluster, where there is one."""
    known = labels >= 0
    votes = np.zeros((cluster.max() + 1, labels.max() + 2), np.int64)  # by cluster and label + 1
    np.add.at(votes, (cluster, labels + 1), known.astype(np.int64))
    majority = votes.argmax(axis=1).astype(labels.dtype) - 1
    return np.where(known, labels, majority[cluster])
