"""The stack's features of a candidate span.

Saved combiners hold their weights under these names, so never change what a name means.
"""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.confidence import span_confidence
from ensemble.combiners.logistic import logit
from ensemble.combiners.methods.stack.proposals import Proposals, TokenIndex, boundary_ids
from ensemble.common.arrays import Bools, Floats, Ints, factorise, ranges
from ensemble.core.annotation import Annotation
from ensemble.core.overlaps import interval_join

BIAS, PRIOR = "bias", "log-odds with no labels"
_MAX_TRIGRAM_CHARACTERS = 40


class Group(IntEnum):
    """Features that share an L2 penalty, from the densest to the sparsest."""

    COUNTS = 0
    TAGGER_OR_TYPE = 1
    TAGGER_AND_TYPE = 2
    WORDS = 3


class FeatureBlock(NamedTuple):
    """Some columns of a sparse matrix: candidate `rows[i]` has `values[i]` of `columns[i]`."""

    group: Group
    names: list[str]
    rows: Ints
    columns: Ints
    values: Floats


class _Categorical(NamedTuple):
    """A categorical variable: `names[ids[i]]` is the value of candidate, or token, `i`."""

    names: list[str]
    ids: Ints

    def at(self, positions: Ints) -> "_Categorical":
        used, ids = np.unique(self.ids[positions], return_inverse=True)
        return _Categorical([self.names[number] for number in used.tolist()], ids)

    def map(self, function: Callable[[str], str]) -> "_Categorical":
        names, ids = factorise(map(function, self.names))
        return _Categorical(names, ids[self.ids])

    def join(self, link: str, other: "_Categorical") -> "_Categorical":
        """Returns the feature cross, with a value for each pair of values that occurs."""
        size = len(other.names)
        used, ids = np.unique(self.ids.astype(np.int64) * size + other.ids, return_inverse=True)
        names = [f"{self.names[n // size]}{link}{other.names[n % size]}" for n in used.tolist()]
        return _Categorical(names, ids)


def vote_feature(tagger: str) -> str:
    return f"{tagger}: gave it"


def typed_vote_feature(tagger: str, entity_type: str) -> str:
    return f"{tagger}: gave it as {entity_type}"


def prior_feature(log_odds: Floats) -> Iterator[FeatureBlock]:
    return _numeric(Group.COUNTS, {PRIOR: log_odds})


def vote_features(
    candidates: CandidateSpans, index: TokenIndex, unseen: Collection[str] = ()
) -> Iterator[FeatureBlock]:
    """Yields the features of the taggers' predictions: each tagger's, and their means.

    Means are over the taggers present. Where one abstains, its features are imputed by the means.
    The `unseen` taggers, of whom the labels say nothing, have no features of their own.
    """
    predictions, shares = candidates.predictions, candidates.vote_shares
    lengths = candidates.ends - candidates.starts
    types = _Categorical(list(predictions.types), candidates.type_ids)
    columns = list(
        zip(predictions.members.items(), candidates.votes.T, candidates.present.T, strict=True)
    )
    totals: dict[str, Floats] = {}
    for (_, member), given, present in columns:
        features = _tagger_features(candidates, member, given)
        totals |= {key: totals.get(key, 0.0) + values * present for key, values in features.items()}
    means = {key: total / np.maximum(candidates.present_counts, 1) for key, total in totals.items()}

    for (tagger, member), given, present in columns:
        if tagger in unseen:
            continue
        votes = np.where(present, given, shares)
        own = {vote_feature(tagger): votes}
        for key, values in _tagger_features(candidates, member, given).items():
            own[f"{tagger}: {key}"] = np.where(present, values, means[key])
        yield from _numeric(Group.TAGGER_OR_TYPE, own)
        rows = np.flatnonzero(votes)
        typed = _one_hot(
            Group.TAGGER_AND_TYPE, typed_vote_feature(tagger, ""), types.at(rows), rows
        )
        yield typed._replace(values=votes[rows])

    yield _one_hot(Group.TAGGER_OR_TYPE, "type ", types)
    yield from _numeric(
        Group.TAGGER_OR_TYPE, {"one token": lengths == 1, "log length": np.log(lengths)}
    )
    counts = {
        BIAS: np.ones(len(candidates)),
        "votes": shares,
        "one vote": candidates.vote_counts == 1,
        "no vote": candidates.vote_counts == 0,
        **{f"share that {key}": mean for key, mean in means.items()},
        **(_word_votes(candidates, index) if index.corpus.has_text else {}),
    }
    yield from _numeric(Group.COUNTS, counts)


