"""What the name of a type tells, with no look at its spans."""

import re
from collections.abc import Callable, Iterable, Sequence

MISCELLANEOUS = "miscellaneous"
_STANDARD = {
    "person": ("per", "pers", "persons", "people"),
    "organisation": ("org", "orgs", "organisations", "organization", "organizations"),
    "location": ("loc", "locations"),
    MISCELLANEOUS: ("misc",),
}
"""The four standard types, with their other spellings. A prefix is no guide: PERCENT, ORGANISM."""
_SPELLINGS = {spelling: word for word, spellings in _STANDARD.items() for spelling in spellings}
_BROADER = {"gpe": "location", "place": "location"}
_GENERIC = {"", "ent", "entity", "entities", "ne", "namedentity", "mention", "span"}
_PLACEHOLDER = re.compile(r"(label|class|type|tag|t)?\d+")


def word_of(name: str) -> str:
    """Returns a key that all spellings of a name share.

    >>> word_of("PER") == word_of("Person"), word_of("WORK_OF_ART") == word_of("work of art")
    (True, True)
    """
    word = re.sub(r"(?<=\w)[\s_-](?=\w)", "", name.casefold())
    return _SPELLINGS.get(word, word)


def broader_word(name: str) -> str:
    """Returns the standard type that a name such as GPE falls under, or else its own word."""
    return _BROADER.get(word_of(name), word_of(name))


def is_standard(name: str) -> bool:
    return word_of(name) in _STANDARD


def is_generic(name: str) -> bool:
    """Returns whether a name stands for any entity, as `ENTITY` and the empty name do."""
    return word_of(name) in _GENERIC


def is_placeholder(name: str) -> bool:
    """Returns whether a name is only a number, as `LABEL_2` is and `ICD10` is not."""
    return _PLACEHOLDER.fullmatch(word_of(name)) is not None


def respellings(
    names: Iterable[str], targets: Sequence[str], key: Callable[[str], str] = word_of
) -> dict[str, str]:
    """Maps each name that is not a target to the first target with the same key, if any."""
    by_key = {key(target): target for target in reversed(targets)}
    known = set(targets)
    return {name: by_key[key(name)] for name in names if name not in known and key(name) in by_key}
