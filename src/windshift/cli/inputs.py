"""Where the rows, the labels and the reference are, and the query for each in a database."""

from typing import NamedTuple

from windshift.addresses import expanded, is_database, shown
from windshift.errors import require


class Input(NamedTuple):
    names: list[str]
    query: str | None

    @classmethod
    def given(cls, names: list[str] | None, query: str | None) -> "Input":
        return cls([*map(expanded, names or [])], query)

    @property
    def is_database(self) -> bool:
        return any(map(is_database, self.names))


def settled(rows: Input, labels: Input, reference: Input) -> list[Input]:
    """A query with no address runs on the source's database. Another database takes --query."""
    found = {"--query": rows if rows.is_database else rows._replace(query=None)}
    is_used = rows.is_database
    for option, each in (("--labels-query", labels), ("--reference-query", reference)):
        if each.query and not each.names:
            each = each._replace(names=rows.names)
        elif each.is_database and not each.query and each.names != rows.names:
            each, is_used = each._replace(query=rows.query), True
        found[option] = each
    require(is_used or not rows.query, "--query needs postgresql://... or sqlite:///...")
    for option, each in found.items():
        if each.is_database:
            require(len(each.names) == 1, "a database cannot be read together with another source")
            require(each.query, f"{shown(each.names[0])} needs {option} 'select ...'")
        else:
            require(not each.query, f"{option} needs postgresql://... or sqlite:///...")
    return [*found.values()]
