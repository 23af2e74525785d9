"""The patents preset: each member and the ensembles on test, and raw text beside gold tokens."""

import json
import subprocess
import tempfile
from pathlib import Path

from common import ENSEMBLE, RUNS, ensemble_json, public_data, train

import ensemble
from ensemble.core.tokenisers import rejoin
from ensemble.formats.files import read
from ensemble.formats.reading import ReadOptions
from ensemble.pipeline.config import read_config
from ensemble.scoring.scores import Counts

FOLDER = RUNS / "patents"
CONFIG = ("-c", FOLDER / "ensemble.toml")
VOTE = ("--k", 2)


def run(*arguments: object) -> str:
    command = [*ENSEMBLE, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def show(name: str, scored: dict, dev_f1: float) -> None:
    low, high = scored["f1_interval"]
    tags = (scored["by_tag"][tag][key] for tag in "BI" for key in ("precision", "recall"))
    print(f"{name:18} dev {dev_f1:.2%}  test {scored['f1']:.2%} ({low:.1%} to {high:.1%})", end="")
    print("  B and I, P and R:", *(f"{share:.1%}" for share in tags))


def compare_text_with_tokens(patents: list[Path], *choice: object) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        gold = set()
        texts, tokens = Path(scratch, "texts"), Path(scratch, "tokens")
        for folder in (texts, tokens):
            folder.mkdir()
        for path in patents:
            labels = read(path, ReadOptions()).tagged()
            words = labels.corpus.tokens
            text, starts = rejoin(words)
            (texts / f"{path.stem}.txt").write_text(text, "utf-8")
            (tokens / path.name).write_bytes(path.read_bytes())
            gold |= {
                (path.stem, starts[start], starts[end - 1] + len(words[end - 1]))
                for start, end, _ in labels.spans()
            }
        entities = map(json.loads, run("extract", texts, *CONFIG, *choice).split("\n")[:-1])
        found = {(entity["doc"], entity["start"], entity["end"]) for entity in entities}
        run("predict", tokens, "-o", Path(scratch, "predicted"), *CONFIG, *choice)
        on_tokens = ensemble.evaluate(Path(scratch, "predicted"), tokens).f1
    on_text = Counts(len(found & gold), len(found), len(gold)).f1
    print(f"{choice or 'saved'}: predict on gold tokens {on_tokens:.2%}, extract {on_text:.2%}")


def main() -> None:
    run("init", FOLDER, "--preset", "patents")
    if not (FOLDER / "patents").exists():
        (FOLDER / "patents").symlink_to(public_data() / "patents/labelled")
    print(run("train-all", *CONFIG), run("project", *VOTE, *CONFIG), sep="\n")
    print(run("search-combos", *CONFIG))

    methods = [("--method", method) for method in ("span", "soft", "weighted", "stack")]
    for choice in (VOTE, *methods, ()):
        dev, test = (
            ensemble_json("evaluate", *CONFIG, *choice, "--split", s) for s in ("dev", "test")
        )
        if choice == VOTE:
            for member, on_dev in zip(test["others"], dev["others"], strict=True):
                show(member["name"], member, on_dev["f1"])
        show(" ".join(map(str, choice)) or "saved", test, dev["f1"])
    print("saved", test["comparison"], flush=True)

    splits = read_config(FOLDER / "ensemble.toml").files()
    old = train(
        "patents-2019", splits, {"crf": {"kind": "crf", "features": ["2019"], "columns": [1]}}
    )
    dev, test = (ensemble_json("evaluate", "--run", old, "--split", s) for s in ("dev", "test"))
    show("crf of 2019", test, dev["f1"])

    for choice in (VOTE, ()):
        compare_text_with_tokens(splits["test"], *choice)


if __name__ == "__main__":
    main()
