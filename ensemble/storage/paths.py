"""The parts of a file's name, and the files that a name stands for."""

import glob
import re
from pathlib import Path

from ensemble.common.errors import EnsembleError
from ensemble.storage.files import files_in

COMPRESSIONS = ("gz", "bz2", "xz", "zst")
PROBABILITIES_SUFFIX, LOSSLESS_SUFFIX = SIDECAR_SUFFIXES = ".probabilities", ".lossless"
"""The endings of the files that we write beside tags, with what columns cannot hold."""


def compression_of(path: Path) -> str:
    """Returns the compression that a name ends in, such as `gz`, or "" if there is none."""
    ending = path.suffix[1:].lower()
    return ending if ending in COMPRESSIONS else ""


def stem_of(path: Path) -> str:
    """Returns `dev` for `dev.conll` and for `dev.conll.gz`."""
    return Path(path.stem).stem if compression_of(path) else path.stem


def suffix_of(path: Path) -> str:
    """Returns `.conll` for `dev.conll` and for `dev.CONLL.gz`."""
    return (Path(path.stem) if compression_of(path) else path).suffix.lower()


def expand(source: str | Path, folder: Path = Path()) -> list[Path]:
    """The files that a file name, a folder or a glob stands for, in order."""
    pattern = str(Path(source).expanduser())
    path = folder / pattern
    if not path.is_dir() and (path.exists() or not glob.has_magic(pattern)):
        return [path]
    found = [path]
    if not path.is_dir():
        found = sorted(folder / m for m in glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
    files = [file for match in found for file in (files_in(match) if match.is_dir() else [match])]
    files = [file for file in dict.fromkeys(files) if not is_readme(file)]
    if not files:
        raise EnsembleError(f"{path}: there are no files here", "Check the path.")
    return files


def is_readme(path: Path) -> bool:
    return bool(re.fullmatch(r"(?i)(readme|licen[cs]e)(\.(md|rst|txt))?", path.name))
