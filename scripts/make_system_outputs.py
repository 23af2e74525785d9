"""Runs four off-the-shelf taggers on the text of data/dev.conll, and writes data/systems/.

pip install '.[transformers,spacy]'
python -m spacy download en_core_web_sm
python -m spacy download en_core_web_md
python scripts/make_system_outputs.py
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import spacy
from transformers import pipeline

import ensemble
from ensemble.core.tokenisers import rejoin

DATA = Path(__file__).parents[1] / "data"


def run_transformers(model: str, texts: Iterable[str]) -> Iterator[dict[str, object]]:
    tagger = pipeline("token-classification", model, aggregation_strategy="first", device="cpu")
    for text in texts:
        yield {"text": text, "entities": tagger(text)}


def run_spacy(model: str, texts: Iterable[str]) -> Iterator[dict[str, object]]:
    # Without the other components the files are a third of the size.
    for doc in spacy.load(model, enable="ner").pipe(texts):
        yield doc.to_json()


def main() -> None:
    sentences = ensemble.read(DATA / "dev.conll").corpus.sentences()
    texts = [rejoin(tokens)[0] for tokens in sentences]
    systems = {
        "bert": run_transformers("dslim/bert-base-NER", texts),
        "distilbert": run_transformers("dslim/distilbert-NER", texts),
        "spacy-md": run_spacy("en_core_web_md", texts),
        "spacy-sm": run_spacy("en_core_web_sm", texts),
    }
    for name, records in systems.items():
        lines = [json.dumps(record, default=float) + "\n" for record in records]
        (DATA / "systems" / f"{name}.jsonl").write_text("".join(lines), "utf-8", newline="\n")


if __name__ == "__main__":
    main()
