"""Writes the folders of inputs that `width.py` times every command on."""

import csv
import itertools
import shutil
from contextlib import chdir
from pathlib import Path

from common import RUNS, json_rows, public_data, write_rows
from large_files import SYSTEMS

import ensemble
from ensemble.core.tokenisers import rejoin

SIZES = {"small": 100, "large": 10_000}
"""Sentences, records or references. Training reads a third as many, and a network a tenth."""
PREDICTIONS = [f"{name.removesuffix('.txt')}.conll" for name in SYSTEMS]
_DATA = '[data]\ntrain = "train.conll"\ndev = "dev.conll"\n'
_CRFS = '[taggers.wide]\nkind = "crf"\n[taggers.narrow]\nkind = "crf"\nwindow = 1\n'
_BERT = """[data]\ntrain = "few.conll"\ndev = "dev.conll"
[taggers.bert]\nkind = "transformer"\nmodel = "google/bert_uncased_L-2_H-128_A-2"\nepochs = 1\n"""


def prepared(size):
    """Returns the folder of a size, which is kept in `runs/`. Delete it to have it made again."""
    folder = RUNS / "width" / size
    if not (folder / "ready").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with chdir(folder):
            for write in (_labelled_text, _records, _references, _runs):
                write(SIZES[size])
        (folder / "ready").touch()
    return folder


def _repeated(items, count):
    return list(itertools.islice(itertools.cycle(items), count))


def _sentences(source, target, count):
    blocks = [[]]
    for line in (public_data() / "wnut17" / source).read_text("utf-8").splitlines():
        if line.strip():
            blocks[-1].append(f"{line}\n")
        elif blocks[-1]:
            blocks.append([])
    chosen = _repeated(filter(None, blocks), count)
    Path(target).write_text("\n".join(map("".join, chosen)), "utf-8")


def _labelled_text(count):
    for source, target in zip(SYSTEMS, PREDICTIONS, strict=True):
        _sentences(f"submissions/{source}", target, count)
    _sentences("emerging.test.annotated", "gold.conll", count)
    _sentences("wnut17train.conll", "train.conll", max(count // 3, 100))
    _sentences("wnut17train.conll", "few.conll", 100)
    _sentences("emerging.dev.conll", "dev.conll", max(count // 10, 100))
    for name in PREDICTIONS:
        labels = ensemble.read(name)
        pairs = enumerate(zip(labels.corpus.sentences(), labels.tags(), strict=True), start=1)
        with Path(name).with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
            table = csv.writer(file)
            table.writerow(["sentence_id", "word", "tag"])
            table.writerows((n, *row) for n, pair in pairs for row in zip(*pair, strict=True))
    texts = [rejoin(tokens)[0] for tokens in ensemble.read("gold.conll").corpus.sentences()]
    write_rows(Path("texts.jsonl"), ({"text": text} for text in texts))
    Path("text.txt").write_text("\n".join(texts), "utf-8")
    Path("short.txt").write_text("\n".join(texts[: max(count // 10, 100)]), "utf-8")
    Path("corpus.txt").write_text("wnut17" if count == SIZES["small"] else "conll2002-es")


def _records(count):
    sources = {"spans": "off-the-shelf/bert", "strings": "language-models/gpt-4o"}
    for name, source in sources.items():
        rows = _repeated(json_rows(public_data() / f"{source}.jsonl.gz"), count)
        write_rows(Path(f"{name}.jsonl"), (row | {"id": f"d{n}"} for n, row in enumerate(rows)))
    ensemble.convert("spans.jsonl", "spans.spacy")


def _references(count):
    def rows(name, wanted):
        return _repeated(json_rows(public_data() / f"{name}.jsonl.gz"), wanted)

    cited = enumerate(rows("publications/queries", count))
    write_rows(Path("cited.jsonl"), ({"doc": f"p{n // 20}", "text": r["text"]} for n, r in cited))
    works = enumerate(rows("publications/records", count))
    write_rows(Path("works.jsonl"), (work | {"id": f"w{n}"} for n, work in works))
    write_rows(Path("fields.jsonl"), rows("references/fields", max(count // 3, 100)))
    ensemble.references.build_index("works.jsonl", "index.duckdb", jobs=1)
    linked = ensemble.references.link("cited.jsonl", "index.duckdb", jobs=1)
    linked.save("linked.jsonl")


def _runs(_):
    configs = {"ensemble": _DATA + _CRFS, "new": _DATA + _CRFS, "bert": _BERT}
    for name, tables in configs.items():
        Path(f"{name}.toml").write_text(f'run = "{name}-run"\n{tables}')
    ensemble.train("ensemble.toml")
    ensemble.train("bert.toml")
