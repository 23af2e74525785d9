"""How the time and memory of `fit --method stack` grow with the number of types.

The taggers are simulated, so it needs no data.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import ENSEMBLE, measure_process

SENTENCE = 20
TAGGERS = 10
TYPES = (4, 66, 1000)


def write_files(folder: Path, tokens: int, types: int) -> list[Path]:
    """Writes the gold and then each tagger's file. Each sentence has two entities."""
    rng = np.random.default_rng(0)
    words = np.array([f"w{n}" for n in rng.zipf(1.3, tokens) % 20_000], dtype=object)
    starts = np.arange(2, tokens, SENTENCE // 2)
    count = len(starts)
    ends, kinds = starts + rng.integers(1, 4, count), rng.integers(types, size=count)
    for start, end, kind in zip(starts, ends, kinds, strict=True):
        words[start:end] = [f"N{kind}x{n}" for n in rng.zipf(1.5, end - start)]

    def write(name: str, error: float) -> Path:
        missed, retyped, longer, spurious = rng.random((4, count)) < error / 4
        other = rng.integers(types, size=count)
        own = np.column_stack([starts, ends + longer, np.where(retyped, other, kinds)])
        extra = np.column_stack([starts + 5, starts + 6, other])
        tags = ["O"] * tokens
        for start, end, kind in np.vstack([own[~missed], extra[spurious]]).tolist():
            tags[start:end] = [f"B-T{kind}"] + [f"I-T{kind}"] * (end - start - 1)
        rows = [f"{word} {tag}\n" for word, tag in zip(words, tags, strict=True)]
        sentences = ("".join(rows[n : n + SENTENCE]) for n in range(0, tokens, SENTENCE))
        (folder / f"{name}.conll").write_text("\n".join(sentences), "utf-8")
        return folder / f"{name}.conll"

    errors = np.linspace(0.3, 0.9, TAGGERS)
    return [write("gold", 0), *(write(f"tagger-{n}", error) for n, error in enumerate(errors))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=20_000)
    tokens = parser.parse_args().tokens
    print("| Tokens | Types | Seconds | Against 4 types | Peak MB | Saved kB |")
    print("|--:|--:|--:|--:|--:|--:|")
    times = []
    for types in TYPES:
        with tempfile.TemporaryDirectory() as folder:
            gold, *files = write_files(Path(folder), tokens, types)
            saved = Path(folder) / "combiner.json"
            seconds, megabytes = measure_process(
                [*ENSEMBLE, "fit", *files, "--gold", gold, "--method", "stack", "-o", saved]
            )
            times.append(seconds)
            print(
                f"| {tokens:,} | {types:,} | {seconds:.1f} | {seconds / times[0]:.1f} "
                f"| {megabytes:.0f} | {saved.stat().st_size / 1000:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
