"""The default learner: a forest, nearest neighbours, regression and recent labels, blended.

`model` asks the `forest` (with its `veterans`, after a reset), and if that is unsure, the `panel`:
`neighbours`, two `linear` models and the `blend` of all their votes. `served` keeps the votes of
rows whose labels come late, and `late_errors` discounts the probabilities for drifts not yet seen.
"""

from windshift.learners.mixture.model import Mixture

__all__ = ["Mixture"]
