"""Which files a name stands for, and which belong together."""

import glob
import re
from collections.abc import Container, Sequence
from pathlib import Path

from ensemble.common.errors import EnsembleError, warn
from ensemble.storage.files import files_in

COMPRESSIONS = ("gz", "bz2", "xz", "zst")
PROBABILITIES_SUFFIX = ".probabilities"
LABEL_FILES = ("dataset_info.json", "label.json")
_BRAT_SETTINGS = ("annotation.conf", "kb_shortcuts.conf", "tools.conf", "visual.conf")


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
    listed = dict.fromkeys(files)
    files = [file for file in listed if not _is_companion(file, listed)]
    if not files:
        raise EnsembleError(f"{path}: there are no files here", "Check the path.")
    return files


def without_companions(files: Sequence[Path]) -> list[Path]:
    """What a shell's glob gave, as our own would have given it."""
    listed = set(files)
    kept = [file for file in files if not _is_companion(file, listed)] or list(files)
    for file in sorted(listed.difference(kept)):
        if file.suffix != PROBABILITIES_SUFFIX and not is_brat(file):  # It may have been meant.
            warn(f"{file}: passed over, since its name says that it is not data")
    return kept


def _is_companion(path: Path, listed: Container[Path]) -> bool:
    """Whether a file only goes with others. A BRAT pair is known by its text, if that is listed."""
    if is_brat(path):
        return suffix_of(path) == ".ann" and brat_pair(path)[0] in listed
    describes = re.fullmatch(r"(?i)(readme|licen[cs]e)(\.(md|rst|txt))?", path.name)
    return (
        bool(describes)
        or path.name in (*LABEL_FILES, *_BRAT_SETTINGS)
        or (path.suffix == PROBABILITIES_SUFFIX)
    )


def is_brat(path: Path) -> bool:
    return suffix_of(path) == ".ann" or (suffix_of(path) == ".txt" and brat_pair(path)[1].exists())


def brat_pair(path: Path) -> tuple[Path, Path]:
    """The text and the annotations, given either. Each may be gzipped."""

    def sibling(suffix: str) -> Path:
        if suffix_of(path) == suffix:
            return path
        plain, gzipped = (path.with_name(stem_of(path) + suffix + end) for end in ("", ".gz"))
        return gzipped if gzipped.exists() and not plain.exists() else plain

    return sibling(".txt"), sibling(".ann")


def files_behind(source: Path) -> list[Path]:
    """Every file that reading `source` may open."""
    return [
        file
        for path in expand(source)
        for file in (
            path,
            path.with_suffix(PROBABILITIES_SUFFIX),
            *(brat_pair(path) * is_brat(path)),
            *(path.parent / name for name in LABEL_FILES if "json" in suffix_of(path)),
        )
    ]
