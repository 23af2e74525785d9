"""Files that are written whole or not at all, and known again by their hashes."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ensemble.core.errors import EnsembleError

_UNFINISHED = ".unfinished"
_BLOCK, _BLOCKS_READ = 2**18, 256


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write, a file or a folder, which takes the place of `path` on success."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        yield path  # A pipe or a device, such as /dev/stdout, cannot be replaced.
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, discarded = _draft_beside(path), _draft_beside(path)
    try:
        yield draft
        _flush_to_disk(draft)
        if draft.is_dir() and path.is_dir():
            path.rename(discarded)
        draft.replace(path)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        remove(draft)
        remove(discarded)


@contextmanager
def locked(lock: Path, what: Path) -> Iterator[None]:
    """Held by whoever writes `what`. The system frees it when its holder dies."""
    from filelock import FileLock, Timeout

    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock).acquire(timeout=1)
    except Timeout:
        raise EnsembleError(
            f"{what}: another command is writing to this",
            "Wait for it to end, or stop it, and try again.",
        ) from None
    with held:
        yield


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_json(path: Path, value: object) -> None:
    write_bytes(path, (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode())


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Clears what a killed process left. Only for a folder that nobody else is writing."""
    for draft in list(folder.rglob(f".*{_UNFINISHED}")):
        remove(draft)


def files_in(folder: Path) -> list[Path]:
    """The files below a folder, in order, without hidden ones."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_hash(path: Path) -> str:
    """A quick hash of a file or a folder. Of a large file it reads evenly spaced blocks."""
    digest = hashlib.sha256()
    for file in files_in(path) if path.is_dir() else [path]:
        size = file.stat().st_size
        digest.update(f"{file.relative_to(path).as_posix()}\0{size}\0".encode())
        with file.open("rb") as content:
            for start in range(0, size, max(_BLOCK, size // _BLOCKS_READ)):
                content.seek(start)
                digest.update(content.read(_BLOCK))
    return digest.hexdigest()


def fingerprint(*values: object) -> str:
    """A short hash of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def refuse_to_overwrite(output: Path | None, inputs: Iterable[Path]) -> None:
    if output is None or not output.is_file():
        return
    for source in inputs:
        if source.exists() and source.samefile(output):
            raise EnsembleError(
                f"{output}: the output would overwrite the input {source}",
                "Choose another name for the output.",
            )


def _draft_beside(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(6)}{_UNFINISHED}")


def _flush_to_disk(draft: Path) -> None:
    for path in files_in(draft) if draft.is_dir() else [draft]:
        with path.open("r+b") as file:
            os.fsync(file.fileno())
