"""GROBID's training data for patents: XML with the citations tagged inline."""

import re
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from ensemble.common.arrays import bounds_of
from ensemble.common.errors import EnsembleError, counted
from ensemble.core.annotation import Annotation, Span
from ensemble.formats.base import File, Reading, ReadOptions, TextFormat
from ensemble.formats.shared.standoff import MarkedText, read_marked

_ROOT = re.compile(r"\s*(?:<[?!][^<>]*>\s*)*+<(?:patent|fulltext)-document[\s>]")
_BLOCKS = ("p", "heading", "li", "row")
_CELLS = ("entry", "dt", "dd", "br")
_REFERENCE = ""
"""Voskuil and Verberne's tags are a bare B and I, so the two corpora share the unnamed type."""

_NAME = r"(?:(?:[Vv]an|[Vv]on|[Dd]e[nr]?|La|Le) )*[A-ZÀ-Þ][\w'’-]*[a-zß-ÿ]"
_YEAR = r"(?:19|20)\d\d[a-z]?"
_SEVERAL = rf"{_NAME} (?:, )?(?:et (?:\. )?al\.?(?: \.)?|(?:and|&) {_NAME})"
_BARE_CITATION = re.compile(
    rf"(?<!\S)(?:{_SEVERAL} (?:, )?(?:{_YEAR}|\( {_YEAR} \)|supra|ibid)"
    rf"|(?<=[(;] ){_NAME} , {_YEAR}(?= [;)]))(?!\S)"
)


class Grobid(TextFormat):
    name = "grobid"

    def detect(self, file: File) -> bool:
        """Tells whether the text opens with the root element of one of GROBID's patents."""
        return bool(_ROOT.match(file.text))

    def parse(self, text: str, name: str, options: ReadOptions) -> Reading:
        """Reads a patent's description, with a span for each publication that it cites.

        Unless the options say otherwise, it is cut as Voskuil and Verberne's patents are: into
        Treebank tokens, and not into sentences.
        """
        from lxml import etree

        from ensemble.storage.markup import own_text, parse_xml

        description = parse_xml(text, name).find(".//{*}description")
        if description is None:
            raise EnsembleError(
                f"{name}: this patent has no <description>",
                "Only that part of a patent is labelled.",
            )
        pieces: list[str] = []
        opened, cited, patents = [], [], 0
        for event, node in etree.iterwalk(description, ("start", "end")):
            tag = str(node.tag).rpartition("}")[2]
            if event == "start":
                opened.append(len(pieces))
                pieces.append(own_text(node))
                continue
            first = opened.pop()
            if tag in ("bibl", "ref"):
                if node.get("type", node.get("typ")) == "patent":  # The corpus has both spellings.
                    patents += 1
                else:
                    cited.append((first, len(pieces)))
            pieces.append("\n\n" if tag in _BLOCKS else " " if tag in _CELLS else "")
            pieces.append(node.tail or "" if opened else "")

        at = bounds_of(map(len, pieces)).tolist()
        spans = [Span(at[first], at[last], _REFERENCE) for first, last in cited]
        options = replace(
            options,
            tokeniser=options.tokeniser or "treebank",
            splitting=options.splitting or "documents",
        )
        patent = MarkedText(PurePath(name).name.partition(".")[0], "".join(pieces), spans)
        reading = read_marked([patent], name, "grobid", options)
        notes = (f"left {counted(patents, 'cited patent')} unlabelled",) if patents else ()
        return replace(reading, notes=(*reading.notes, *notes))


def with_bare_citations(labels: Annotation) -> Annotation:
    """Also labels each "Name et al., 1997" that touches no label.

    Voskuil and Verberne label such citations and GROBID mostly does not, so a tagger trained on
    both as they stand learns to guess which corpus it is reading.
    """
    if len(labels.types) != 1:
        raise EnsembleError(
            f"`label_bare_citations` needs one type of span, and there are {len(labels.types)}",
            "Use it on data in which only references are labelled.",
        )
    corpus, taken = labels.corpus, labels.codes() > 0
    token_starts = bounds_of(len(token) + 1 for token in corpus.tokens)
    spans = labels.spans()
    for match in _BARE_CITATION.finditer(" ".join(corpus.tokens)):
        start, end = np.searchsorted(token_starts, match.span()).tolist()
        if not (taken[start:end].any() or corpus.opens_sentence[start + 1 : end].any()):
            spans.append(Span(start, end, labels.types[0]))
    return Annotation.from_spans(corpus, spans)
