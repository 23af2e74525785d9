"""The combiner of live members until it is fitted: equal weights, and types joined by name."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from ensemble.combiners.base import Combiner, check_method, make_combiner
from ensemble.combiners.defaults import preferring
from ensemble.combiners.label_maps import LabelMapSpec, apply_label_map
from ensemble.combiners.methods.unsupervised import Unsupervised
from ensemble.common import progress
from ensemble.common.arrays import Ints, ranges
from ensemble.common.errors import collecting_warnings
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.corpus import Corpus
from ensemble.core.predictions import Predictions
from ensemble.core.tagger import Tagger
from ensemble.extraction.cascade import MatchesCharacters
from ensemble.runs.choosing import CombinerRequest
from ensemble.runs.default_combiner import label_map_by_names, with_prior_weights

TypesGiven = tuple[tuple[str, ...], ...]
"""The types that each member gave in a document."""


@dataclass(frozen=True)
class ByDocument(Combiner):
    """Combines each document by the types that its members gave in it, as `project` would.

    A function need not say which types it can give. Going by other documents instead would make a
    result depend on what else was in the batch.
    """

    method = "by document"
    make: Callable[[TypesGiven], Combiner] = field(repr=False)

    def __str__(self) -> str:
        return str(self._usual)

    @property
    def quorum(self) -> int | None:
        return self._usual.quorum

    def combine(self, predictions: Predictions, min_probability: float | None = None) -> Annotation:
        return self._combine(predictions.select(self.taggers))

    def inputs(self, predictions: Predictions) -> Predictions:
        own, parts = predictions.select(self.taggers), defaultdict(list)
        for combiner, positions in self._groups(own):
            for name, renamed in combiner.inputs(own.take(positions)).members.items():
                parts[name].append(renamed.placed_in(own.corpus, positions))
        joined = [Annotation.union(parts[n]).covering(m.coverage) for n, m in own.members.items()]
        return own.with_members(with_shared_types(joined))

    def _combine(self, predictions: Predictions) -> Annotation:
        parts = [
            combiner.combine(predictions.take(positions)).placed_in(predictions.corpus, positions)
            for combiner, positions in self._groups(predictions)
        ]
        return Annotation.union(parts).covering(predictions.coverage)

    @property
    def _usual(self) -> Combiner:
        return self.make(((),) * len(self.taggers))

    def _groups(self, predictions: Predictions) -> Iterator[tuple[Combiner, Ints]]:
        """Yields each combiner that some documents need, with their tokens."""
        bounds = predictions.corpus.document_bounds
        given = np.zeros((len(bounds) - 1, len(predictions), len(predictions.types)), dtype=bool)
        for number, own in enumerate(predictions.members.values()):
            given[np.searchsorted(bounds, own.starts, "right") - 1, number, own.type_ids] = True
        groups = defaultdict(list)
        for document, table in enumerate(given):
            groups[table.tobytes()].append(document)
        for documents in groups.values():
            types = (
                tuple(predictions.types[n] for n in np.flatnonzero(row))
                for row in given[documents[0]]
            )
            yield self.make(tuple(types)), ranges(bounds[documents], bounds[1:][documents])
        if not groups:
            yield self._usual, np.arange(0)


def unfitted_combiner(
    taggers: Mapping[str, Tagger], request: CombinerRequest, label_map: LabelMapSpec
) -> Combiner:
    """Returns the combiner for taggers that have not yet read any text."""
    names = preferring(tuple(taggers), request.prefer)
    method = request.named_method or (Unsupervised.method if len(names) > 1 else "vote")
    check_method(method, request.k)
    nothing = Corpus.from_sentences([])
    empty = {name: taggers[name].predict(nothing) for name in names}
    declared = {name: own.types for name, own in empty.items()}
    lists = [name for name in names if isinstance(taggers[name], MatchesCharacters)]

    def make(given: Mapping[str, Sequence[str]]) -> Combiner:
        tag_sets = {name: empty[name].with_types(tuple(given[name])) for name in names}
        renaming = label_map_by_names(tag_sets, label_map, request.types)
        if method == Unsupervised.method:
            renamed = {
                n: apply_label_map({n: own}, renaming).members[n] for n, own in tag_sets.items()
            }
            silent = [name for name in names if name in lists or not renamed[name].types]
            combiner: Combiner = with_prior_weights(renamed, silent, {}, request.prefer)
        else:
            combiner = make_combiner(method, names, request.k)
        return replace(combiner, label_map=renaming, overlaps=request.overlaps)

    if all(declared.values()):
        return make(declared)

    @lru_cache(maxsize=1024)
    def make_for(given: TypesGiven) -> Combiner:
        # That nobody gives a type in one document is nothing to tell of.
        with collecting_warnings(), progress.muted():
            return make({n: declared[n] or own for n, own in zip(names, given, strict=True)})

    usual = make_for(((),) * len(names))
    needs_no_types = method != Unsupervised.method and (request.types or len(names) == 1)
    return usual if needs_no_types else ByDocument(names, make_for)
