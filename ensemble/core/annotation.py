"""Spans over a corpus. Gold labels and predictions are both this; tags are only an encoding."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ensemble.common.arrays import (
    Bools,
    Floats,
    Ints,
    bounds_of,
    gather,
    ints,
    joined_if_known,
    ranges,
)
from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.core.corpus import Corpus
from ensemble.core.coverage import Coverage
from ensemble.core.overlaps import Overlaps, overlapping_pairs, resolve_overlaps
from ensemble.core.probabilities import bio_columns, in_bio, label_codes, normalised, stack_rows
from ensemble.core.schemes import BIO, OUTSIDE, TOKENS, Scheme, TagSet, Task, scheme_named


class Span(NamedTuple):
    start: int
    end: int
    type: str


@dataclass(frozen=True, eq=False, repr=False)
class Annotation:
    """Distinct spans, which may overlap and cross no sentence break. Ends are exclusive.

    They are sorted by start, and of two that start together the longer comes first.
    """

    corpus: Corpus
    starts: Ints
    ends: Ints
    type_ids: Ints
    types: tuple[str, ...]
    probabilities: Floats | None = None
    """Per-token probabilities of the tags in `TagSet(BIO, types)`, whatever the tagger's scheme."""
    scores: Floats | None = None
    """Each span's confidence, from 0 to 1, by the tagger or combiner that gave it."""
    span_probabilities: Floats | None = None
    """Each span's calibrated probability of being correct, in both boundaries and type."""
    task: Task = "entities"
    """Under `tokens`, every token is a span of its own, whose type is its label."""
    covered: Coverage | None = None
    """The tokens that its author saw, if not all. Elsewhere it abstains, and has no spans."""

    @classmethod
    def from_spans(
        cls,
        corpus: Corpus,
        spans: Iterable[tuple[int, int, str]],
        *,
        scores: Iterable[float] | None = None,
    ) -> Self:
        """Makes an annotation from `(start, end, type)` triples.

        Args:
            corpus: The tokens. Spans count them from the start of the corpus.
            spans: In any order, with exclusive ends. They may overlap.
            scores: A confidence from 0 to 1 for each span.

        >>> corpus = Corpus.from_sentences([["La", "Paz", "votes"]])
        >>> Annotation.from_spans(corpus, [(1, 2, "PER"), (0, 2, "LOC")]).spans()
        [Span(start=0, end=2, type='LOC'), Span(start=1, end=2, type='PER')]
        """
        listed = list(spans)
        try:
            starts, ends = ints(start for start, _, _ in listed), ints(end for _, end, _ in listed)
            types = sorted({name for *_, name in listed})
        except (TypeError, ValueError):
            raise EnsembleError("`spans` must hold (start, end, type) triples") from None
        type_id = {name: number for number, name in enumerate(types)}
        type_ids = ints(type_id[name] for *_, name in listed)
        bounds = corpus.sentence_bounds
        sentence_ends = np.append(bounds, 0)[np.searchsorted(bounds, starts, "right")]
        invalid = np.flatnonzero((starts >= ends) | (ends > sentence_ends))
        if len(invalid):
            raise EnsembleError(f"the span {listed[invalid[0]]} is empty, or leaves its sentence")
        given = None if scores is None else _checked_scores(scores, len(listed))
        return cls(corpus, starts, ends, type_ids, tuple(types), scores=given).in_order()

    @classmethod
    def from_probabilities(
        cls,
        corpus: Corpus,
        rows: Iterable[ArrayLike],
        labels: Sequence[str] | Mapping[int, str],
        *,
        logits: bool = False,
        task: Task = "entities",
    ) -> Self:
        """Makes an annotation from a model's probability for every tag on every token.

        Each token takes its likeliest tag, and a span's score is the lowest of its tokens'.

        Args:
            corpus: The tokens.
            rows: For each sentence, an array of its tokens by `labels`.
            labels: The tags in any scheme, in the order of the columns; or a model's `id2label`.
            logits: Whether the rows are logits or log-probabilities, and need a softmax.
            task: `tokens` if the labels are parts of speech or the like.

        >>> corpus = Corpus.from_sentences([["Soria", "votes"]])
        >>> rows = [[[0.1, 0.9], [0.8, 0.2]]]
        >>> Annotation.from_probabilities(corpus, rows, ["O", "B-LOC"]).tags()
        [['B-LOC', 'O']]
        """
        tagset, codes = label_codes(labels, task)
        given = normalised(stack_rows(corpus, rows, len(codes)), corpus, logits)
        best = cls.from_codes(corpus, codes[given.argmax(axis=1)], tagset)
        lengths = best.ends - best.starts
        inside = given.max(axis=1)[ranges(best.starts, best.ends)]
        scores = np.minimum.reduceat(inside, np.cumsum(lengths) - lengths)
        by_tag = given @ np.eye(len(tagset), dtype=np.float32)[codes]
        return replace(best, probabilities=in_bio(by_tag, tagset, corpus), scores=scores)

    @classmethod
    def from_codes(cls, corpus: Corpus, codes: Ints, tagset: TagSet) -> Self:
        """Decodes a tag id for each token. As in conlleval, a stray `I-` tag starts a span."""
        inside = codes.nonzero()[0]
        continues = tagset.joins[codes[inside - 1], codes[inside]] & ~corpus.opens_sentence[inside]
        opens = ~continues
        starts = inside[opens]
        ends = inside[np.concatenate([opens[1:], opens[:1]])] + 1
        task: Task = "tokens" if tagset.scheme == TOKENS else "entities"
        return cls(corpus, starts, ends, tagset.type_ids[codes[starts]], tagset.types, task=task)

    @classmethod
    def concatenate(cls, parts: Sequence["Annotation"]) -> Self:
        """Joins annotations of consecutive texts."""
        corpus = Corpus.concatenate([part.corpus for part in parts])
        parts, shifts = with_shared_types(parts), bounds_of(len(part.corpus) for part in parts)
        shift = np.repeat(shifts[:-1], [len(part) for part in parts])
        joined = cls._all_spans(parts)
        seen = [
            Coverage(part.coverage.starts + start, part.coverage.ends + start)
            for part, start in zip(parts, shifts, strict=False)
        ]
        return replace(
            joined,
            corpus=corpus,
            starts=joined.starts + shift,
            ends=joined.ends + shift,
            probabilities=joined_if_known([part.probabilities for part in parts]),
        ).covering(Coverage.union(seen))

    @classmethod
    def union(cls, parts: Sequence["Annotation"]) -> Self:
        """Returns all the spans of annotations over one corpus, such as the `levels` of one."""
        seen = Coverage.union([part.coverage for part in parts])
        return cls._all_spans(with_shared_types(parts)).in_order().covering(seen)

    @classmethod
    def _all_spans(cls, parts: Sequence["Annotation"]) -> Self:
        return cls(
            parts[0].corpus,
            np.concatenate([part.starts for part in parts]),
            np.concatenate([part.ends for part in parts]),
            np.concatenate([part.type_ids for part in parts]),
            parts[0].types,
            scores=_joined_by_span(parts, [part.scores for part in parts]),
            span_probabilities=_joined_by_span(parts, [part.span_probabilities for part in parts]),
            task=parts[0].task,
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __repr__(self) -> str:
        return f"<Annotation of {len(self):,} spans over {len(self.corpus):,} tokens>"

    def spans(self) -> list[Span]:
        names = gather(self.types, self.type_ids)
        return list(map(Span, self.starts.tolist(), self.ends.tolist(), names))

    @property
    def coverage(self) -> Coverage:
        """The tokens that its author saw."""
        return self.covered or Coverage.whole(len(self.corpus))

    def saw(self, starts: Ints, ends: Ints) -> Bools:
        """Tells, for each range of tokens, whether its author saw all of it."""
        if self.covered is None:
            return np.ones(len(starts), dtype=bool)
        return self.covered.contains(starts, ends)

    def covering(self, seen: Coverage) -> Self:
        """Returns the annotation as made on these tokens alone, without its spans elsewhere."""
        if seen.size == len(self.corpus):
            return self if self.covered is None else replace(self, covered=None)
        return replace(self, covered=seen).select(seen.contains(self.starts, self.ends))

    def only_covered(self) -> Self:
        """Returns the annotation over just the tokens that its author saw."""
        return self.take(self.covered.positions()) if self.covered else self

    @cached_property
    def overlaps(self) -> Overlaps:
        """Whether its spans are `flat`, `nested`, or cross each other (`any`)."""
        if len(self) < 2 or (self.starts[1:] >= self.ends[:-1]).all():
            return "flat"
        outer, inner = overlapping_pairs(self.starts, self.ends)
        return "nested" if (self.ends[inner] <= self.ends[outer]).all() else "any"

    def levels(self, count: int | None = None) -> list[Self]:
        """Splits the spans into flat annotations, from the outermost inwards.

        Args:
            count: Returns exactly this many, with empty ones if there are too few.
        """
        if count is not None:
            empty = replace(self.select(ints([])), probabilities=None)
            return [*self.levels(), *[empty] * count][:count]
        if self.overlaps == "flat":
            return [self]
        rest, levels = replace(self, probabilities=None), []
        while len(rest):
            longest_first = np.argsort(rest.starts - rest.ends, kind="stable")
            is_outer = resolve_overlaps(rest.starts, rest.ends, longest_first)
            levels.append(rest.select(is_outer))
            rest = rest.select(~is_outer)
        return levels

    def flattened(self, holder: str = "", levels: int = 1) -> Self:
        """Returns the outer level or `levels`. If a `holder` is named, any loss is warned of."""
        kept = self.levels()[:levels]
        outer = kept[0]
        if kept[1:]:
            is_kept = Annotation.union(kept).index_of(self.starts, self.ends, self.type_ids) >= 0
            outer = replace(self, probabilities=None).select(is_kept)
        if holder and len(outer) < len(self):
            lost = np.flatnonzero(outer.index_of(self.starts, self.ends, self.type_ids) < 0)
            warn(
                f"left out {counted(len(lost), 'overlapping span')} that {holder} cannot hold, "
                f"the first at {self.corpus.locate(int(self.starts[lost[0]]))}"
            )
        return outer

    def index_of(self, starts: Ints, ends: Ints, type_ids: Ints) -> Ints:
        """Returns the index of each of these spans, or -1. Types are numbered as its own."""
        if starts is self.starts and ends is self.ends and type_ids is self.type_ids:
            return np.arange(len(self))
        if not len(self):
            return np.full(len(starts), -1)
        if self.overlaps == "flat":
            nearest = self.starts[:-1].searchsorted(starts)
        else:
            order, own_keys = self._sorted_keys
            places = np.searchsorted(own_keys, self._keys(starts, ends, type_ids))
            nearest = order[places.clip(max=len(self) - 1)]
        same_edges = (self.starts[nearest] == starts) & (self.ends[nearest] == ends)
        return np.where(same_edges & (self.type_ids[nearest] == type_ids), nearest, -1)

    @cached_property
    def _sorted_keys(self) -> tuple[Ints, Ints]:
        keys = self._keys(self.starts, self.ends, self.type_ids)
        order = np.argsort(keys)
        return order, keys[order]

    def _keys(self, starts: Ints, ends: Ints, type_ids: Ints) -> Ints:
        """Packs each span into one integer."""
        return (starts.astype(np.int64) * (len(self.corpus) + 1) + ends) * len(
            self.types
        ) + type_ids

    def codes(self, scheme: Scheme = BIO) -> Ints:
        """Encodes flat spans as a tag id for each token, in `TagSet(scheme, types)`."""
        if self.overlaps != "flat":
            raise ValueError("tags cannot encode spans that overlap; take a level first")
        tagset = TagSet(scheme, self.types)
        starts, ends, type_ids = self.starts, self.ends, self.type_ids
        lengths = ends - starts
        codes = np.zeros(len(self.corpus), dtype=np.int32)
        codes[ranges(starts, ends)] = np.repeat(tagset.code(scheme.middle, type_ids), lengths)
        codes[ends - 1] = tagset.code(scheme.last, type_ids)
        codes[starts] = np.where(
            lengths == 1, tagset.code(scheme.single, type_ids), tagset.code(scheme.first, type_ids)
        )
        if scheme.touching:
            touching = self.touching()
            codes[starts[touching]] = tagset.code(scheme.touching, type_ids[touching])
        return codes

    def touching(self) -> Ints:
        """Returns the indices of the flat spans that directly follow one of their type."""
        follows = (self.starts[1:] == self.ends[:-1]) & (self.type_ids[1:] == self.type_ids[:-1])
        return np.flatnonzero(follows & ~self.corpus.opens_sentence[self.starts[1:]]) + 1

    def token_tags(self, scheme: Scheme = BIO) -> list[str]:
        return gather(TagSet(scheme, self.types).tags, self.codes(scheme))

    def tags(self, scheme: str = "BIO") -> list[list[str]]:
        """Returns a list of tags for each sentence: under the task `tokens`, the bare labels.

        Of spans that overlap, tags hold only the outer level; `levels()` has them all.
        """
        spelling = TOKENS if self.task == "tokens" else scheme_named(scheme)
        tags = self.flattened("a list of tags").token_tags(spelling)
        return [tags[start:end] for start, end in self.corpus.sentence_ranges()]

    def select(self, kept: Bools | Ints) -> Self:
        """Returns the annotation with only the spans that a mask or a list of indices picks."""
        names = ("starts", "ends", "type_ids", "scores", "span_probabilities")
        by_span: dict[str, Any] = {name: getattr(self, name) for name in names}
        return replace(self, **{n: a[kept] for n, a in by_span.items() if a is not None})

    def in_order(self) -> Self:
        """Returns the spans sorted, with only the highest-scoring of any that are the same."""
        if (self.starts[1:] > self.starts[:-1]).all():
            return self
        scores = np.zeros(len(self)) if self.scores is None else self.scores
        order = np.lexsort((-scores, self.type_ids, self.ends, self.starts))
        spans = np.stack([self.starts, self.ends, self.type_ids])[:, order]
        distinct = np.sort(order[np.diff(spans, prepend=-1).any(axis=0)])
        return self.select(distinct[np.lexsort((-self.ends[distinct], self.starts[distinct]))])

    def take(self, positions: Ints) -> Self:
        """Returns the annotation of the tokens at these sorted positions. Cut spans are dropped."""
        starts, ends = (np.searchsorted(positions, edge) for edge in (self.starts, self.ends))
        seen = self.coverage
        return (
            replace(
                self,
                corpus=self.corpus.take(positions),
                starts=starts,
                ends=ends,
                probabilities=None if self.probabilities is None else self.probabilities[positions],
            )
            .select(ends - starts == self.ends - self.starts)
            .covering(Coverage.of(*np.searchsorted(positions, [seen.starts, seen.ends])))
        )

    def placed_in(self, corpus: Corpus, positions: Ints) -> Self:
        """Inverts `take`: puts the spans back in the whole corpus, with O on all other tokens."""
        probabilities = None
        if self.probabilities is not None:
            probabilities = np.zeros((len(corpus), self.probabilities.shape[1]), dtype=np.float32)
            probabilities[:, 0] = 1
            probabilities[positions] = self.probabilities
        starts, ends = positions[self.starts], positions[self.ends - 1] + 1
        placed = replace(self, corpus=corpus, starts=starts, ends=ends, probabilities=probabilities)
        if self.covered is None:
            return placed
        seen = np.ones(len(corpus), dtype=bool)
        seen[positions] = self.covered.mask(len(positions))
        return placed.covering(Coverage.of_mask(seen))

    def with_types(self, types: tuple[str, ...]) -> Self:
        """Returns the same spans with `type_ids` into `types`, a superset of its own."""
        if types == self.types:
            return self
        new_ids = ints(map(types.index, self.types))
        probabilities = None
        if self.probabilities is not None:
            probabilities = np.zeros((len(self.corpus), 1 + 2 * len(types)), dtype=np.float32)
            probabilities[:, bio_columns(new_ids)] = self.probabilities
        return replace(
            self, type_ids=new_ids[self.type_ids], types=types, probabilities=probabilities
        )

    def renamed(self, label_map: Mapping[str, str]) -> Self:
        """Returns the spans under new type names. Types may merge, and one mapped to O goes."""
        if label_map.keys().isdisjoint(self.types):
            return self
        names = [label_map.get(name, name) for name in self.types]
        types = tuple(sorted(set(names) - {OUTSIDE}))
        new_ids = ints(-1 if name == OUTSIDE else types.index(name) for name in names)
        probabilities = None
        if self.probabilities is not None:
            merging = np.eye(1 + 2 * len(types), dtype=np.float32)[bio_columns(new_ids)]
            probabilities = self.probabilities @ merging
        type_ids = new_ids[self.type_ids]
        merged = replace(self, type_ids=type_ids, types=types, probabilities=probabilities)
        return merged.select(type_ids >= 0).in_order()


def _joined_by_span(parts: Sequence[Annotation], values: Sequence[Floats | None]) -> Floats | None:
    """Joins the parts' values for each span. A part with no spans need not have any."""
    return joined_if_known(
        [v for part, v in zip(parts, values, strict=True) if len(part) or v is not None]
    )


def _checked_scores(scores: Iterable[float], count: int) -> Floats:
    try:
        values = np.fromiter(scores, dtype=float)
    except (TypeError, ValueError):
        raise EnsembleError("`scores` must be a list of numbers") from None
    if len(values) != count:
        raise EnsembleError(f"there are {count} `spans`, but {len(values)} `scores`")
    if not ((values >= 0) & (values <= 1)).all():
        raise EnsembleError(
            "`scores` must lie between 0 and 1", "Pass logits through a sigmoid or softmax first."
        )
    return values


def with_shared_types(annotations: Sequence[Annotation]) -> list[Annotation]:
    types = tuple(sorted({name for annotation in annotations for name in annotation.types}))
    return [annotation.with_types(types) for annotation in annotations]


def overlapping_groups(spans: list[Span]) -> Iterator[list[Span]]:
    """Yields sorted spans in groups that overlap."""
    group: list[Span] = []
    end = 0
    for span in spans:
        if group and span.start >= end:
            yield group
            group = []
        group.append(span)
        end = max(end, span.end)
    if group:
        yield group
