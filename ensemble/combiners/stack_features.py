"""What the stack knows of a proposed span. Saved combiners use these names: never change one."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from ensemble.combiners.beliefs import weakest_link
from ensemble.combiners.candidates import CandidateSpans
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Bools, Floats, Ints, factorise, ranges


class Detail(Enum):
    """The finer a feature, the more data it takes to move its weight."""

    COUNTS = 0
    TAGGER_OR_TYPE = 1
    TAGGER_AND_TYPE = 2


class Feature(NamedTuple):
    name: str
    detail: Detail
    values: Floats | Bools


def gave(tagger: str) -> str:
    return f"{tagger}: gave it"


def gave_type(tagger: str, entity_type: str) -> str:
    return f"{tagger}: gave it as {entity_type}"


def describe(candidates: CandidateSpans) -> list[Feature]:
    predictions, given = candidates.predictions, candidates.votes
    lengths = candidates.ends - candidates.starts
    of_type = {name: candidates.type_ids == number for number, name in enumerate(predictions.types)}
    views = [_view(candidates, member, i) for i, member in enumerate(predictions.members.values())]

    counts = {
        "bias": np.ones(len(candidates)),
        "votes": given.mean(axis=1),
        "one vote": given.sum(axis=1) == 1,
        **{f"share that {key}": np.mean([v[key] for v in views], axis=0) for key in views[0]},
        **(_elsewhere(candidates) if predictions.corpus.has_text else {}),
    }
    coarse = {
        "one token": lengths == 1,
        "log length": np.log(lengths),
        **{f"type {name}": is_type for name, is_type in of_type.items()},
    }
    fine: dict[str, Bools] = {}
    for tagger, its, view in zip(predictions.names, given.T, views, strict=True):
        coarse |= {gave(tagger): its} | {f"{tagger}: {key}": view[key] for key in view}
        fine |= {gave_type(tagger, name): its & is_type for name, is_type in of_type.items()}
    return [
        Feature(name, detail, values)
        for detail, group in zip(Detail, (counts, coarse, fine), strict=True)
        for name, values in group.items()
    ]


def _view(candidates: CandidateSpans, member: Annotation, column: int) -> dict[str, Floats | Bools]:
    """What one tagger made of each span, short of giving it."""
    starts, ends, given = candidates.starts, candidates.ends, candidates.votes[:, column]
    # Its first span that ends after the proposal starts, with a stand-in where there is none.
    rival = np.searchsorted(member.ends, starts, "right")
    rival_starts = np.append(member.starts, len(member.corpus))[rival]
    rival_ends, rival_types = (np.append(a, -1)[rival] for a in (member.ends, member.type_ids))
    overlaps = (rival_starts < ends) & ~given
    same_place = (rival_starts == starts) & (rival_ends == ends)
    belief = given.astype(float)
    if member.probabilities is not None:
        belief = weakest_link(member.probabilities, starts, ends, candidates.type_ids)
    return {
        "typed it otherwise": overlaps & same_place,
        "cut it otherwise": overlaps & (rival_types == candidates.type_ids),
        "overlaps it": overlaps,
        "leans to it": belief - given,
    }


def _elsewhere(candidates: CandidateSpans) -> dict[str, Floats]:
    """How the taggers label the span's words where they recur in its document."""
    predictions = candidates.predictions
    corpus = predictions.corpus
    spellings, spelling_ids = factorise(corpus.tokens)
    word_ids = factorise(map(str.lower, spellings))[1][spelling_ids]
    documents = np.repeat(np.arange(len(corpus.documents)), np.diff(corpus.document_bounds))
    _, words, uses = np.unique(
        documents * len(spellings) + word_ids, return_inverse=True, return_counts=True
    )

    lengths = candidates.ends - candidates.starts
    tokens = ranges(candidates.starts, candidates.ends)
    owners = np.repeat(np.arange(len(candidates)), lengths)
    # A token's votes for a type are those of the proposals of that type that cover it.
    votes = candidates.votes.mean(axis=1)[owners]

    def votes_elsewhere(label: Ints | int) -> Floats:
        in_all, here = (
            _sum_by(key * len(predictions.types) + label, votes) for key in (words[tokens], tokens)
        )
        return in_all - here

    same, any_type = votes_elsewhere(candidates.type_ids[owners]), votes_elsewhere(0)
    count = uses[words[tokens]]
    shares = {"as this type": same, "as another": any_type - same, "as O": count - 1 - any_type}
    return {
        f"elsewhere {name}": np.bincount(owners, share / count, len(candidates)) / lengths
        for name, share in shares.items()
    }


def _sum_by(keys: Ints, values: Floats) -> Floats:
    """For each value, the sum of all that share its key."""
    groups = np.unique(keys, return_inverse=True)[1]
    return np.bincount(groups, values).astype(float)[groups]
