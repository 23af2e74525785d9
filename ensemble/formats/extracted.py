"""The output of `extract`: an entity in each record, over texts that lie elsewhere."""

from pathlib import Path

from ensemble.common.errors import EnsembleError, counted, excerpt
from ensemble.formats.base import Reading
from ensemble.formats.shared.mentions import read_mentions
from ensemble.formats.shared.offsets import CHARACTERS, Mention, MentionedText
from ensemble.formats.shared.records import LabelledRecords, RecordFormat
from ensemble.formats.shared.span_reading import placed_spans
from ensemble.formats.shared.standoff import MarkedText, read_marked
from ensemble.formats.spans import SpanRecords
from ensemble.storage.records import Record
from ensemble.storage.text import read_text


class Extracted(RecordFormat):
    name = SpanRecords.name

    def matches(self, records: LabelledRecords) -> bool:
        found_nothing = not records.first and records.options.text is not None
        return found_nothing or {"doc", "start", "end", "type"} <= records.first.keys()

    def read_records(self, records: LabelledRecords) -> Reading:
        """`extract` writes only the entities, so their texts are read from where they came from."""
        name, options = records.name, records.options
        texts = options.documents()
        spans: dict[str, list[Mention]] = {}

        def parse(record: Record) -> tuple[str, list[Mention]]:
            doc = str(record.get("doc"))
            if record.get("source") == "front_page":
                return doc, []
            if doc not in texts:
                beside = Path(name).parent / f"{Path(doc).name[:200]}.txt"
                if options.text or len(doc.encode()) > 200 or not beside.is_file():
                    raise EnsembleError(
                        f"{name}: holds entities, but not the text of the document {excerpt(doc)}",
                        "Say where the texts are with `text`.",
                    )
                texts[doc] = read_text(beside, options.encoding).content
            return doc, placed_spans(MentionedText(texts[doc], read_mentions(record)), CHARACTERS)

        listed = 0
        for _, (doc, mentions) in records.parse(parse):
            spans.setdefault(doc, []).extend(mentions)
            listed += not mentions
        marked = [MarkedText(doc, content, spans.get(doc, [])) for doc, content in texts.items()]
        note = (
            f"left out {counted(listed, 'reference')} from a front page, with no place in the text"
        )
        return read_marked(marked, name, "spans", options).with_notes([note] if listed else [])
