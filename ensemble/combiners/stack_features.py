"""What the stack knows of a proposed span. Saved combiners use these names: never change one."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ensemble.combiners.proposals import Proposals
from ensemble.combiners.soft import span_probabilities
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Bools, Floats


class Detail(IntEnum):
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


def describe(proposals: Proposals) -> list[Feature]:
    panel, given = proposals.panel, proposals.given
    lengths = proposals.ends - proposals.starts
    of_type = {name: proposals.type_ids == number for number, name in enumerate(panel.types)}
    views = [_view(proposals, member, i) for i, member in enumerate(panel.predictions.values())]

    counts = {
        "bias": np.ones(len(proposals)),
        "votes": given.mean(axis=1),
        "one vote": given.sum(axis=1) == 1,
        **{f"share that {key}": np.mean([v[key] for v in views], axis=0) for key in views[0]},
    }
    coarse = {
        "one token": lengths == 1,
        "log length": np.log(lengths),
        **{f"type {name}": is_type for name, is_type in of_type.items()},
    }
    fine: dict[str, Bools] = {}
    for tagger, its, view in zip(panel.names, given.T, views, strict=True):
        coarse |= {gave(tagger): its} | {f"{tagger}: {key}": view[key] for key in view}
        fine |= {gave_type(tagger, name): its & is_type for name, is_type in of_type.items()}
    return [
        Feature(name, detail, values)
        for detail, group in zip(Detail, (counts, coarse, fine), strict=True)
        for name, values in group.items()
    ]


def _view(proposals: Proposals, member: Annotation, column: int) -> dict[str, Floats | Bools]:
    """What one tagger made of each span, short of giving it."""
    starts, ends, given = proposals.starts, proposals.ends, proposals.given[:, column]
    # Its first span that ends after the proposal starts, with a stand-in where there is none.
    rival = np.searchsorted(member.ends, starts, "right")
    rival_starts = np.append(member.starts, len(member.corpus))[rival]
    rival_ends, rival_types = (np.append(a, -1)[rival] for a in (member.ends, member.type_ids))
    overlaps = (rival_starts < ends) & ~given
    same_place = (rival_starts == starts) & (rival_ends == ends)
    belief = given.astype(float)
    if member.probabilities is not None:
        belief = span_probabilities(member.probabilities, starts, ends, proposals.type_ids)
    return {
        "typed it otherwise": overlaps & same_place,
        "cut it otherwise": overlaps & (rival_types == proposals.type_ids),
        "overlaps it": overlaps,
        "leans to it": belief - given,
    }
