"""Decision trees as flat arrays, and their vote."""

from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, within
from windshift.core.jit import inlined, state
from windshift.core.layout import Capacity

TREES = 8
NODES = 1024  # of each tree

# A row goes to `child` if its feature is outside [low, high] or missing, else to the next node.
# A leaf is its own child and has an empty range, so the trees descend in step without branching.
_NODE = np.dtype([("low", "f8"), ("high", "f8"), ("feature", "u4"), ("child", "u4")], align=True)


@state
class Trees(NamedTuple):
    sizes: Ints  # by tree
    nodes: Scalars  # by node and tree
    counts: Floats  # by node, tree and class
    totals: Floats  # by node and tree
    reached: Ints  # scratch, by tree: the leaf of the row last voted on

    def vote(self, x: Floats, classes: int, votes: Floats) -> None:
        """Fill `votes` with the mean class shares of the row's leaves."""
        for tree in range(TREES):
            self.reached[tree] = 0
        moved = len(x)
        while moved:
            moved = 0
            for tree in range(TREES):
                at = self.reached[tree]
                node = self.nodes[at, tree]
                value, child = x[node.feature], node.child
                self.reached[tree] = child + ((node.low <= value) & (value <= node.high))
                moved |= child ^ at
        for label in range(classes):
            votes[label] = 0
        for tree in range(TREES):
            at = self.reached[tree]
            weight = np.float32(1 / TREES) / (self.totals[at, tree] + np.float32(1e-9))
            for label in range(classes):
                votes[label] += weight * self.counts[at, tree, label]

    def add_leaf(self, tree: int) -> None:
        at = self.sizes[tree]
        self.sizes[tree] += 1
        node = self.nodes[at, tree]
        node.low, node.high, node.feature, node.child = 1.0, 0.0, 0, at
        self.totals[at, tree] = 0
        for label in range(self.counts.shape[2]):
            self.counts[at, tree, label] = 0

    def copy(self, other: "Trees") -> None:
        for tree in range(TREES):
            self.sizes[tree] = other.sizes[tree]
            for at in range(other.sizes[tree]):
                self.nodes[at, tree] = other.nodes[at, tree]
                self.totals[at, tree] = other.totals[at, tree]
                for label in range(self.counts.shape[2]):
                    self.counts[at, tree, label] = other.counts[at, tree, label]

    def walkable(self, features: int) -> bool:
        """Whether every descent stays in its tree and ends. For Python callers only."""
        at, nodes = np.arange(len(self.nodes))[:, None], self.nodes
        leaf = (nodes["child"] == at) & (nodes["low"] > nodes["high"])
        fork = (nodes["child"] > at) & (nodes["child"] < self.sizes - 1)
        return (
            within(self.sizes, 1, len(nodes) + 1)
            and bool(np.all(leaf | fork | (at >= self.sizes)))
            and within(self.reached, 0, len(nodes))
            and within(nodes["feature"], 0, max(features, 1))
        )


@inlined
def most_nodes(rows: int) -> int:
    """How large a tree may be after so many rows."""
    return min(NODES, 128 + rows // 4)


def new_trees(capacity: Capacity) -> Trees:
    shape = most_nodes(capacity.rows), TREES
    nodes = np.zeros(shape, (np.record, _NODE))
    nodes["low"][0] = 1
    return Trees(
        sizes=np.ones(TREES, np.int64),
        nodes=nodes,
        counts=np.zeros((*shape, capacity.classes), np.float32),
        totals=np.zeros(shape, np.float32),
        reached=np.zeros(TREES, np.uint32),
    )
