"""The one corpus that several files label, whichever order the files are given in."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from ensemble.core.alignment import has_same_tokens
from ensemble.core.characters import Characters
from ensemble.core.corpus import Corpus, Document
from ensemble.core.joining import ABSENT, Joiner, shares_nothing


def common_corpus(corpora: Sequence[Corpus]) -> Corpus:
    """Returns every document that any of them has, as the most faithful of them has it.

    That is one with the raw text and the ids, if there is one, and else with the tokens that most
    share. Tokens that a file gave replace those that we guessed.
    """
    corpora = [corpus for corpus in dict.fromkeys(corpora) if corpus.has_text] or [corpora[0]]
    spelt: dict[Corpus, Characters] = {}
    complete = corpora
    if not all(has_same_tokens(corpora[0], corpus) for corpus in corpora):
        spelt = {corpus: Characters.of(corpus) for corpus in corpora}
        longest = max(spelt.values(), key=lambda own: len(own.text))
        complete = [c for c in corpora if is_as_long(spelt[c], longest)]
    best = _most_faithful(complete)
    tokenised = [c for c in complete if not c.has_guessed_tokens]
    if best.has_guessed_tokens and tokenised:
        best = _retokenised(best, _most_faithful(tokenised))
    if spelt:
        # The larger come first, and equals by name, so that the files' order has no effect.
        order = sorted(corpora, key=lambda c: (-len(spelt[c].text), c.documents[0].id))
        best = extended(Characters.of(best), [spelt[corpus] for corpus in order])
    return _with_shared_fields(_with_empty_records(best, corpora), corpora)


def is_as_long(one: Characters, other: Characters) -> bool:
    return len(one.text) >= len(other.text) or len(one.corpus) == len(other.corpus)


def extended(reference: Characters, others: Sequence[Characters]) -> Corpus:
    """Returns the reference, followed by the documents that only the others have."""
    joiner, strangers = Joiner(reference), []
    for other in others:
        if reference.other_spelling.text in (other.text, other.other_spelling.text):
            continue
        placement = joiner.place(other)
        # Annotators may share no document, but then their ids tell the documents apart.
        has_new_ids = other.corpus.units[0].has_id and not joiner.knows_any_id(other.corpus)
        if (placement.starts == ABSENT).all() and not (has_new_ids and reference.corpus.ids):
            strangers.append(other)
        joiner.add_absent(other, placement)
    for stranger in strangers:
        rest = (Joiner(other) for other in others if other is not stranger)
        if all((each.place(stranger).starts == ABSENT).all() for each in rest):
            raise shares_nothing(reference, stranger)
    parts = [reference.corpus, *joiner.added]
    if any(part.offsets is not None for part in parts):
        parts = [part.with_raw_text() for part in parts]
    return Corpus.concatenate(parts) if joiner.added else reference.corpus


def _most_faithful(corpora: Sequence[Corpus]) -> Corpus:
    def rank(corpus: Corpus) -> tuple[Any, ...]:
        ids = [(len(id), id) for id in corpus.ids]
        return (
            sum(len(document.text) for document in corpus.documents),
            len(ids),
            sum(corpus.tokens == other.tokens for other in corpora) if is_disputed else 0,
            ids == sorted(ids),
            -len(corpus),  # Words, and not their pieces.
            len(corpus.units),
            corpus.sentence_count,
            corpus.tokens,
            corpus.documents[0].id if len(corpus) else "",
        )

    is_disputed = any(corpus.tokens != corpora[0].tokens for corpus in corpora[1:])
    return max(corpora, key=rank)


def _retokenised(raw: Corpus, tokenised: Corpus) -> Corpus:
    """Returns the raw text with the other's tokens and sentences, if it is the same text."""
    own, theirs = Characters.of(raw, subwords=False), Characters.of(tokenised, subwords=False)
    if own.text != theirs.text:
        return raw
    own = own.split_at(theirs.bounds)
    pieces, offsets = own.corpus, own.corpus.offsets
    assert offsets is not None
    opens_document = np.isin(np.arange(len(pieces)), pieces.document_bounds)
    firsts = np.flatnonzero(np.isin(own.bounds[:-1], theirs.bounds) | opens_document)
    tokens = [
        pieces.tokens[first]
        if end == first + 1
        else pieces.document_at(first).text[offsets[first] : offsets[end - 1]]
        + pieces.tokens[end - 1]
        for first, end in pairwise([*firsts.tolist(), len(pieces)])
    ]
    corpus = pieces.with_tokens(tokens, firsts)
    sentences = np.searchsorted(own.bounds[firsts], theirs.bounds[tokenised.sentence_bounds[:-1]])
    bounds = np.union1d(sentences, corpus.document_bounds)
    return replace(corpus, sentence_bounds=bounds, has_guessed_tokens=False)


def _with_empty_records(corpus: Corpus, corpora: Sequence[Corpus]) -> Corpus:
    """Appends the records with no tokens that only the others list."""
    known, added = set(corpus.ids), {}
    for other in corpora if corpus.records else ():
        ends = [*(record.start for record in other.records[1:]), len(other)]
        for record, end in zip(other.records, ends, strict=False):
            if record.start == end and record.has_id and record.id not in known:
                added[record.id] = replace(record, start=len(corpus))
    if not (added and known):
        return corpus
    return replace(corpus, records=(*corpus.records, *map(added.__getitem__, sorted(added))))


def _with_shared_fields(corpus: Corpus, corpora: Sequence[Corpus]) -> Corpus:
    """Gives each record the other fields that any file has for it, except those that differ."""
    versions = defaultdict(list)
    for other in corpora:
        if any(record.fields for record in other.records):
            for record, keys in zip(other.records, _keys(other.records), strict=True):
                versions[keys[0]].append(record.fields)
    if not versions or len(corpora) == 1:
        return corpus
    records = []
    for record, keys in zip(corpus.records, _keys(corpus.records), strict=True):
        items = [
            item for key in keys for fields in versions.get(key, ()) for item in fields.items()
        ]
        merged = dict(record.fields) | dict(sorted(items, key=lambda item: str(item[0])))
        differing = {name for name, value in items if value != merged[name]}
        records.append(
            replace(record, fields={n: v for n, v in merged.items() if n not in differing})
        )
    return replace(corpus, records=tuple(records))


def _keys(records: Sequence[Document]) -> Iterator[list[tuple[str, str | int]]]:
    """Yields what each record may be known by: its text, with its id or its place among equals."""
    seen: Counter[str] = Counter()
    for record in records:
        seen[record.text] += 1
        by_place = (record.text, seen[record.text])
        yield [(record.text, record.id), by_place] if record.has_id else [by_place]
