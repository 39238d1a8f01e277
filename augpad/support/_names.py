"""Splits the name of a keyword or a dict's entry into words."""

import functools
import re


@functools.lru_cache(1024)
def words_of(name: object) -> tuple[str, ...]:
    """In lower case and in the singular: "trackIDs" and "track_ids" both give "track", "id"."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+s?(?![a-z])", str(name))
    return tuple([_singular(word.lower()) for word in words])


def _singular(word: str) -> str:
    if word in ("cls", "is", "pos"):
        return word
    return re.sub(r"(?<=ss)es$|(?<=x)es$|(?<!s)s$", "", re.sub(r"ies$", "y", word))
