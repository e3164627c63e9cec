"""The rows of a SQL query, through ADBC. docs/sql-and-alerts.md states the promises."""

from windshift.engines.sql.query import Query

__all__ = ["Query"]
