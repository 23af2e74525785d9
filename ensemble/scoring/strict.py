"""seqeval's strict mode, in which an entity whose tags are ill-formed counts for nothing."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ensemble.common.arrays import Ints
from ensemble.common.errors import counted, warn
from ensemble.core.annotation import Annotation
from ensemble.core.overlaps import interval_join
from ensemble.core.schemes import BIO, IO, IOB1, Scheme


class TagsAsRead(Protocol):
    """What a reader knows of a file's tags."""

    @property
    def name(self) -> str: ...
    @property
    def scheme(self) -> Scheme: ...
    @property
    def repairs(self) -> Ints: ...
    @property
    def levels(self) -> Sequence["TagsAsRead"]: ...
    def tagged(self) -> Annotation: ...


def well_formed(reading: TagsAsRead, gold_scheme: Scheme) -> Annotation:
    """Returns the spans whose tags were all legal, and warns of how many others there were.

    Tags are judged in their column's own scheme. But beside a gold in BIO, a file whose entities
    mostly open with I is taken for ill-formed BIO, as seqeval takes it, and not for IOB1.
    """
    annotation = reading.tagged()
    kept = np.zeros(len(annotation), dtype=bool)
    for level in reading.levels or [reading]:
        legal = _legal_spans(level, gold_scheme).with_types(annotation.types)
        kept |= legal.index_of(annotation.starts, annotation.ends, annotation.type_ids) >= 0
    if dropped := int((~kept).sum()):
        entities = counted(dropped, "entity", "entities")
        scheme = _judged_in(reading.scheme, gold_scheme)
        warn(f"{reading.name}: `strict` leaves out {entities} with ill-formed {scheme.name} tags")
    return annotation.select(kept)


def _judged_in(own: Scheme, gold_scheme: Scheme) -> Scheme:
    return BIO if gold_scheme == BIO and own in (IO, IOB1) else own


def _legal_spans(level: TagsAsRead, gold_scheme: Scheme) -> Annotation:
    """Returns the well-formed spans of one column of tags."""
    annotation, repairs = level.tagged(), level.repairs
    is_repaired = np.zeros(len(annotation), dtype=bool)
    is_repaired[interval_join(repairs, repairs + 1, annotation.starts, annotation.ends)[1]] = True
    if _judged_in(level.scheme, gold_scheme) == level.scheme:
        return annotation.select(~is_repaired)
    # IO and IOB1 open with B only where a span touches another, or where IOB1 found a fault.
    opens_with_b = is_repaired
    opens_with_b[annotation.touching()] = True
    return annotation.select(opens_with_b)
