"""seqeval's strict mode, in which an entity whose tags are ill-formed counts for nothing."""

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
    def tagged(self) -> Annotation: ...


def well_formed(reading: TagsAsRead, gold_scheme: Scheme) -> Annotation:
    """Returns the spans whose tags were all legal, and warns of how many others there were.

    Tags are judged in their file's own scheme. But beside a gold in BIO, a file whose entities
    mostly open with I is taken for ill-formed BIO, as seqeval takes it, and not for IOB1.
    """
    annotation, scheme = reading.tagged(), reading.scheme
    kept = np.ones(len(annotation), dtype=bool)
    kept[_repaired(annotation, reading.repairs)] = False
    if gold_scheme == BIO and scheme in (IO, IOB1):
        # These open with B only where they touch another, or where IOB1 found a fault.
        kept, scheme = ~kept, BIO
        for level in annotation.levels():
            touching = level.select(level.touching())
            kept[annotation.index_of(touching.starts, touching.ends, touching.type_ids)] = True
    if dropped := int((~kept).sum()):
        entities = counted(dropped, "entity", "entities")
        warn(f"{reading.name}: `strict` leaves out {entities} with ill-formed {scheme.name} tags")
    return annotation.select(kept)


def _repaired(annotation: Annotation, repairs: Ints) -> Ints:
    """Returns the span of each repaired token. Of nested ones, that is the innermost."""
    repair, span = interval_join(repairs, repairs + 1, annotation.starts, annotation.ends)
    return span[np.diff(repair, append=-1) != 0]
