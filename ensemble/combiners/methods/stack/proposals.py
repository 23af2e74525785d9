"""Extra candidates for the stack, proposed by a gazetteer or by acronym definitions."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.methods.stack.hashing import hashed
from ensemble.common.arrays import Bools, Floats, Ints, factorise, gather
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus

Gazetteer = dict[str, dict[str, float]]
"""For each lower-case phrase, the share of its occurrences that the gold gives each type."""

_MIN_STRENGTH = 0.15


@dataclass(frozen=True, eq=False)
class TokenIndex:
    """A corpus's vocabulary and token ids, so that work is done once for each distinct word."""

    corpus: Corpus
    forms: list[str]
    form_ids: Ints
    lower_forms: list[str]
    lower_ids: Ints
    """Each token's index in `lower_forms`, as `form_ids` is in `forms`."""

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        forms, form_ids = factorise(corpus.tokens)
        lower_forms, lower_ids = factorise(map(str.lower, forms))
        return cls(corpus, forms, form_ids, lower_forms, lower_ids[form_ids])

    @cached_property
    def tokens(self) -> list[str]:
        """The tokens in lower case."""
        return gather(self.lower_forms, self.lower_ids)

    @cached_property
    def documents(self) -> Ints:
        """The number of each token's document."""
        return np.repeat(
            np.arange(len(self.corpus.documents)), np.diff(self.corpus.document_bounds)
        )

    @cached_property
    def document_words(self) -> Ints:
        """An id for each token, shared by the same lower-case word in the same document."""
        return self.documents * len(self.lower_forms) + self.lower_ids

    def phrases(self, starts: Ints, ends: Ints) -> list[str]:
        tokens = self.tokens
        return [" ".join(tokens[a:b]) for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]

    def is_in(self, words: Collection[str]) -> Bools:
        """Returns which tokens are one of these words, which are in lower case."""
        return np.array([word in words for word in self.lower_forms], dtype=bool)[self.lower_ids]

    @cached_property
    def first_words(self) -> list[str]:
        """The first word of each of `lower_forms`, since a token may hold spaces."""
        return [form.partition(" ")[0] for form in self.lower_forms]

    def ngrams(self, longest: Iterable[int]) -> Iterator[tuple[int, int, str]]:
        """Yields (start, end, phrase) within sentences, up to a length for each first token.

        `longest` has that length for each of `lower_forms`.
        """
        tokens, bounds = self.tokens, self.corpus.sentence_bounds
        lengths = np.fromiter(longest, int)[self.lower_ids]
        starts = np.flatnonzero(lengths)
        limits = bounds[np.searchsorted(bounds, starts, "right")]
        limits = np.minimum(limits, starts + lengths[starts])
        for start, limit in zip(starts.tolist(), limits.tolist(), strict=True):
            phrase = tokens[start]
            yield start, start + 1, phrase
            for last in range(start + 1, limit):
                phrase = f"{phrase} {tokens[last]}"
                yield start, last + 1, phrase


class Proposals(NamedTuple):
    """Distinct spans, each with a strength from 0 to 1."""

    spans: Ints
    """Rows of starts, ends and type numbers."""
    strengths: Floats

    @classmethod
    def of(cls, found: list[tuple[int, int, int, float]]) -> Self:
        table = np.array(found, dtype=float).reshape(-1, 4).T
        return cls(table[:3].astype(np.int64), table[3])

    def likely(self) -> Ints:
        return self.spans[:, self.strengths >= _MIN_STRENGTH]


def phrase_lengths(phrases: Iterable[str]) -> dict[str, int]:
    """Returns, for each word that opens a phrase, the most words in such a phrase."""
    longest: dict[str, int] = {}
    for phrase in phrases:
        words = phrase.split(" ")
        longest[words[0]] = max(longest.get(words[0], 0), len(words))
    return longest


