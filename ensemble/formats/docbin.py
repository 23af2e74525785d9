"""spaCy's documents: `Doc` objects, and the DocBin files that hold them."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ensemble.common.errors import EnsembleError, require_extra
from ensemble.core.annotation import Annotation
from ensemble.formats.base import File, Format, Reading, ReadOptions, Tagging
from ensemble.formats.shapes import read_records
from ensemble.formats.shared.offsets import CheckedOffsets
from ensemble.formats.shared.records import LabelledRecords
from ensemble.formats.shared.standoff import as_marked
from ensemble.storage.output import open_output
from ensemble.storage.records import Record

_ZLIB_MAGIC = b"\x78\x9c"
SPAN_GROUP = "sc"
"""Where spaCy's own span categoriser looks for spans that may overlap."""
UNNAMED_TYPE = "ENTITY"
"""spaCy takes an empty label for no entity at all."""


class SpacyDocBin(Format):
    name = "docbin"
    suffixes = (".spacy",)
    is_binary = True
    holds_tags = False
    holds_overlaps = True

    def detect(self, file: File) -> bool:
        return file.magic.startswith(_ZLIB_MAGIC)

    def read(self, file: File) -> Reading:
        path, options = file.path, file.options
        require_extra("spacy", f"reading the DocBin {path}", "spacy")
        return replace(read_docs(_docs_in(path), str(path), options), format="docbin")

    def write(self, annotation: Annotation, path: Path, tagging: Tagging) -> None:
        require_extra("spacy", f"writing the DocBin {path}", "spacy")
        from spacy.tokens import DocBin

        with open_output(path) as file:
            file.write(DocBin(docs=_docs(annotation)).to_bytes())


def _docs_in(path: Path) -> Iterator[Any]:
    """Yields one Doc at a time, as each takes far more memory than what is read from it."""
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    try:
        yield from DocBin().from_disk(path).get_docs(Vocab())
    except (ValueError, LookupError, TypeError, OSError, zlib.error):
        raise EnsembleError(
            f"{path}: this is not a whole spaCy DocBin", "Save it again with DocBin.to_disk."
        ) from None


def _docs(annotation: Annotation) -> Iterator[Any]:
    """Yields a Doc for each document, with its sentences, and its entities or tokens' tags."""
    from spacy.tokens import Doc
    from spacy.util import get_words_and_spaces
    from spacy.vocab import Vocab

    vocab = Vocab()
    for marked in as_marked(annotation):
        # In text that was made of tokens, a line break would be a token that the file never had.
        text = (
            marked.text if annotation.corpus.offsets is not None else marked.text.replace("\n", " ")
        )
        words = [text[start:end] for start, end in marked.tokens or ()]
        doc = Doc(vocab, *get_words_and_spaces(words, text))
        sentence_starts = {start for start, _ in (marked.sentences or [])[1:]}
        for token in doc[1:]:
            token.is_sent_start = token.idx in sentence_starts
        spans = [doc.char_span(s.start, s.end, s.type or UNNAMED_TYPE) for s in marked.spans]
        if annotation.task == "tokens":
            for span in spans:
                span[0].tag_ = span.label_
        elif annotation.overlaps == "flat":
            doc.ents = spans
        else:
            doc.spans[SPAN_GROUP] = spans
        yield doc


def read_docs(docs: Iterable[Any], name: str, options: ReadOptions) -> Reading:
    """Reads the Docs' entities or span groups; or their parts of speech, for the task `tokens`."""
    numbered = enumerate(docs, start=1)
    if options.task == "tokens":
        records = (
            (number, record) for number, doc in numbered for record in _sentences(doc, number)
        )
    else:
        words: dict[int, str] = {}
        records = ((number, _with_spans(doc, options, words)) for number, doc in numbered)
    return read_records(LabelledRecords(records, name, replace(options, input_format=None)))


def _with_spans(doc: Any, options: ReadOptions, words: dict[int, str]) -> Record:
    """Returns the fields of `doc.to_json()` that are read, without making a Token of each word.

    `words` remembers the string of each hash, from one Doc to the next.
    """
    pieces, tokens, start = [], CheckedOffsets(), 0
    for key, has_space in doc.to_array(["ORTH", "SPACY"]).tolist():
        word = words.get(key) or words.setdefault(key, doc.vocab.strings[key])
        if word.strip(" \t\r\n"):
            tokens.append((start, start + len(word)))
        pieces.append(word + " " if has_space else word)
        start += len(word) + has_space
    record: Record = {"text": "".join(pieces), "tokens": tokens}
    if doc.has_annotation("ENT_IOB"):
        record["ents"] = list(map(_span, doc.ents))
    if doc.has_annotation("SENT_START"):
        record["sents"] = [{"start": s.start_char, "end": s.end_char} for s in doc.sents]
    elif not options.splitting:
        record["sents"] = [{"start": 0, "end": start}]
    if doc.cats:
        record["cats"] = doc.cats
    if doc.spans:
        record["spans"] = {
            name: [_span(span) | {"kb_id": span.kb_id_} for span in group]
            for name, group in doc.spans.items()
        }
    return record.get("spans", {}) | record if options.tag_column else record


def _span(span: Any) -> Record:
    return {"start": span.start_char, "end": span.end_char, "label": span.label_}


def _sentences(doc: Any, number: int) -> Iterator[Record]:
    for sentence in doc.sents if doc.has_annotation("SENT_START") else [doc]:
        words = [token for token in sentence if not token.text.isspace()]
        record: Record = {"doc": number, "tokens": [word.text for word in words]}
        for field in ("pos", "tag"):
            if doc.has_annotation(field.upper()):
                record[field] = [getattr(word, f"{field}_") for word in words]
        yield record