def word_features(
    candidates: CandidateSpans, index: TokenIndex, proposals: Mapping[str, Proposals]
) -> Iterator[FeatureBlock]:
    """Yields the lexical features: each span's words, context and shapes, and its proposals."""
    starts, ends = candidates.starts, candidates.ends
    phrases = _Categorical(*factorise(index.phrases(starts, ends)))
    for source, found in proposals.items():
        yield from _numeric(Group.COUNTS, _proposal_features(candidates, source, found))
    yield from _numeric(Group.COUNTS, _case_features(candidates, index))
    yield from _numeric(Group.COUNTS, _phrase_votes(candidates, index, phrases))

    # Position -1 is an empty padding token, the context at the edges of a sentence.
    tokens = _Categorical([*index.forms, ""], np.append(index.form_ids, len(index.forms)))
    is_edge = np.append(index.corpus.opens_sentence, True)
    places = {
        "first": starts,
        "last": ends - 1,
        "previous": np.where(is_edge[starts], -1, starts - 1),
        "next": np.where(is_edge[ends], -1, ends),
    }
    context = {place: tokens.at(positions) for place, positions in places.items()}
    lowered = {f"{place} word": each.map(str.lower) for place, each in context.items()}
    shape = {place: each.map(_word_shape) for place, each in context.items()}
    lengths = _Categorical(["1", "2", "3+"], np.minimum(ends - starts, 3) - 1)
    outline = shape["first"].join(" ", shape["last"]).join(" in ", lengths)

    untyped = {
        "phrase": phrases,
        **lowered,
        "outline": outline,
        **{f"{place} shape": each for place, each in shape.items()},
        "opening": shape["previous"].join(" ", shape["first"]),
        "closing": shape["last"].join(" ", shape["next"]),
        "characters": phrases.map(lambda phrase: str(min(len(phrase), 6))),
    }
    by_type = {
        "phrase": phrases,
        **lowered,
        "outline": outline,
        "prefix": lowered["first word"].map(lambda word: word[:3]),
        "suffix": lowered["last word"].map(lambda word: word[-3:]),
    }
    types = _Categorical(list(candidates.predictions.types), candidates.type_ids)
    for name, category in untyped.items():
        yield _one_hot(Group.WORDS, f"{name}=", category)
    for name, category in by_type.items():
        yield _one_hot(Group.WORDS, "as ", types.join(f", {name}=", category))
    yield _trigram_features(phrases, types)


def _numeric(group: Group, named: Mapping[str, Floats | Bools]) -> Iterator[FeatureBlock]:
    for name, values in named.items():
        if len(rows := np.flatnonzero(values)):
            yield FeatureBlock(group, [name], rows, np.zeros_like(rows), values[rows].astype(float))


def _one_hot(
    group: Group, prefix: str, category: _Categorical, rows: Ints | None = None
) -> FeatureBlock:
    size = len(category.ids)
    names = [prefix + name for name in category.names]
    return FeatureBlock(
        group, names, np.arange(size) if rows is None else rows, category.ids, np.ones(size)
    )


@lru_cache(maxsize=2**16)
def _word_shape(word: str) -> str:
    """Returns a word's runs of capitals, other letters and digits: "McCoy-2" is "XxXx-d"."""
    kinds = (
        "X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in word
    )
    return "".join(kind for kind, _ in itertools.groupby(kinds))


def _trigram_features(phrases: _Categorical, types: _Categorical) -> FeatureBlock:
    """Returns each span's character trigrams crossed with its type, scaled by 1 / √count."""
    padded = [f" {phrase[:_MAX_TRIGRAM_CHARACTERS]} " for phrase in phrases.names]
    trigrams = _Categorical(*factorise(p[n : n + 3] for p in padded for n in range(len(p) - 2)))
    bounds = np.cumsum([0, *(len(p) - 2 for p in padded)])
    firsts, lasts = bounds[phrases.ids], bounds[phrases.ids + 1]
    rows = np.repeat(np.arange(len(firsts)), lasts - firsts)
    typed = types.at(rows).join(", trigram=", trigrams.at(ranges(firsts, lasts)))
    block = _one_hot(Group.WORDS, "as ", typed, rows)
    return block._replace(values=1.5 / np.sqrt(lasts - firsts)[rows])


def _case_features(candidates: CandidateSpans, index: TokenIndex) -> dict[str, Floats | Bools]:
    """Returns how much of each span is capitalised, and is in lower case elsewhere."""
    capital, lower = (
        np.array([test(word[:1]) for word in index.forms], dtype=bool)[index.form_ids]
        for test in (str.isupper, str.islower)
    )
    keys = index.document_words

    def share(tokens: Bools) -> Floats:
        before, starts, ends = np.append(0, np.cumsum(tokens)), candidates.starts, candidates.ends
        return np.asarray((before[ends] - before[starts]) / (ends - starts))

    return {
        "share capitalised": share(capital),
        "all capitalised": share(capital) == 1,
        "share in lower case elsewhere": share(capital & np.isin(keys, keys[lower])),
    }