def match_gazetteer(
    gazetteer: Gazetteer,
    lengths: Mapping[str, int],
    salt: int,
    index: TokenIndex,
    types: tuple[str, ...],
) -> Proposals:
    """Returns every occurrence of the gazetteer's phrases, under each of their types.

    The keys of the gazetteer and of its `phrase_lengths` are hashed with `salt`.
    """
    type_id = {name: number for number, name in enumerate(types)}

    @cache
    def shares(phrase: str) -> Mapping[str, float]:
        return gazetteer.get(hashed([phrase], salt)[0], {})

    longest = (lengths.get(word, 0) for word in hashed(index.first_words, salt))
    return Proposals.of(
        [
            (start, end, type_id[name], share)
            for start, end, phrase in index.ngrams(longest)
            for name, share in shares(phrase).items()
        ]
    )


def learn_gazetteer(
    gold: Annotation, index: TokenIndex, fold_of: Ints
) -> tuple[Gazetteer, Proposals]:
    """Returns the gold's gazetteer, and its out-of-fold matches in the same text.

    Matches in the text that a gazetteer was built from would leak the labels to the stack, so each
    fold is matched against the other folds' phrases. Tokens whose fold is -1 are left out.
    """
    folds = fold_of.tolist()
    gold = gold.select(fold_of[gold.starts] >= 0)
    phrases = index.phrases(gold.starts, gold.ends)
    # Counts are kept for each fold, and under None for all folds.
    labelled: defaultdict[str, Counter[tuple[int, int | None]]] = defaultdict(Counter)
    for phrase, type_id, start in zip(
        phrases, gold.type_ids.tolist(), gold.starts.tolist(), strict=True
    ):
        labelled[phrase].update([(type_id, folds[start]), (type_id, None)])
    lengths = phrase_lengths(labelled)
    ngrams = index.ngrams(lengths.get(word, 0) for word in index.first_words)
    found = [(a, b, phrase) for a, b, phrase in ngrams if phrase in labelled and folds[a] >= 0]
    uses = Counter((phrase, fold) for start, _, phrase in found for fold in (folds[start], None))

    @cache
    def shares(phrase: str, without: int) -> list[tuple[int, float]]:
        counts, used = labelled[phrase], uses[phrase, None] - uses[phrase, without]
        rest = ((t, n - counts[t, without]) for (t, fold), n in counts.items() if fold is None)
        return [(t, round(n / (used + 0.5), 3)) for t, n in rest if n]

    gazetteer = {p: {gold.types[t]: share for t, share in shares(p, -1)} for p in sorted(labelled)}
    held_out = [(a, b, *each) for a, b, phrase in found for each in shares(phrase, folds[a])]
    return gazetteer, Proposals.of(held_out)


def find_acronyms(candidates: CandidateSpans, index: TokenIndex) -> Proposals:
    """Proposes every "LF" in a document where a candidate "long form" is followed by "(LF)".

    It takes the long form's type. Its strength is (1 + the long form's share of the votes) / 2.
    """
    tokens = index.tokens
    opens, closes = (np.append(index.is_in(m), [False] * 3) for m in ({"("}, {")", ";", ","}))
    keys = index.documents * len(index.forms) + index.form_ids
    definitions: defaultdict[int, dict[int, float]] = defaultdict(dict)
    for span in np.flatnonzero(opens[candidates.ends] & closes[candidates.ends + 2]):
        start, end, type_id = (int(a[span]) for a in candidates.spans)
        if tokens[end + 1][:1] in (word[:1] for word in tokens[start:end]):
            strengths = definitions[int(keys[end + 1])]
            strength = (1 + candidates.vote_shares[span]) / 2
            strengths[type_id] = max(strengths.get(type_id, 0), strength)
    uses = np.flatnonzero(np.isin(keys, list(definitions))).tolist()
    return Proposals.of(
        [(n, n + 1, *each) for n in uses for each in definitions[int(keys[n])].items()]
    )


def with_proposals(candidates: CandidateSpans, proposals: Proposals) -> CandidateSpans:
    """Adds the likely proposals to the candidates. One that no tagger predicted has no votes."""
    predictions, likely = candidates.predictions, proposals.likely()
    seen = likely[:, predictions.coverage.contains(likely[0], likely[1])]
    return CandidateSpans.of(predictions, np.hstack([candidates.spans, seen]))


def boundary_ids(starts: Ints, ends: Ints) -> Ints:
    """Gives each distinct (start, end) pair an id, in the order of the text."""
    return np.unique(starts * (ends.max(initial=0) + 1) + ends, return_inverse=True)[1]
