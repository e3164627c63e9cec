"""Growing the trees: a leaf splits where it errs, and each tree in turn is regrown."""

from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars, within
from windshift.core.jit import state
from windshift.core.layout import Capacity, Layout
from windshift.core.window import Window, new_window
from windshift.learners.mixture.splits import Splitter, new_splitter
from windshift.learners.mixture.trees import TREES, Trees, most_nodes, new_trees

WINDOW = 4096  # a power of two
DEPTH = 14
LEAF_MEMORY = 64  # a leaf with more rows halves its counts
REGROW_EVERY = 2048  # labels, or more often while the forest is young


@state
class Forest(NamedTuple):
    """Each leaf chains its rows together by their numbers, which count the window's pushes."""

    scalars: Scalars
    window: Window
    trees: Trees
    splitter: Splitter
    patience: Floats  # by node and tree: the squared error left before a split is tried
    depth: Ints  # by node and tree
    newest: Ints  # by node and tree: the head of its chain, or -1
    earlier: Ints  # by tree and place in the window: the next row of the chain, or -1
    places: Ints  # scratch: the window's places for the rows of the leaf being split

    def learn(self, layout: Layout, x: Floats, y: int, classes: int, wrong: bool) -> None:
        """Learn the row that the trees last voted on."""
        s, trees, row = self.scalars[0], self.trees, self.window.pushed[0]
        self.window.push(x, y, row)
        s.error += (wrong - s.error) * (1 / 1024)
        for tree in range(TREES):
            at = trees.reached[tree]
            total = trees.totals[at, tree] + np.float32(1)
            surprise = np.float32(1) - trees.counts[at, tree, y] / total
            self.patience[at, tree] -= surprise * surprise
            trees.counts[at, tree, y] += np.float32(1)
            trees.totals[at, tree] = total
            self.link(tree, at, row)
        if row >= s.due:
            s.due = row + min(REGROW_EVERY, 8 + row // 3)
            s.turn = (s.turn + 1) % TREES
            self.cut_back(s.turn)
        for tree in range(TREES):
            at = trees.reached[tree]
            if self.patience[at, tree] < 0:
                self.grow(layout, tree, int(np.int64(at)), classes)
            elif trees.totals[at, tree] > LEAF_MEMORY:
                trees.totals[at, tree] /= 2
                for label in range(classes):  # the floor keeps slow denormal numbers out
                    trees.counts[at, tree, label] = trees.counts[at, tree, label] / 2 + 1e-9

    def reset(self) -> None:
        self.window.clear()
        self.scalars[0].due, self.scalars[0].error = 8, 0.0
        for tree in range(TREES):
            self.cut_back(tree)

    def place(self, row: int) -> np.uint64:
        """Unsigned, since a signed index costs a test for wrapping."""
        return np.uint64(row & (len(self.places) - 1))

    def link(self, tree: int, at: Any, row: Any) -> None:
        self.earlier[tree, self.place(row)] = self.newest[at, tree]
        self.newest[at, tree] = row

    def cut_back(self, tree: int) -> None:
        """Cut a tree down to one leaf that holds the whole window and is ready to split."""
        trees, pushed = self.trees, self.window.pushed[0]
        trees.sizes[tree] = trees.reached[tree] = 0
        trees.add_leaf(tree)
        self.newest[0, tree], self.patience[0, tree] = -1, -1
        trees.totals[0, tree] = self.window.size()
        for row in range(pushed - self.window.size(), pushed):
            self.link(tree, 0, row)
            trees.counts[0, tree, self.window.y[self.place(row)]] += np.float32(1)

    def grow(self, layout: Layout, tree: int, at: int, classes: int) -> None:
        """Split a leaf, and then its descendants for as long as they are mixed."""
        trees, window = self.trees, self.window
        following, limit = trees.sizes[tree], min(most_nodes(window.pushed[0]), len(trees.nodes))
        patience = 1 + 15 * self.scalars[0].error  # on a noisy stream, errors say less
        while at < trees.sizes[tree]:
            if self.patience[at, tree] < 0:
                has_room = trees.sizes[tree] + 2 <= limit and self.depth[at, tree] < DEPTH
                size = self.gather(tree, at) if has_room else 0
                self.patience[at, tree] = patience + size / 50
                feature, low, high = self.splitter.choose(
                    layout, window, self.places[:size], classes
                )
                if feature >= 0:
                    node = trees.nodes[at, tree]
                    node.feature, node.low, node.high = feature, low, high
                    self.split(tree, at, size, classes, patience)
            at, following = following, following + 1

    def gather(self, tree: int, at: int) -> int:
        """List the places of a leaf's rows that the window still holds, and count them."""
        row, size, held = self.newest[at, tree], 0, self.window.size()
        while row >= self.window.pushed[0] - held and size < held:
            self.places[size] = self.place(row)
            row = self.earlier[tree, self.place(row)]
            size += 1
        return size

    def split(self, tree: int, at: int, size: int, classes: int, patience: float) -> None:
        """Deal the gathered rows to two new leaves, each with one row's worth of its parent."""
        trees, window = self.trees, self.window
        node, first = trees.nodes[at, tree], np.uint64(trees.sizes[tree])
        node.child, last = first, window.pushed[0] - 1
        for child in range(first, first + np.uint64(2)):
            trees.add_leaf(tree)
            self.newest[child, tree], self.depth[child, tree] = -1, self.depth[at, tree] + 1
        feature, low, high = node.feature, node.low, node.high
        for i in range(size):
            place = self.places[np.uint64(size - 1 - i)]
            value = window.x[place, feature]
            side = first + np.uint64((low <= value) & (value <= high))
            self.link(tree, side, last - np.int64(self.place(last - place)))
            trees.counts[side, tree, np.uint32(window.y[place])] += np.float32(1)
        lean = 1 / trees.totals[at, tree]
        for child in range(first, first + np.uint64(2)):
            total = squares = 0.0
            for label in range(classes):
                count = trees.counts[child, tree, label]
                total, squares = total + count, squares + count * count
                trees.counts[child, tree, label] += lean * trees.counts[at, tree, label] + 1e-9
            trees.totals[child, tree] = total + 1
            self.patience[child, tree] = patience - 0.3 * (total - squares / total)

    def is_valid(self) -> bool:
        return (
            0 <= self.scalars[0].turn < TREES
            and self.trees.walkable(self.window.x.shape[1])
            and within(self.window.y, 0, self.trees.counts.shape[2])
        )


def new_forest(capacity: Capacity, seed: int) -> Forest:
    window = new_window(capacity._replace(rows=1 << (capacity.rows - 1).bit_length()), WINDOW)
    trees = new_trees(capacity)
    return Forest(
        scalars=scalars(due=8, turn=0, error=0.0),
        window=window,
        trees=trees,
        splitter=new_splitter(capacity, seed),
        patience=np.zeros(trees.nodes.shape, np.float32),
        depth=np.zeros(trees.nodes.shape, np.int8),
        newest=np.full(trees.nodes.shape, -1, np.int64),
        earlier=np.full((TREES, len(window.y)), -1, np.int64),
        places=np.zeros(len(window.y), np.uint32),
    )
