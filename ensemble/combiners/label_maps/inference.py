"""Infers a label map from co-occurrence: types given to the same spans get the same name."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ensemble.common.arrays import Floats, Ints, factorise
from ensemble.core.annotation import Annotation
from ensemble.core.schemes import OUTSIDE

# The share of a type's spans to which other taggers must give the new name. Merging two types
# that one tagger distinguishes needs far more, since taggers also confuse types that really differ.
_RENAME_SHARE, _CONFIDENT_SHARE, _MERGE_SHARE = 0.05, 0.25, 0.5
_MIN_SPANS, _MIN_SPANS_IF_SWAPPED = 5, 20
_MIN_TYPES_FOR_ELIMINATION = 5
_FAMILIES = {"per": "person", "org": "body", "loc": "place", "gpe": "place", "mis": "other"}
"""Prefixes of well-known type names. Names of different families are never merged."""


class Match(NamedTuple):
    tagger: str
    old: str
    new: str
    is_sure: bool
    """Whether the names are alike, or the evidence is more than a few spans."""


def match_types(
    taggers: Mapping[str, Annotation],
    gold: Annotation | None = None,
    explicit: Mapping[str, Mapping[str, str]] | None = None,
) -> list[Match]:
    """Returns the renamings that give aligned taggers the same type names.

    The gold's names are preferred, and then those that most taggers use. A type keeps its name if
    nothing corresponds to it. Types that `explicit[tagger]` renames are left out of the result.

    >>> from ensemble import Corpus
    >>> corpus = Corpus.from_sentences([["Lima"]])
    >>> a, b = (Annotation.from_spans(corpus, [(0, 1, name)]) for name in ("LOC", "LABEL_2"))
    >>> match_types({"a": a, "b": b})
    [Match(tagger='b', old='LABEL_2', new='LOC', is_sure=False)]
    """
    nodes = [(name, old) for name, member in taggers.items() for old in member.types]
    fixed = [(explicit or {}).get(name, {}).get(old) for name, old in nodes]
    golds = [] if gold is None else [gold]
    matcher = _Matcher([*taggers.values(), *golds], [*fixed, *(t for g in golds for t in g.types)])
    matcher.run()
    return [
        Match(name, old, new, bool(matcher.is_sure[node]))
        for node, (name, old) in enumerate(nodes)
        if fixed[node] is None and (new := matcher.names[matcher.name_ids[node]]) != old
    ]


class _Merge(NamedTuple):
    """The evidence for renaming `old` to `new`. Tuples sort by strength, the strongest last."""

    are_alike: bool
    matches: float
    """How often the taggers that lack the old name give one of its spans the new name."""
    preference: int
    """`-new`, so that ties go to the preferred name."""
    best_share: float
    """The share of the old name's spans that get the new name, from the tagger that agrees most."""
    mean_share: float
    """The same share, averaged over the taggers that have the new name and lack the old."""
    old: int
    new: int


