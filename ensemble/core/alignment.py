"""Brings annotations onto one corpus, however each file orders and tokenises its documents."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ensemble.common.arrays import Floats, Ints
from ensemble.common.errors import EnsembleError, counted, excerpt, warn
from ensemble.core.annotation import Annotation
from ensemble.core.characters import Characters
from ensemble.core.corpus import Corpus
from ensemble.core.coverage import Coverage
from ensemble.core.joining import ABSENT, Joiner, Placement, ids_disagree, shares_nothing


def align(
    reference: Corpus, annotations: Sequence[Annotation], *, quiet: bool = False
) -> list[Annotation]:
    """Returns the annotations on the reference's tokens.

    Each covers only the documents that it had, and loses those that the reference lacks. Spans
    never change: a token is split at a span's boundary, and sentences that one crosses are joined.
    Tokens that were rewritten are warned of, unless `quiet`.
    """
    corpora = list(dict.fromkeys(annotation.corpus for annotation in annotations))
    corpus, moved = reference, list(annotations)
    if not all(has_same_tokens(reference, other) for other in corpora):
        characters, placements = _placements(reference, corpora)
        if not quiet:
            _warn_of_rewritten(placements)
        edges = [_edges(a, placements[a.corpus]) for a in annotations]
        characters = characters.split_at(np.hstack(edges).ravel().clip(min=0))
        moved = [_moved(a, placements[a.corpus], characters) for a in annotations]
        corpus = characters.corpus
    if not all(np.array_equal(corpus.sentence_bounds, other.sentence_bounds) for other in corpora):
        corpus = without_breaks_inside(corpus, [(a.starts, a.ends) for a in moved])
    return [replace(annotation, corpus=corpus) for annotation in moved]


def has_same_tokens(reference: Corpus, other: Corpus) -> bool:
    """Tells whether the two align by position. Tags with no tokens must, or it is an error."""
    if len(reference) and len(other) and not (reference.has_text and other.has_text):
        if not np.array_equal(reference.sentence_bounds, other.sentence_bounds):
            raise _different_lengths(reference, other)
        return True
    return reference is other or (
        reference.tokens == other.tokens and not ids_disagree(reference, other)
    )


def without_breaks_inside(corpus: Corpus, spans: Sequence[tuple[Ints, Ints]]) -> Corpus:
    """Joins the sentences, and the documents, that any of the `(starts, ends)` runs across."""
    depth = np.zeros(len(corpus) + 2, dtype=np.int32)
    for starts, ends in spans:
        np.add.at(depth, starts + 1, 1)
        np.add.at(depth, ends, -1)
    is_outside_spans = np.cumsum(depth) == 0
    if is_outside_spans[corpus.sentence_bounds].all():
        return corpus
    documents = tuple(document for document in corpus.documents if is_outside_spans[document.start])
    return replace(
        corpus,
        sentence_bounds=corpus.sentence_bounds[is_outside_spans[corpus.sentence_bounds]],
        documents=documents,
        records=tuple(record for record in corpus.records if is_outside_spans[record.start]),
        offsets=corpus.offsets if len(documents) == len(corpus.documents) else None,
    )


def moved_by_position(annotation: Annotation, old: Ints, corpus: Corpus, new: Ints) -> Annotation:
    """Moves labels to other tokens of the same text, given the bounds of both in its characters."""
    return _moved(annotation, Placement(old[:-1], old[1:]), Characters(corpus, "", new))


def _placements(
    reference: Corpus, corpora: Sequence[Corpus]
) -> tuple[Characters, dict[Corpus, Placement]]:
    """Places each corpus. `##` may mark the reference's subwords, or be text: both are tried."""
    own = Characters.of(reference)
    others = {c: None if has_same_tokens(reference, c) else Characters.of(c) for c in corpora}

    def place_in(characters: Characters) -> tuple[Characters, dict[Corpus, Placement]]:
        joiner, placements = Joiner(characters), {}
        for corpus, other in others.items():
            if other is None:
                placements[corpus] = Placement(characters.bounds[:-1], characters.bounds[1:])
                continue
            placements[corpus] = joiner.place(other)
            if (placements[corpus].starts == ABSENT).all():
                raise shares_nothing(characters, other)
        return characters, placements

    try:
        return place_in(own)
    except EnsembleError as error:
        with suppress(EnsembleError):
            if own.other_spelling.text != own.text:
                return place_in(own.other_spelling)
        raise error from None


