"""Spans over a corpus. Gold labels and predictions are both this; tags are only an encoding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ensemble.core.arrays import Floats, Ints, bounds_of, gather, ints, ranges
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError
from ensemble.core.schemes import BIO, Scheme, TagSet, scheme_named


class Span(NamedTuple):
    start: int
    end: int
    type: str


@dataclass(frozen=True, eq=False, repr=False)
class Annotation:
    """Sorted spans that neither overlap nor cross a sentence break. Ends are exclusive."""

    corpus: Corpus
    starts: Ints
    ends: Ints
    type_ids: Ints
    types: tuple[str, ...]
    probabilities: Floats | None = None
    """A row a token over `TagSet(BIO, types)`, whatever scheme the tagger learned."""
    scores: Floats | None = None
    """A number a span, from the combiner that chose it."""

    @classmethod
    def from_spans(cls, corpus: Corpus, spans: Iterable[tuple[int, int, str]]) -> Self:
        """From `(start, end, type)` triples, which count tokens from the start of the corpus."""
        ordered = sorted(spans)
        types = sorted({name for _, _, name in ordered})
        type_id = {name: number for number, name in enumerate(types)}
        starts = ints(start for start, _, _ in ordered)
        ends = ints(end for _, end, _ in ordered)
        bounds = corpus.sentence_bounds
        sentence_ends = np.append(bounds, 0)[np.searchsorted(bounds, starts, "right")]
        wrong = (starts >= ends) | (ends > sentence_ends) | (starts < np.append(0, ends[:-1]))
        if wrong.any():
            raise EnsembleError(
                f"the span {ordered[wrong.argmax()]} is empty, overlaps another "
                "or leaves its sentence"
            )
        return cls(corpus, starts, ends, ints(type_id[name] for *_, name in ordered), tuple(types))

    @classmethod
    def from_codes(cls, corpus: Corpus, codes: Ints, tagset: TagSet) -> Self:
        """From one tag number a token. A tag that continues nothing opens a span (conlleval)."""
        inside = np.flatnonzero(codes)
        continues = tagset.joins[codes[inside - 1], codes[inside]] & ~corpus.opens_sentence[inside]
        starts = inside[~continues]
        ends = inside[~np.roll(continues, -1)] + 1
        return cls(corpus, starts, ends, tagset.type_ids[codes[starts]], tagset.types)

    @classmethod
    def concatenate(cls, parts: Sequence["Annotation"]) -> Self:
        corpus = Corpus.concatenate([part.corpus for part in parts])
        parts = with_shared_types(parts)
        shifts = bounds_of(len(part.corpus) for part in parts)[:-1]
        shift = np.repeat(shifts, [len(part) for part in parts])
        probabilities = [part.probabilities for part in parts if part.probabilities is not None]
        return cls(
            corpus,
            np.concatenate([part.starts for part in parts]) + shift,
            np.concatenate([part.ends for part in parts]) + shift,
            np.concatenate([part.type_ids for part in parts]),
            parts[0].types,
            np.concatenate(probabilities) if len(probabilities) == len(parts) else None,
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __repr__(self) -> str:
        return f"<Annotation of {len(self):,} spans over {len(self.corpus):,} tokens>"

    def spans(self) -> list[Span]:
        names = gather(self.types, self.type_ids)
        return list(map(Span, self.starts.tolist(), self.ends.tolist(), names))

    def codes(self, scheme: Scheme = BIO) -> Ints:
        """One tag number a token, in `TagSet(scheme, types)`."""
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
        """The spans that directly follow another of their type, in one sentence."""
        follows = (self.starts[1:] == self.ends[:-1]) & (self.type_ids[1:] == self.type_ids[:-1])
        return np.flatnonzero(follows & ~self.corpus.opens_sentence[self.starts[1:]]) + 1

    def token_tags(self, scheme: Scheme = BIO) -> list[str]:
        return gather(TagSet(scheme, self.types).tags, self.codes(scheme))

    def tags(self, scheme: str = "BIO") -> list[list[str]]:
        """A list of tags for each sentence."""
        tags = self.token_tags(scheme_named(scheme))
        return [tags[start:end] for start, end in self.corpus.sentence_ranges()]

    def take(self, positions: Ints) -> Self:
        """The spans that lie whole on these rising positions, over `corpus.take(positions)`."""
        starts, ends = (np.searchsorted(positions, edge) for edge in (self.starts, self.ends))
        whole = ends - starts == self.ends - self.starts
        return type(self)(
            self.corpus.take(positions),
            starts[whole],
            ends[whole],
            self.type_ids[whole],
            self.types,
            None if self.probabilities is None else self.probabilities[positions],
            None if self.scores is None else self.scores[whole],
        )

    def placed_in(self, corpus: Corpus, positions: Ints) -> Self:
        """Undoes `take`: back in the whole corpus, whose other tokens are surely O."""
        probabilities = None
        if self.probabilities is not None:
            probabilities = np.zeros((len(corpus), self.probabilities.shape[1]), dtype=np.float32)
            probabilities[:, 0] = 1
            probabilities[positions] = self.probabilities
        starts, ends = positions[self.starts], positions[self.ends - 1] + 1
        return replace(self, corpus=corpus, starts=starts, ends=ends, probabilities=probabilities)

    def with_types(self, types: tuple[str, ...]) -> Self:
        """The same spans, numbered within `types`, which must include this annotation's."""
        if types == self.types:
            return self
        new_ids = ints(map(types.index, self.types))
        probabilities = None
        if self.probabilities is not None:
            wider = TagSet(BIO, types)
            columns = np.column_stack([wider.code(prefix, new_ids) for prefix in BIO.prefixes])
            probabilities = np.zeros((len(self.corpus), len(wider)), dtype=np.float32)
            probabilities[:, np.append(0, columns)] = self.probabilities
        return replace(
            self, type_ids=new_ids[self.type_ids], types=types, probabilities=probabilities
        )


def with_shared_types(annotations: Sequence[Annotation]) -> list[Annotation]:
    types = tuple(sorted({name for annotation in annotations for name in annotation.types}))
    return [annotation.with_types(types) for annotation in annotations]
