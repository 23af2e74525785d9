"""Works out which of the taggers' types are the same, from where their spans coincide."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ensemble.common.arrays import Floats, Ints, factorise
from ensemble.core.annotation import Annotation
from ensemble.core.schemes import OUTSIDE

# The share of a type's spans that others must give under the new name. Merging two types that a
# tagger tells apart takes much more, since taggers also confuse types that really differ.
_TO_RENAME, _TO_BE_SURE, _TO_MERGE = 0.05, 0.25, 0.5
_SEVERAL, _MANY = 5, 20
_FAMILIES = {"per": "person", "org": "body", "loc": "place", "gpe": "place", "mis": "other"}
"""How the best known names start. Two of different families are never the same type."""


class Match(NamedTuple):
    tagger: str
    old: str
    new: str
    is_sure: bool
    """Whether the names are alike, or the evidence is more than a few spans."""


def match_types(
    taggers: Mapping[str, Annotation],
    gold: Annotation | None = None,
    settled: Mapping[str, Mapping[str, str]] | None = None,
) -> list[Match]:
    """Returns the renamings that bring aligned taggers to the gold's names, or else the commonest.

    A type keeps its name if nothing corresponds to it. One that `settled` renames is left to that.

    >>> from ensemble import Corpus
    >>> corpus = Corpus.from_sentences([["Lima"]])
    >>> a, b = (Annotation.from_spans(corpus, [(0, 1, name)]) for name in ("LOC", "LABEL_2"))
    >>> match_types({"a": a, "b": b})
    [Match(tagger='b', old='LABEL_2', new='LOC', is_sure=False)]
    """
    kinds = [(name, old) for name, member in taggers.items() for old in member.types]
    fixed = [(settled or {}).get(name, {}).get(old) for name, old in kinds]
    golds = [] if gold is None else [gold]
    matcher = _Matcher([*taggers.values(), *golds], [*fixed, *(t for g in golds for t in g.types)])
    matcher.run()
    return [
        Match(name, old, new, bool(matcher.is_sure[kind]))
        for kind, (name, old) in enumerate(kinds)
        if fixed[kind] is None and (new := matcher.names[matcher.name_ids[kind]]) != old
    ]


class _Option(NamedTuple):
    """The evidence that one name means another, in an order that sorts the best last."""

    are_alike: bool
    coincidences: float
    """How many times the taggers that lack the old name give one of its spans under the new."""
    preference: int
    best_share: float
    """That, as a share of its spans: for the tagger that does so most, and for the mean one."""
    mean_share: float
    old: int
    new: int


class _Matcher:
    """Merges names. A kind is one type of one annotation, and a name is a group of kinds.

    Names are numbered from the best: the fixed ones, then real words, then the commonest, then the
    best known, then the earliest. One only ever gives way to a better one.
    """

    def __init__(self, annotations: list[Annotation], fixed: list[str | None]) -> None:
        own_names = [name for own in annotations for name in own.types]
        self.owners = np.repeat(np.arange(len(annotations)), [len(a.types) for a in annotations])
        self.sizes = np.concatenate(
            [np.bincount(own.type_ids, minlength=len(own.types)) for own in annotations]
        )
        self.together = _coincidences(annotations)
        self.may_abbreviate = annotations[0].task == "entities"  # NN is not short for NNS.
        self.is_fixed = np.array([name is not None for name in fixed], dtype=bool)
        self.is_sure = np.zeros(len(fixed), dtype=bool)

        names, ids = factorise(new or old for old, new in zip(own_names, fixed, strict=True))
        is_fixed = np.bincount(ids, self.is_fixed) > 0
        is_unfamiliar = [_family(name) is None for name in names]
        is_meaningless = list(map(_is_meaningless, names))
        order = np.lexsort(np.array([is_unfamiliar, -np.bincount(ids), is_meaningless, ~is_fixed]))
        self.names = [names[number] for number in order]
        self.name_ids = np.argsort(order)[ids]
        self.shared_names = len(names)
        """Those past this many were taken from one tagger, which meant something else by them."""

    def run(self) -> None:
        for owner in np.unique(self.owners)[::-1]:
            self._set_apart_misnamed(np.flatnonzero((self.owners == owner) & ~self.is_fixed))
        self.first_ids = self.name_ids.copy()
        while self._merge_names():
            pass

    def _set_apart_misnamed(self, kinds: Ints) -> None:
        """Gives names of their own to a tagger's kinds, if it seems to have its labels mixed up."""
        is_shared = self.name_ids < self.shared_names
        doubtful, is_mixed_up = [], False
        for kind in kinds:
            name = self.name_ids[kind]
            called = np.bincount(self.name_ids, self.together[kind] * is_shared)
            if called.max() > called[name] and (self.name_ids == name).sum() > 1:
                doubtful.append(kind)
                most = self.together[kind, self.name_ids == called.argmax()].max()
                is_plain = most >= max(_MANY, _TO_BE_SURE * self.sizes[kind])
                is_mixed_up |= is_plain and called.max() > 2 * called[name]
        for kind in doubtful:
            name = self.names[self.name_ids[kind]]
            if _is_meaningless(name) or (is_mixed_up and len(doubtful) > 1):
                self.name_ids[kind] = len(self.names)
                self.names.append(name)

    def _merge_names(self) -> bool:
        """Makes one pass, from the best evidence to the worst, and returns whether any merged."""
        free = np.setdiff1d(self.name_ids, self.name_ids[self.is_fixed])
        gone: set[int] = set()
        for option in sorted(
            (o for old in free.tolist() for o in self._options(old)), reverse=True
        ):
            if gone.isdisjoint((option.old, option.new)) and self._is_same(option):
                kinds = self.name_ids == option.old
                is_attested = option.coincidences >= _SEVERAL and option.best_share >= _TO_BE_SURE
                self.is_sure[kinds] = option.are_alike or is_attested
                self.name_ids[kinds] = option.new
                gone.add(option.old)
        return bool(gone)

    def _options(self, old: int) -> Iterator[_Option]:
        kinds = self.name_ids == old
        are_witnesses = ~np.isin(self.owners, self.owners[kinds])
        together, size = self.together[kinds], max(self.sizes[kinds].sum(), 1)
        better = self.name_ids < min(old, self.shared_names)
        for new in np.unique(self.name_ids[are_witnesses & better]).tolist():
            witnesses = are_witnesses & (self.name_ids == new)
            counts = together[:, witnesses]
            best, mean = counts.max(axis=1).sum(), counts.sum() / len(set(self.owners[witnesses]))
            are_alike = old < self.shared_names and self._are_alike(old, new)
            yield _Option(are_alike, counts.sum(), -new, best / size, mean / size, old, new)

    def _is_same(self, option: _Option) -> bool:
        old, new = self.names[option.old], self.names[option.new]
        families = {_family(old), _family(new)}
        is_misnamed = option.old >= self.shared_names
        if new == OUTSIDE or (len(families - {None}) == 2 and not is_misnamed):
            return False
        with_old, with_new = (
            set(self.owners[self.name_ids == n]) for n in (option.old, option.new)
        )
        if with_old.isdisjoint(with_new):
            return option.are_alike or self._is_other_name(option, with_old, with_new)

        # Some tagger has both. If it chose both names, a few spans do not show them to be one.
        chose_both = set.intersection(*(set(self.owners[self.first_ids == n]) for n in option[-2:]))
        spans = option.mean_share * self.sizes[self.name_ids == option.old].sum()
        if chose_both and spans < _SEVERAL and (len(families) > 1 or None in families):
            return False
        # Nor do a few taggers that lack a type take it from the many that have it.
        is_wanted = 2 * len(with_new - with_old) >= len(with_old)
        is_fixed = self.is_fixed[self.name_ids == option.new].any()
        return bool(is_wanted or is_fixed) and option.mean_share >= _TO_MERGE

    def _is_other_name(self, option: _Option, with_old: set[int], with_new: set[int]) -> bool:
        """Judges two names that no tagger has both of."""
        are_ours, are_theirs = (np.isin(self.owners, [*owners]) for owners in (with_old, with_new))
        ours, theirs = set(self.name_ids[are_ours]), set(self.name_ids[are_theirs])
        # Taggers that already share some names probably mean to differ in the rest.
        is_foreign = set(self.first_ids[are_ours]).isdisjoint(self.first_ids[are_theirs])
        is_foreign |= option.old >= self.shared_names
        if option.best_share >= (_TO_RENAME if is_foreign else _TO_MERGE):
            return True
        is_last_pair = ours ^ theirs == {option.old, option.new}
        if option.coincidences and len(ours) > 1:
            return len(ours) <= len(theirs) if is_foreign else is_last_pair and len(ours) > 2
        is_arbitrary = _is_meaningless(self.names[option.old]) and len(with_new) > 1
        return is_last_pair and (is_arbitrary or (is_foreign and len(ours) >= _SEVERAL))

    def _are_alike(self, one: int, other: int) -> bool:
        short, long = sorted((self.names[one].casefold(), self.names[other].casefold()), key=len)
        is_abbreviation = len(short) >= 3 and long.startswith(short) and long.isalpha()
        return short == long or (is_abbreviation and self.may_abbreviate)


