"""How the time and memory of `fit --method stack` grow with the number of types and taggers.

Run it with no arguments. The taggers are simulated, so it needs no data.
"""

import tempfile
from pathlib import Path

import numpy as np
from common import ENSEMBLE, measure_process

SENTENCE = 20
SIZES = [
    (20_000, 10, 4), (20_000, 10, 66), (50_000, 10, 4), (50_000, 10, 66), (50_000, 10, 1000),
    (50_000, 70, 4),
]  # fmt: skip
"""Tokens, taggers and types."""


def write_files(folder: Path, tokens: int, taggers: int, types: int) -> list[Path]:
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

    errors = np.linspace(0.3, 0.9, taggers)
    return [write("gold", 0), *(write(f"tagger-{n}", error) for n, error in enumerate(errors))]


def main() -> None:
    print("| Tokens | Taggers | Types | Seconds | Against 10 and 4 | Peak MB | Saved kB |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    base: dict[int, float] = {}
    for tokens, taggers, types in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            gold, *files = write_files(Path(folder), tokens, taggers, types)
            saved = Path(folder) / "combiner.json"
            seconds, megabytes = measure_process(
                [*ENSEMBLE, "fit", *files, "--gold", gold, "--method", "stack", "-o", saved]
            )
            ratio = seconds / base.setdefault(tokens, seconds)
            print(
                f"| {tokens:,} | {taggers} | {types:,} | {seconds:.1f} | {ratio:.1f} "
                f"| {megabytes:.0f} | {saved.stat().st_size / 1000:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