class _Matcher:
    """Greedy agglomerative clustering of *nodes*, each of which is one type of one annotation.

    A cluster is the nodes that have one name. Names are numbered by preference: fixed ones, then
    real words, then the most used, the well-known and the earliest. A name is only ever merged into
    a preferred one. For each node, `owners` holds its annotation, `sizes` its number of spans,
    `name_ids` its current name, and `initial_ids` its name before any merge.
    """

    def __init__(self, annotations: list[Annotation], fixed: list[str | None]) -> None:
        own_names = [name for own in annotations for name in own.types]
        self.owners = np.repeat(np.arange(len(annotations)), [len(a.types) for a in annotations])
        self.sizes = np.concatenate(
            [np.bincount(own.type_ids, minlength=len(own.types)) for own in annotations]
        )
        self.cooccurrence = _cooccurrence_matrix(annotations)
        self.may_abbreviate = annotations[0].task == "entities"  # NN is not short for NNS.
        self.is_fixed = np.array([name is not None for name in fixed], dtype=bool)
        self.is_sure = np.zeros(len(fixed), dtype=bool)

        names, ids = factorise(new or old for old, new in zip(own_names, fixed, strict=True))
        is_fixed = np.bincount(ids, self.is_fixed) > 0
        is_unfamiliar = [_family(name) is None for name in names]
        is_placeholder = list(map(_is_placeholder, names))
        order = np.lexsort(np.array([is_unfamiliar, -np.bincount(ids), is_placeholder, ~is_fixed]))
        self.names = [names[number] for number in order]
        self.name_ids = np.argsort(order)[ids]
        self.original_name_count = len(names)
        """Names from this index on were made by `_detach_swapped_labels`, each for one node."""

    def run(self) -> None:
        for owner in np.unique(self.owners)[::-1]:
            self._detach_swapped_labels(np.flatnonzero((self.owners == owner) & ~self.is_fixed))
        self.initial_ids = self.name_ids.copy()
        while self._merge_names():
            pass

    def _detach_swapped_labels(self, nodes: Ints) -> None:
        """Puts a tagger's nodes in clusters of their own, if its labels seem to be permuted.

        A node is doubtful if other taggers give its spans another name more often than its own.
        """
        is_shared = self.name_ids < self.original_name_count
        doubtful, is_swapped = [], False
        for node in nodes:
            name = self.name_ids[node]
            counts_by_name = np.bincount(self.name_ids, self.cooccurrence[node] * is_shared)
            if counts_by_name.max() > counts_by_name[name] and (self.name_ids == name).sum() > 1:
                doubtful.append(node)
                most = self.cooccurrence[node, self.name_ids == counts_by_name.argmax()].max()
                is_clear = most >= max(_MIN_SPANS_IF_SWAPPED, _CONFIDENT_SHARE * self.sizes[node])
                is_swapped |= is_clear and counts_by_name.max() > 2 * counts_by_name[name]
        for node in doubtful:
            name = self.names[self.name_ids[node]]
            if _is_placeholder(name) or (is_swapped and len(doubtful) > 1):
                self.name_ids[node] = len(self.names)
                self.names.append(name)

    def _merge_names(self) -> bool:
        """Makes one pass, from the best evidence to the worst, and returns whether any merged."""
        free = np.setdiff1d(self.name_ids, self.name_ids[self.is_fixed])
        merged: set[int] = set()
        merges = [merge for old in free.tolist() for merge in self._possible_merges(old)]
        for merge in sorted(merges, reverse=True):
            if merged.isdisjoint((merge.old, merge.new)) and self._should_merge(merge):
                nodes = self.name_ids == merge.old
                is_attested = merge.matches >= _MIN_SPANS and merge.best_share >= _CONFIDENT_SHARE
                self.is_sure[nodes] = merge.are_alike or is_attested
                self.name_ids[nodes] = merge.new
                merged.add(merge.old)
        return bool(merged)

    def _possible_merges(self, old: int) -> Iterator[_Merge]:
        nodes = self.name_ids == old
        of_other_taggers = ~np.isin(self.owners, self.owners[nodes])
        cooccurrence, size = self.cooccurrence[nodes], max(self.sizes[nodes].sum(), 1)
        is_preferred = self.name_ids < min(old, self.original_name_count)
        for new in np.unique(self.name_ids[of_other_taggers & is_preferred]).tolist():
            others = of_other_taggers & (self.name_ids == new)
            counts = cooccurrence[:, others]
            best, mean = counts.max(axis=1).sum(), counts.sum() / len(set(self.owners[others]))
            are_alike = old < self.original_name_count and self._are_spelt_alike(old, new)
            yield _Merge(are_alike, counts.sum(), -new, best / size, mean / size, old, new)

    def _should_merge(self, merge: _Merge) -> bool:
        old, new = self.names[merge.old], self.names[merge.new]
        families = {_family(old), _family(new)}
        is_detached = merge.old >= self.original_name_count
        if new == OUTSIDE or (len(families - {None}) == 2 and not is_detached):
            return False
        pair = merge.old, merge.new
        with_old, with_new = (set(self.owners[self.name_ids == n]) for n in pair)
        if with_old.isdisjoint(with_new):
            return merge.are_alike or self._are_synonyms(merge, with_old, with_new)

        # Some tagger has both names. If it had both from the start, a few spans are too little
        # evidence, unless the names are of one well-known family.
        had_both = set.intersection(*(set(self.owners[self.initial_ids == n]) for n in pair))
        spans = merge.mean_share * self.sizes[self.name_ids == merge.old].sum()
        if had_both and spans < _MIN_SPANS and (len(families) > 1 or None in families):
            return False
        # A type that most taggers have is not merged away because a few lack it.
        is_new_common = 2 * len(with_new - with_old) >= len(with_old)
        is_fixed = self.is_fixed[self.name_ids == merge.new].any()
        return bool(is_new_common or is_fixed) and merge.mean_share >= _MERGE_SHARE

    def _are_synonyms(self, merge: _Merge, with_old: set[int], with_new: set[int]) -> bool:
        """Decides whether to merge two names, where no tagger uses both."""
        of_old_taggers, of_new_taggers = (
            np.isin(self.owners, [*owners]) for owners in (with_old, with_new)
        )
        old_names, new_names = (
            set(self.name_ids[of_old_taggers]),
            set(self.name_ids[of_new_taggers]),
        )
        # Taggers that already share some names probably mean to differ in the rest.
        share_no_names = set(self.initial_ids[of_old_taggers]).isdisjoint(
            self.initial_ids[of_new_taggers]
        )
        share_no_names |= merge.old >= self.original_name_count
        if merge.best_share >= (_RENAME_SHARE if share_no_names else _MERGE_SHARE):
            return True
        # With weak evidence, match by elimination: these may be the only names left unmatched.
        is_last_pair = old_names ^ new_names == {merge.old, merge.new}
        if merge.matches and len(old_names) > 1:
            return (
                len(old_names) <= len(new_names)
                if share_no_names
                else is_last_pair and len(old_names) > 2
            )
        is_arbitrary = _is_placeholder(self.names[merge.old]) and len(with_new) > 1
        return is_last_pair and (
            is_arbitrary or (share_no_names and len(old_names) >= _MIN_TYPES_FOR_ELIMINATION)
        )

    def _are_spelt_alike(self, one: int, other: int) -> bool:
        short, long = sorted((self.names[one].casefold(), self.names[other].casefold()), key=len)
        is_abbreviation = len(short) >= 3 and long.startswith(short) and long.isalpha()
        return short == long or (is_abbreviation and self.may_abbreviate)


