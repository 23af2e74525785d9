"""The train, dev and test data that a config names."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.schemes import TOKENS, Scheme
from ensemble.formats import files_behind, read_all
from ensemble.formats.base import Reading
from ensemble.formats.grobid import with_bare_citations
from ensemble.formats.stored_labels import read_lossless
from ensemble.runs.config import Config
from ensemble.runs.run_folder import RunFolder, SplitRecord
from ensemble.storage.files import fingerprint, sha256
from ensemble.storage.paths import LOSSLESS_SUFFIX


@dataclass(frozen=True)
class Split:
    reading: Reading
    record: SplitRecord
    scheme: Scheme
    """The scheme in which the run keeps tags for it."""


def read_splits(config: Config) -> dict[str, Split]:
    splits: dict[str, Split] = {}
    for name, paths in config.files().items():
        reading = _read(config, name, paths)
        is_needed = name == "train" or (name == "dev" and "train" in splits)
        if is_needed and not len(reading.tagged()):
            raise EnsembleError(
                f"{paths[0]}: there are no entities in {name}",
                "Taggers learn from train and are chosen on dev, so both need some.",
            )
        if config.data.label_bare_citations and is_needed:
            reading = replace(reading, annotation=_with_bare_citations(reading.tagged()))
        corpus, annotation = reading.corpus, reading.annotation
        covered = None if annotation is None else annotation.covered
        content = fingerprint(
            corpus.tokens,
            corpus.columns[: len(corpus.columns) - corpus.padded_columns],
            corpus.sentence_bounds.tolist(),
            corpus.document_bounds.tolist(),
            None if annotation is None else annotation.spans(),
            *([covered.starts.tolist(), covered.ends.tolist()] if covered else []),
        )
        record = SplitRecord(file_hashes(config, paths), content, annotation is not None)
        splits[name] = Split(
            reading, record, TOKENS if config.data.task == "tokens" else reading.scheme
        )
    return splits


def _read(config: Config, split: str, paths: list[Path]) -> Reading:
    copy = RunFolder(config.run).given_data(split).with_suffix(LOSSLESS_SUFFIX)
    if copy.exists() and paths[0].with_suffix(LOSSLESS_SUFFIX).resolve() == copy.resolve():
        return read_lossless(copy)
    return read_all(paths, split, config.data.read_options).merged()


def _with_bare_citations(labels: Annotation) -> Annotation:
    added = with_bare_citations(labels.flattened())
    return Annotation.union([labels, added]).covering(labels.coverage)


def file_hashes(config: Config, paths: list[Path]) -> dict[str, str]:
    files = (file for path in paths for file in files_behind(path) if file == path or file.exists())
    return {os.path.relpath(file, config.folder): sha256(file) for file in files}
