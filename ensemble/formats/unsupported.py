"""Formats that are recognised only to be refused by name, with the way to export them."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ensemble.common.errors import EnsembleError
from ensemble.core.tags import is_tag
from ensemble.formats.base import File, Format, Reading
from ensemble.formats.shared.answers import span_fields
from ensemble.formats.shared.mentions import type_field
from ensemble.formats.shared.records import LabelledRecords, RecordFormat


@dataclass(frozen=True)
class _UnsupportedText(Format):
    name = ""
    kind: str
    opening: str
    """A pattern for how the text opens, after any XML declaration."""
    remedy: str

    def detect(self, file: File) -> bool:
        return bool(re.match(rf"\s*+(?:<[?!][^<>]*>\s*){{0,9}}{self.opening}", file.text))

    def read(self, file: File) -> Reading:
        raise EnsembleError(f"{file.path}: this is {self.kind}, which is not read", self.remedy)


@dataclass(frozen=True)
class _UnsupportedRecords(RecordFormat):
    name = ""
    kind: str
    test: Callable[[LabelledRecords], bool]
    remedy: str

    def matches(self, records: LabelledRecords) -> bool:
        return self.test(records)

    def read_records(self, records: LabelledRecords) -> Reading:
        raise EnsembleError(f"{records.name}: this is {self.kind}, which is not read", self.remedy)


def _has(*fields: str) -> Callable[[LabelledRecords], bool]:
    return lambda records: all(f in records.first for f in fields) and "text" not in records.first


def _is_word(records: LabelledRecords) -> bool:
    return (
        "text" in records.first and isinstance(tag := records.first.get("ner"), str) and is_tag(tag)
    )


def _is_span(records: LabelledRecords) -> bool:
    first = {} if span_fields(records.sample) else records.first
    return {"start", "end"} <= first.keys() and isinstance(first.get(type_field(first) or ""), str)


_AS_WEBANNO, _AS_BRAT = "Export it as WebAnno TSV 3 or CoNLL.", "Export it as PubTator or BRAT."
_AS_SPANS = "Export it as CoNLL, or as JSON Lines with 'text' and 'spans'."
UNSUPPORTED_TEXT = (
    _UnsupportedText("UIMA's XMI", r"<xmi:XMI\b", _AS_WEBANNO),
    _UnsupportedText("BioC's XML", r"<collection>\s*<source\b", _AS_BRAT),
    _UnsupportedText("GATE's XML", r"<GateDocument\b", _AS_SPANS),
    _UnsupportedText("XML", r"<\?xml\s", _AS_SPANS),
    _UnsupportedText(
        "CoNLL-2012", r"#begin document\b", "Turn its eleventh column into BIO tags first."
    ),
    _UnsupportedText("WebAnno TSV 2", r"# (?:de\.tudarmstadt|webanno)\.", _AS_WEBANNO),
)
UNSUPPORTED_TABLE = _UnsupportedText(
    "a table of texts with a list of spans in each row",
    r"(?!.*(?i:token|word))[^\n]{0,200}?\b(?:text|sentence)\b(?s:.{1,20000}?)"
    r"""[,;\t]"?\[(?:\{["']|[\[(]\d+,)""",
    "Export it as JSON; in pandas, with to_json(orient='records').",
)
UNSUPPORTED_RECORDS = (
    _UnsupportedRecords(
        "Stanza's words, one by one",
        _is_word,
        "Save doc.to_dict() whole, as one list of sentences.",
    ),
    _UnsupportedRecords(
        "spaCy 2's training data",
        _has("id", "paragraphs"),
        "Turn it into a DocBin with 'python -m spacy convert'.",
    ),
    _UnsupportedRecords("a BioC collection", _has("documents", "infons"), _AS_BRAT),
    _UnsupportedRecords("a BioC document", _has("passages", "infons"), _AS_BRAT),
    _UnsupportedRecords("UIMA's CAS JSON", _has("%FEATURE_STRUCTURES"), _AS_WEBANNO),
    _UnsupportedRecords("UIMA's older JSON", _has("_views"), _AS_WEBANNO),
    _UnsupportedRecords(
        "Argilla 2's records",
        _has("fields", "responses"),
        "Export each record as its 'text' and a list of 'spans'.",
    ),
    _UnsupportedRecords(
        "DyGIE's documents",
        _has("doc_key", "sentences", "ner"),
        "Write a record for each sentence, with its 'tokens' and 'ner' counted from its own start.",
    ),
    _UnsupportedRecords(
        "a list of spans without their text",
        _is_span,
        'Give each text a record, as in {"text": text, "entities": spans}.',
    ),
)