def _cooccurrence_matrix(annotations: list[Annotation]) -> Floats:
    """Counts, for each pair of nodes, their spans that have the same boundaries.

    Two that only end together count half: taggers differ on whether "the" or "Mr" starts a name.
    """
    ends = [own.ends for own in annotations]
    # One integer for each (start, end).
    boundaries = [own.starts * (len(own.corpus) + 1) + own.ends for own in annotations]
    return (_count_equal_keys(annotations, boundaries) + _count_equal_keys(annotations, ends)) / 2


def _count_equal_keys(annotations: list[Annotation], keys: list[Ints]) -> Ints:
    """Counts, for each pair of nodes, the spans that have the same key."""
    offsets = np.cumsum([0, *(len(own.types) for own in annotations)])
    distinct_keys = np.unique(np.concatenate(keys))
    rows = [np.searchsorted(distinct_keys, own) for own in keys]
    nodes = np.full((len(distinct_keys), len(annotations)), offsets[-1], dtype=np.int32)
    for column, own in enumerate(annotations):
        nodes[rows[column], column] = offsets[column] + own.type_ids
    width = offsets[-1] + 1  # One extra node stands for "no span with this key".
    counts = [
        np.bincount(
            (own.type_ids[:, None] * width + nodes[own_rows]).ravel(),
            minlength=len(own.types) * width,
        )
        for own, own_rows in zip(annotations, rows, strict=True)
    ]
    cooccurrence = np.concatenate(counts).reshape(-1, width)[:, :-1]
    np.fill_diagonal(cooccurrence, 0)
    return cooccurrence


def _family(name: str) -> str | None:
    return _FAMILIES.get(name[:3].casefold())


def _is_placeholder(name: str) -> bool:
    """Returns whether a name says nothing of its type, as `LABEL_2` does."""
    return not name or any(map(str.isdigit, name))
