"""A decision tree that grows as rows arrive, with adaptive naive Bayes leaves.

A leaf splits once its best test beats the best on any other feature by the Hoeffding bound
ε = √(R² ln(1/δ) / 2n), with R = log₂(classes), or once ε is so small that the two are a tie. A leaf
predicts by naive Bayes, unless its majority class has been right more often.

Domingos and Hulten, "Mining High-Speed Data Streams", KDD 2000.
Holmes, Kirkby and Pfahringer, "Stress-testing Hoeffding trees", PKDD 2005.
"""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars, within
from windshift.core.jit import inlined, rare, state
from windshift.core.layout import Capacity, Layout
from windshift.errors import require
from windshift.learners.base import Learner
from windshift.learners.profiles import Profiles, new_profiles, share
from windshift.learners.splits import (
    CATEGORY,
    KIND,
    LEFT,
    MULTIWAY,
    THRESHOLD,
    VALUE,
    Splitter,
    new_splitter,
)
from windshift.learners.vectors import larger

NODE = np.dtype(
    [
        ("value", np.float64),  # the test's threshold or category
        ("feature", np.uint32),
        ("kind", np.int32),
        ("child", np.int32),  # the first of `branches` in a row; 0 in a leaf
        ("branches", np.int32),
        ("heaviest", np.int32),  # the branch for a missing value
        ("waited", np.int32),  # rows since the leaf last tried to split
        ("lead", np.int64),  # how much more often naive Bayes was right than the majority
    ],
    align=True,
)
FEATURE_PROFILES = 2**19  # the most features, over all profiles: 28 MiB of statistics
TRACE = 1e-9  # an empty branch gets this share of its parent's weights, to predict as that did


# A tree grows no faster than these allow. Sizing its arrays by the same rules keeps a young tree
# small, and its growth the same at any capacity.


