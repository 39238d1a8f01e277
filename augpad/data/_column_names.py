"""What `Shards` makes of its `columns`."""

from collections.abc import Collection


def column_among(present: Collection[str], column: str, name: str) -> str:
    """A column may name alternatives, as "jpg;png" does."""
    for choice in column, *column.split(";"):
        if choice in present:
            return choice
    raise ValueError(f"columns has {column!r}, but {name} has only {list(present)}.")
