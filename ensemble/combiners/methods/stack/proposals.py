"""Spans that the words themselves suggest to the stack, whether or not a tagger gave them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.common.arrays import Bools, Floats, Ints, factorise, gather
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus

Gazetteer = dict[str, dict[str, float]]
"""For each phrase in lower case, the share of its uses in the gold that have each type."""

_RARELY_AN_ENTITY = 0.15


@dataclass(frozen=True, eq=False)
class Words:
    """A corpus's tokens as numbers, so that work is done once for each distinct word."""

    corpus: Corpus
    spellings: list[str]
    spelling_ids: Ints
    lowered: list[str]
    ids: Ints
    """Each token's place in `lowered`."""

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        spellings, spelling_ids = factorise(corpus.tokens)
        lowered, ids = factorise(map(str.lower, spellings))
        return cls(corpus, spellings, spelling_ids, lowered, ids[spelling_ids])

    @cached_property
    def tokens(self) -> list[str]:
        """The tokens in lower case."""
        return gather(self.lowered, self.ids)

    @cached_property
    def documents(self) -> Ints:
        """The number of each token's document."""
        return np.repeat(
            np.arange(len(self.corpus.documents)), np.diff(self.corpus.document_bounds)
        )

    def phrases(self, starts: Ints, ends: Ints) -> list[str]:
        tokens = self.tokens
        return [" ".join(tokens[a:b]) for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]

    def among(self, words: Collection[str]) -> Bools:
        """Returns which tokens are one of these words, which are in lower case."""
        return np.array([word in words for word in self.lowered], dtype=bool)[self.ids]

    def find(self, phrases: Collection[str]) -> Iterator[tuple[int, int, str]]:
        """Yields the start, end and phrase of every use of these phrases within a sentence."""
        unfinished = {p[:n] for p in phrases for n, letter in enumerate(p) if letter == " "}
        tokens, bounds = self.tokens, self.corpus.sentence_bounds
        starts = np.flatnonzero(self.among(unfinished.union(phrases)))
        limits = bounds[np.searchsorted(bounds, starts, "right")]
        for start, limit in zip(starts.tolist(), limits.tolist(), strict=True):
            phrase, end = tokens[start], start + 1
            while True:
                if phrase in phrases:
                    yield start, end, phrase
                if end == limit or phrase not in unfinished:
                    break
                phrase, end = f"{phrase} {tokens[end]}", end + 1


class Hints(NamedTuple):
    """Distinct spans, each with a strength from 0 to 1."""

    spans: Ints
    """Rows of starts, ends and type numbers."""
    strengths: Floats

    @classmethod
    def of(cls, found: list[tuple[int, int, int, float]]) -> Self:
        table = np.array(found, dtype=float).reshape(-1, 4).T
        return cls(table[:3].astype(np.int64), table[3])

    def likely(self) -> Ints:
        return self.spans[:, self.strengths >= _RARELY_AN_ENTITY]


def look_up(gazetteer: Gazetteer, words: Words, types: tuple[str, ...]) -> Hints:
    """Returns every use of the gazetteer's phrases, under each of their types."""
    type_id = {name: number for number, name in enumerate(types)}
    return Hints.of(
        [
            (start, end, type_id[name], share)
            for start, end, phrase in words.find(gazetteer)
            for name, share in gazetteer[phrase].items()
        ]
    )


def learn_gazetteer(gold: Annotation, words: Words, fold_of: Ints) -> tuple[Gazetteer, Hints]:
    """Returns the gold's gazetteer, and what it finds in each fold when made without that fold.

    A gazetteer is never wrong about the text that it was made from, so the stack must learn what
    it is worth from text that it has not seen. Tokens whose fold is -1 are left out.
    """
    folds = fold_of.tolist()
    gold = gold.select(fold_of[gold.starts] >= 0)
    phrases = words.phrases(gold.starts, gold.ends)
    # Counts are kept for each fold, and under None for all folds.
    labelled: defaultdict[str, Counter[tuple[int, int | None]]] = defaultdict(Counter)
    for phrase, type_id, start in zip(
        phrases, gold.type_ids.tolist(), gold.starts.tolist(), strict=True
    ):
        labelled[phrase].update([(type_id, folds[start]), (type_id, None)])
    found = [use for use in words.find(labelled) if folds[use[0]] >= 0]
    uses = Counter((phrase, fold) for start, _, phrase in found for fold in (folds[start], None))

    @cache
    def shares(phrase: str, without: int) -> list[tuple[int, float]]:
        counts, used = labelled[phrase], uses[phrase, None] - uses[phrase, without]
        rest = ((t, n - counts[t, without]) for (t, fold), n in counts.items() if fold is None)
        return [(t, round(n / (used + 0.5), 3)) for t, n in rest if n]

    gazetteer = {p: {gold.types[t]: share for t, share in shares(p, -1)} for p in sorted(labelled)}
    held_out = [(a, b, *each) for a, b, phrase in found for each in shares(phrase, folds[a])]
    return gazetteer, Hints.of(held_out)


def acronyms(candidates: CandidateSpans, words: Words) -> Hints:
    """Returns every use of a short form, in a document that has "long form (LF)" as a candidate.

    It takes the long form's type, and half its strength from the long form's share of the votes.
    """
    tokens, spans = words.tokens, (candidates.starts, candidates.ends, candidates.type_ids)
    opens, closes = (np.append(words.among(m), [False] * 3) for m in ({"("}, {")", ";", ","}))
    keys = words.documents * len(words.spellings) + words.spelling_ids
    meanings: defaultdict[int, dict[int, float]] = defaultdict(dict)
    for span in np.flatnonzero(opens[candidates.ends] & closes[candidates.ends + 2]):
        start, end, type_id = (int(a[span]) for a in spans)
        if tokens[end + 1][:1] in (word[:1] for word in tokens[start:end]):
            known = meanings[int(keys[end + 1])]
            known[type_id] = max(known.get(type_id, 0), (1 + candidates.votes[span].mean()) / 2)
    uses = np.flatnonzero(np.isin(keys, list(meanings))).tolist()
    return Hints.of([(n, n + 1, *each) for n in uses for each in meanings[int(keys[n])].items()])


def with_hints(candidates: CandidateSpans, hints: Hints) -> CandidateSpans:
    """Returns the candidates and the likely hints, which have no votes unless they had before."""
    spans = np.hstack([[candidates.starts, candidates.ends, candidates.type_ids], hints.likely()])
    places = place_numbers(spans[0], spans[1])
    _, firsts, numbers = np.unique(
        places * len(candidates.predictions.types) + spans[2],
        return_index=True,
        return_inverse=True,
    )
    votes = np.zeros((len(firsts), len(candidates.predictions)), dtype=bool)
    votes[numbers[: len(candidates)]] = candidates.votes
    starts, ends, type_ids = spans[:, firsts]
    return CandidateSpans(candidates.predictions, starts, ends, type_ids, votes)


def place_numbers(starts: Ints, ends: Ints) -> Ints:
    """Numbers the distinct places of spans, in the order of the text."""
    return np.unique(starts * (ends.max(initial=0) + 1) + ends, return_inverse=True)[1]
