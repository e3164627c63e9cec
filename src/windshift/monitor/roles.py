"""Which columns come with the rows besides their features."""

from dataclasses import dataclass, replace

from windshift.errors import require

BLANK_SO_FAR = "blank"  # the style of a time column that has had no value


@dataclass(frozen=True)
class Roles:
    """The first rows settle them."""

    prediction: bool
    score: bool
    time: str  # its style, or "" for none
    key: bool
    version: bool = False
    class_scores: tuple[str, ...] = ()  # the classes that have a score each

    def __post_init__(self) -> None:
        object.__setattr__(self, "class_scores", tuple(self.class_scores))  # JSON gives a list

    @property
    def logged(self) -> bool:
        return self.prediction or self.score

    @property
    def score_alone(self) -> bool:
        return self.score and not self.prediction and not self.class_scores

    def require_same_scores(self, later: "Roles") -> None:
        were, are = (f"for {', '.join(each.class_scores) or 'one class'}" for each in (self, later))
        require(
            not (self.score and later.score) or set(self.class_scores) == set(later.class_scores),
            f"the scores were {were} at first, and are now {are}",
        )

    def followed_by(self, later: "Roles", may_lack: bool) -> "Roles":
        self.require_same_scores(later)
        for role, first in vars(self).items():
            now = getattr(later, role)
            require(first or not now, f"a {role} is given now, but was not with the first rows")
            require(
                now or not first or may_lack, f"the first rows had a {role}, but these have none"
            )
        return replace(self, time=later.time) if self.time == BLANK_SO_FAR and later.time else self
