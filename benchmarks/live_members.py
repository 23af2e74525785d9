"""Runs the four off-the-shelf systems as live members, beside their saved output through `project`.

It needs en_core_web_sm and en_core_web_md. An argument limits the number of sentences.
"""

import sys

import spacy
from common import json_rows, public_data
from transformers import pipeline

import ensemble
from ensemble.formats.shared.standoff import as_marked

TYPES = ["PER", "LOC", "ORG", "MISC"]
Places = set[tuple[int, int, int, str]]


def extracted(extractor: ensemble.Extractor, texts: list[str]) -> Places:
    return {(int(e.doc), e.start, e.end, e.type) for e in extractor.extract_all(texts)}


def places(labels: ensemble.Annotation) -> Places:
    return {(n, *span[:3]) for n, marked in enumerate(as_marked(labels)) for span in marked.spans}


def main() -> None:
    limit, folder = int(sys.argv[1]) if sys.argv[1:] else None, public_data() / "off-the-shelf"
    models = {
        name: pipeline("ner", model, aggregation_strategy="first", device="cpu")
        for name, model in (("bert", "dslim/bert-base-NER"), ("distilbert", "dslim/distilbert-NER"))
    } | {f"spacy-{size}": spacy.load(f"en_core_web_{size}") for size in ("md", "sm")}
    saved = {name: json_rows(folder / f"{name}.jsonl.gz")[:limit] for name in models}
    texts = [record["text"] for record in saved["bert"]]
    gold = places(ensemble.read(json_rows(folder / "gold.jsonl.gz")[:limit]))

    def show(title: str, live: Places, stored: Places) -> None:
        scores = (200 * len(own & gold) / (len(own) + len(gold)) for own in (live, stored))
        counts = f"{len(live & stored)} | {len(live - stored)} | {len(stored - live)}"
        print(f"| {title} | {counts} | {' | '.join(f'{f1:.1f}' for f1 in scores)} |", flush=True)

    print(
        f"{len(texts)} sentences\n| Members | Both | Only live | Only saved | F1 live | F1 saved |"
    )
    for name, model in models.items():
        live = extracted(ensemble.Extractor.from_taggers({name: model}), texts)
        show(name, live, places(ensemble.project({name: saved[name]})))
    merged = places(ensemble.project(saved, types=TYPES))
    extractor = ensemble.Extractor.from_taggers(models, types=TYPES)
    show("All four, before `fit`", extracted(extractor, texts), merged)
    show("All four, after `fit` on the texts", extracted(extractor.fit(texts), texts), merged)


if __name__ == "__main__":
    main()
