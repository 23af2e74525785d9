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
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab

        try:
            docs = list(DocBin().from_disk(path).get_docs(Vocab()))
        except (ValueError, LookupError, TypeError, OSError, zlib.error):
            raise EnsembleError(
                f"{path}: this is not a whole spaCy DocBin", "Save it again with DocBin.to_disk."
            ) from None
        return replace(read_docs(docs, str(path), options), format="docbin")

    def write(self, annotation: Annotation, path: Path, tagging: Tagging) -> None:
        require_extra("spacy", f"writing the DocBin {path}", "spacy")
        from spacy.tokens import DocBin

        with open_output(path) as file:
            file.write(DocBin(docs=_docs(annotation)).to_bytes())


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
        records = ((number, _with_spans(doc, options)) for number, doc in numbered)
    return read_records(LabelledRecords(records, name, replace(options, input_format=None)))


def _with_spans(doc: Any, options: ReadOptions) -> Record:
    record: Record = doc.to_json()
    if not options.splitting:
        record.setdefault("sents", [{"start": 0, "end": len(doc.text)}])
    return dict(record.get("spans", {})) | record if options.tag_column else record


def _sentences(doc: Any, number: int) -> Iterator[Record]:
    for sentence in doc.sents if doc.has_annotation("SENT_START") else [doc]:
        words = [token for token in sentence if not token.text.isspace()]
        record: Record = {"doc": number, "tokens": [word.text for word in words]}
        for field in ("pos", "tag"):
            if doc.has_annotation(field.upper()):
                record[field] = [getattr(word, f"{field}_") for word in words]
        yield record