def _coincidences(annotations: list[Annotation]) -> Floats:
    """Counts, for each two kinds of different annotations, the spans that have the same place.

    Two that only end together count half: taggers differ on whether "the" or "Mr" starts a name.
    """
    ends = [own.ends for own in annotations]
    edges = [own.starts * (len(own.corpus) + 1) + own.ends for own in annotations]
    return (_sharing(annotations, edges) + _sharing(annotations, ends)) / 2


def _sharing(annotations: list[Annotation], keys: list[Ints]) -> Ints:
    """Counts, for each two kinds, the spans that have the same key."""
    firsts = np.cumsum([0, *(len(own.types) for own in annotations)])
    places = np.unique(np.concatenate(keys))
    rows = [np.searchsorted(places, own) for own in keys]
    kinds = np.full((len(places), len(annotations)), firsts[-1], dtype=np.int32)
    for column, own in enumerate(annotations):
        kinds[rows[column], column] = firsts[column] + own.type_ids
    width = firsts[-1] + 1
    counts = [
        np.bincount(
            (own.type_ids[:, None] * width + kinds[its]).ravel(), minlength=len(own.types) * width
        )
        for own, its in zip(annotations, rows, strict=True)
    ]
    together = np.concatenate(counts).reshape(-1, width)[:, :-1]
    np.fill_diagonal(together, 0)
    return together


def _family(name: str) -> str | None:
    return _FAMILIES.get(name[:3].casefold())


def _is_meaningless(name: str) -> bool:
    return not name or any(map(str.isdigit, name))