def _phrase_votes(
    candidates: CandidateSpans, index: TokenIndex, phrases: _Categorical
) -> dict[str, Floats]:
    """Returns the vote share of the same phrase and type across the document, less the span's."""
    keys = index.documents[candidates.starts] * len(phrases.names) + phrases.ids
    _, groups, sizes = np.unique(
        keys * len(candidates.predictions.types) + candidates.type_ids,
        return_inverse=True,
        return_counts=True,
    )
    votes = candidates.vote_shares
    most = np.zeros(len(sizes))
    np.maximum.at(most, groups, votes)

    def ever(table: Bools) -> Ints:
        """Counts the taggers for whom this holds of any span of each group."""
        found = np.zeros((len(sizes), table.shape[1]), dtype=bool)
        rows, taggers = np.nonzero(table)
        found[groups[rows], taggers] = True
        return np.asarray(found.sum(axis=1))

    pooled = ever(candidates.votes) / np.maximum(ever(candidates.present), 1)
    across = {"mean": np.bincount(groups, votes) / sizes, "most": most, "pooled": pooled}
    return {f"{name} votes of its repeats": each[groups] - votes for name, each in across.items()}


def _tagger_features(
    candidates: CandidateSpans, member: Annotation, given: Bools
) -> dict[str, Floats | Bools]:
    """Returns how one tagger's own spans overlap each candidate, and its confidence."""
    starts, ends, type_ids = candidates.spans
    rival = _nearest_spans(candidates, member)
    rival_starts = np.append(member.starts, len(member.corpus))[rival]
    rival_ends, rival_types = (np.append(a, -1)[rival] for a in (member.ends, member.type_ids))
    overlaps = (rival_starts < ends) & ~given
    features: dict[str, Floats | Bools] = {
        "typed it otherwise": overlaps & (rival_starts == starts) & (rival_ends == ends),
        "cut it otherwise": overlaps & (rival_types == type_ids),
        "overlaps it": overlaps,
    }
    if member.probabilities is not None:
        confidence = span_confidence(member, starts, ends, type_ids)
        features |= {"leans to it": confidence - given, "is sure of it": logit(confidence) / 4}
    elif member.scores is not None:
        scores = np.append(member.scores, 1)[rival]
        features |= {
            "doubts it": given * (1 - scores),
            "scores it highly": given * logit(scores) / 4,
            "doubts its rival": overlaps * (1 - scores),
        }
    return features


def _nearest_spans(candidates: CandidateSpans, member: Annotation) -> Ints:
    """Returns the tagger's span that stands for each candidate, or `len(member)` if none can.

    Of flat spans that is the first to end after the candidate starts. Of those that overlap it is
    the candidate itself, or else the one with the nearest edges.
    """
    starts, ends, type_ids = candidates.spans
    if member.overlaps == "flat":
        return np.searchsorted(member.ends, starts, "right")
    rows, own = interval_join(starts, ends, member.starts, member.ends)
    distance = np.abs(member.starts[own] - starts[rows]) + np.abs(member.ends[own] - ends[rows])
    order = np.lexsort((member.type_ids[own] != type_ids[rows], distance, rows))
    overlapped, firsts = np.unique(rows[order], return_index=True)
    nearest = np.full(len(candidates), len(member))
    nearest[overlapped] = own[order[firsts]]
    return nearest


def _proposal_features(
    candidates: CandidateSpans, source: str, proposals: Proposals
) -> dict[str, Floats | Bools]:
    starts, ends, type_ids = np.hstack([candidates.spans, proposals.spans])
    strengths = np.append(np.zeros(len(candidates)), proposals.strengths)
    places = boundary_ids(starts, ends)
    same, any_type = (
        _sum_by(keys, strengths)[: len(candidates)]
        for keys in (places * len(candidates.predictions.types) + type_ids, places)
    )
    return {
        f"{source} has it": any_type > 0,
        f"{source} has it as this type": same,
        f"{source} has it as another": any_type - same,
    }


def _word_votes(candidates: CandidateSpans, index: TokenIndex) -> dict[str, Floats]:
    """Returns how the taggers label each span's words where they recur in its document."""
    _, word_ids, counts = np.unique(index.document_words, return_inverse=True, return_counts=True)
    lengths = candidates.ends - candidates.starts
    tokens = ranges(candidates.starts, candidates.ends)
    span_of_token = np.repeat(np.arange(len(candidates)), lengths)
    # A token's votes for a type are those of the candidates of that type that cover it.
    votes = candidates.vote_shares[span_of_token]

    def votes_elsewhere(label: Ints | int) -> Floats:
        types = len(candidates.predictions.types)
        in_all, here = (_sum_by(key * types + label, votes) for key in (word_ids[tokens], tokens))
        return in_all - here

    same, any_type = votes_elsewhere(candidates.type_ids[span_of_token]), votes_elsewhere(0)
    count = counts[word_ids[tokens]]
    shares = {"as this type": same, "as another": any_type - same, "as O": count - 1 - any_type}
    return {
        f"elsewhere {name}": np.bincount(span_of_token, share / count, len(candidates)) / lengths
        for name, share in shares.items()
    }


def _sum_by(keys: Ints, values: Floats) -> Floats:
    """Returns, for each value, the sum of all that share its key."""
    groups = np.unique(keys, return_inverse=True)[1]
    return np.bincount(groups, values).astype(float)[groups]