def _warn_of_rewritten(placements: dict[Corpus, Placement]) -> None:
    findings = []
    for corpus, (_, _, rewritten) in placements.items():
        for first, expected in rewritten[:1]:
            findings.append(
                f"{counted(len(rewritten), 'token')}, from {corpus.locate(first)} "
                f"({excerpt(corpus.tokens[first])} for {excerpt(expected)})"
            )
    if findings:
        warn(f"aligned by position, though the text differs in {'; and '.join(findings)}")


def _different_lengths(reference: Corpus, other: Corpus) -> EnsembleError:
    """Tags with no tokens can be aligned only by position."""
    shared = min(reference.sentence_count, other.sentence_count) + 1
    differs = reference.sentence_bounds[:shared] != other.sentence_bounds[:shared]
    sentence = int(differs.argmax() if differs.any() else shared) - 1

    def describe(corpus: Corpus) -> str:
        if sentence == corpus.sentence_count:
            return f"{corpus.locate(len(corpus) - 1)} is the end"
        start, end = corpus.sentence_bounds[sentence : sentence + 2].tolist()
        return f"{corpus.locate(start)} opens a sentence of {counted(end - start, 'token')}"

    return EnsembleError(
        f"the tags do not line up: {describe(reference)}, but {describe(other)}",
        "Give each token exactly one tag.",
    )


def _edges(annotation: Annotation, placement: Placement) -> Ints:
    """Returns rows of the spans' starts and ends, in the reference's characters."""
    return np.stack([placement.starts[annotation.starts], placement.ends[annotation.ends - 1]])


def _moved(annotation: Annotation, placement: Placement, characters: Characters) -> Annotation:
    bounds, (starts, ends) = characters.bounds, _edges(annotation, placement)
    seen = annotation.coverage.positions()
    seen = seen[placement.starts[seen] != ABSENT]
    covered = Coverage.of(placement.starts[seen], placement.ends[seen])
    moved = replace(
        annotation,
        corpus=characters.corpus,
        starts=np.searchsorted(bounds, starts, "right") - 1,
        ends=np.searchsorted(bounds, ends, "left"),
        probabilities=_moved_probabilities(annotation, placement, bounds),
    ).select(starts < ends)
    # Tokens with no visible character, at the edges of what was seen, were seen too.
    first, last = (
        np.searchsorted(bounds, covered.starts),
        np.searchsorted(bounds, covered.ends, "right"),
    )
    return moved.in_order().covering(Coverage.of(first, last - 1))


def _moved_probabilities(
    annotation: Annotation, placement: Placement, bounds: Ints
) -> Floats | None:
    """Gives each token the row of the one that holds its first character, or else O."""
    if annotation.probabilities is None:
        return None
    order, offsets = np.lexsort((placement.ends, placement.starts)), bounds[:-1]
    source = order[np.searchsorted(placement.starts[order], offsets, "right") - 1]
    probabilities = annotation.probabilities[source]
    later = offsets > placement.starts[source]  # Later pieces turn P(B) into P(I).
    probabilities[later, 2::2] += probabilities[later, 1::2]
    probabilities[later, 1::2] = 0
    unseen = (offsets < placement.starts[source]) | (offsets >= placement.ends[source])
    probabilities[unseen] = np.eye(1, probabilities.shape[1])
    return probabilities