@inlined
def _nodes_allowed(cap: int, rows: int, slots: int) -> int:
    return min(cap, 8 + slots + rows // 16)


@inlined
def _profiles_allowed(cap: int, rows: int, classes: int, slots: int) -> int:
    return min(cap, 8 + 2 * classes + rows * classes // (64 if slots else 512))


@state
class TreeModel(NamedTuple):
    scalars: Scalars
    nodes: Any  # NODE records; the root is first
    weights: Floats  # by node and class: its rows, and those it inherited
    profile: Ints  # by node and class; 0 for none
    profiles: Profiles
    spare: Ints  # a stack of the profiles that split leaves gave back
    scores: Floats  # by class, for the last row
    splitter: Splitter

    def leaf_of(self, layout: Layout, x: Floats) -> np.uint32:
        at = np.uint32(0)  # unsigned, so that indexing need not allow for negative places
        while self.nodes[at].child:
            node = self.nodes[at]
            value = x[node.feature]
            if value != value:
                branch = node.heaviest
            elif node.kind == THRESHOLD:
                branch = value > node.value
            elif node.kind == CATEGORY or not layout.categories[node.feature]:
                branch = value != node.value
            else:
                branch = min(layout.rank[int(value)], node.branches - 1)
            at = np.uint32(node.child + branch)
        return at

    def predict(self, layout: Layout, x: Floats) -> tuple[int, float]:
        s = self.scalars[0]
        s.leaf = leaf = self.leaf_of(layout, x)
        self.profiles.read(layout, x)
        majority, most, total = -1, 0.0, 0.0
        bayes, highest = -1, -math.inf
        for c in range(s.classes):
            weight, p = self.weights[leaf, c], self.profile[leaf, c]
            self.scores[c] = score = self.profiles.score(p, x) if p else -math.inf
            total += weight
            majority, most = larger(majority, most, c, weight)
            bayes, highest = larger(bayes, highest, c, score)
        s.majority, s.bayes = majority, bayes if bayes >= 0 else majority
        if bayes >= 0 and self.nodes[leaf].lead >= 0:
            return bayes, share(self.scores, s.classes, bayes)
        return majority, most / total if majority >= 0 else math.nan

    def learn(self, layout: Layout, x: Floats, y: int) -> None:
        s = self.scalars[0]
        leaf, node = s.leaf, self.nodes[s.leaf]
        s.rows += 1
        s.classes = max(s.classes, y + 1)
        node.lead += np.int64(s.bayes == y) - np.int64(s.majority == y)
        self.weights[leaf, y] += 1.0
        if not self.profile[leaf, y]:
            self.profile[leaf, y] = self.take_profile(layout)
        if self.profile[leaf, y]:
            self.profiles.add(self.profile[leaf, y], layout, x, self.weights[leaf, y])
        node.waited += 1
        if node.waited >= s.grace_period:
            node.waited = 0
            _try_split(self, layout, leaf)

    def take_profile(self, layout: Layout) -> int:
        """An empty profile, or 0 if the tree may have no more."""
        s = self.scalars[0]
        allowed = _profiles_allowed(s.max_profiles, s.rows, s.classes, layout.seen[0].slots)
        if s.spares:
            s.spares -= 1
            p = int(self.spare[s.spares])
        elif s.profiles < min(len(self.spare), allowed):
            p = s.profiles
            s.profiles += 1
        else:
            return 0
        self.profiles.clear(p)
        return p

    def clear_leaf(self, at: int) -> None:
        node = self.nodes[at]
        node.child = node.waited = node.lead = 0
        for c in range(self.weights.shape[1]):
            self.weights[at, c] = 0.0
            self.profile[at, c] = 0

    def await_label(self, row: int) -> None:
        pass

    def grade(self, row: int, delay: int, y: int) -> None:
        pass

    def reset(self) -> None:
        s = self.scalars[0]
        s.rows = s.classes = s.spares = s.leaf = 0
        s.nodes = s.profiles = 1
        self.clear_leaf(0)

    def is_valid(self) -> bool:
        s = self.scalars[0]
        if not (
            0 <= s.leaf < s.nodes <= len(self.nodes)
            and 0 <= s.spares < s.profiles <= len(self.spare)
            and 0 <= s.classes <= len(self.scores)
        ):
            return False
        at = np.flatnonzero(self.nodes["child"][: s.nodes])
        inner, held = self.nodes[at], self.profile[: s.nodes]
        taken = np.concatenate([held[held != 0], self.spare[: s.spares]])
        return (
            np.array_equal(np.sort(taken), np.arange(1, s.profiles))
            and within(inner["child"], at + 1, s.nodes + 1 - inner["branches"].astype(int))
            and within(inner["branches"], 2, s.nodes)
            and within(inner["heaviest"], 0, inner["branches"])
            and within(inner["feature"], 0, len(self.splitter.first))
            and within(inner["kind"], THRESHOLD, MULTIWAY + 1)
        )


@rare
def _try_split(tree: TreeModel, layout: Layout, leaf: int) -> None:
    s, splitter, slots = tree.scalars[0], tree.splitter, layout.seen[0].slots
    nodes = min(len(tree.nodes), _nodes_allowed(s.max_nodes, s.rows, slots))
    profiles = _profiles_allowed(s.max_profiles, s.rows, s.classes, slots)
    # The last quarter of the profiles is kept for the leaves that already exist.
    if s.nodes + 2 > nodes or 4 * (s.profiles - s.spares) > 3 * profiles:
        return
    members, rows, weight, classes = 0, 0.0, 0.0, 2
    for c in range(s.classes):
        weight += tree.weights[leaf, c]
        if tree.weights[leaf, c] > 0.0:
            classes = max(classes, c + 1)
        if tree.profile[leaf, c]:
            splitter.members[members] = tree.profile[leaf, c]
            rows += tree.profiles.rows[tree.profile[leaf, c]]
            members += 1
    if members < 2:
        return

    has_numbers = False
    for categories in layout.categories:
        has_numbers |= categories == 0
    if has_numbers:
        splitter.try_thresholds(tree.profiles, members, rows)
    splitter.try_categories(layout, tree.profiles, members, rows)
    feature, best, second = 0, math.inf, math.inf
    for f in range(len(splitter.first)):
        left = splitter.search[LEFT, f] / rows
        second = min(second, max(best, left))
        if left < best:
            feature, best = f, left
    bound = math.log(classes) * math.sqrt(-math.log(s.delta) / (2.0 * weight))  # in nats
    if best == math.inf or not (second - best > bound or bound < s.tie_threshold * math.log(2.0)):
        return
    branches, heaviest = splitter.divide(layout, tree.profiles, members, feature)
    if s.nodes + branches <= nodes:
        node = tree.nodes[leaf]
        node.feature, node.value = feature, splitter.search[VALUE, feature]
        node.kind = int(splitter.search[KIND, feature])
        node.child, node.branches, node.heaviest = s.nodes, branches, heaviest
        _hand_down(tree, leaf)


@inlined
def _hand_down(tree: TreeModel, parent: int) -> None:
    """Make a split leaf's children, with the weights that `divide` left in the splitter."""
    s, node = tree.scalars[0], tree.nodes[parent]
    s.nodes += node.branches
    for child in range(node.child, s.nodes):
        tree.clear_leaf(child)
    member = 0
    for c in range(s.classes):
        if tree.profile[parent, c]:
            for b in range(node.branches):
                weight, empty = tree.splitter.weights[b, member], tree.splitter.totals[b] == 0.0
                tree.weights[node.child + b, c] = (
                    TRACE * tree.weights[parent, c] if empty else weight
                )
            tree.spare[s.spares] = tree.profile[parent, c]
            tree.profile[parent, c] = 0
            s.spares += 1
            member += 1


@dataclass(frozen=True)
class HoeffdingTree(Learner):
    """The Hoeffding tree, with MOA's defaults.

    It stops growing at `max_nodes` nodes, or as its leaves near `max_nodes` naive Bayes profiles
    (one for each class that a leaf has seen) or 28 MiB of their statistics. Its leaves still learn.
    """

    grace_period: int = 200  # rows that a leaf learns between attempts to split
    delta: float = 1e-7
    tie_threshold: float = 0.05  # bits
    max_nodes: int = 4096

    def __post_init__(self) -> None:
        for name, least in (("grace_period", 1), ("max_nodes", 8)):
            value = getattr(self, name)
            fits = isinstance(value, Integral) and least <= int(value) < 2**31
            require(fits, f"{name} must be a whole number of at least {least}")
        require(0 < self.delta < 1, "delta must be between 0 and 1")
        require(self.tie_threshold >= 0, "tie_threshold must be at least 0")

    def start(self, capacity: Capacity, seed: int) -> TreeModel:
        max_profiles = min(self.max_nodes, max(FEATURE_PROFILES // max(capacity.features, 1), 64))
        nodes = _nodes_allowed(self.max_nodes, capacity.rows, capacity.slots)
        profiles = _profiles_allowed(max_profiles, capacity.rows, capacity.classes, capacity.slots)
        return TreeModel(
            scalars=scalars(
                grace_period=int(self.grace_period),
                delta=float(self.delta),
                tie_threshold=float(self.tie_threshold),
                max_nodes=int(self.max_nodes),
                max_profiles=int(max_profiles),
                rows=0,
                classes=0,
                nodes=1,
                profiles=1,  # handed out so far, counting the unused profile 0
                spares=0,
                leaf=0,  # of the last row,
                majority=-1,  # and that leaf's two predictions
                bayes=-1,
            ),
            nodes=np.zeros(nodes, (np.record, NODE)),
            weights=np.zeros((nodes, capacity.classes)),
            profile=np.zeros((nodes, capacity.classes), np.uint32),
            profiles=new_profiles(capacity, profiles),
            spare=np.zeros(profiles, np.uint32),
            scores=np.zeros(capacity.classes),
            splitter=new_splitter(capacity),
        )
