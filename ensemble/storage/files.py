"""Atomic writes, file locks and hashes."""

import hashlib
import json
import os
import re
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ensemble.common.errors import EnsembleError

_UNFINISHED = ".unfinished"
_BLOCK, _BLOCKS_READ = 2**18, 256
_MAX_SYMLINKS = 40
# On Windows, what is made in a private folder stays private when it is moved out.
_PRIVATE = 0o777 if sys.platform == "win32" else 0o700


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path for a file or folder, which atomically replaces `path` on success.

    What replaces a file keeps its mode, and what is new follows the umask.
    """
    if path.is_file() and (descriptor := _descriptor_named(path)) is not None:
        # Opening /dev/stdout again would empty a file that the shell opened with `>>`.
        with tempfile.TemporaryDirectory() as folder:
            yield (draft := Path(folder, "draft"))
            with draft.open("rb") as source, os.fdopen(os.dup(descriptor), "wb") as target:
                shutil.copyfileobj(source, target)
        return
    if is_stream(path):
        yield path
        return
    path = path.resolve()
    try:
        with _workspace(path) as workspace:
            yield (draft := workspace / "draft")
            _sync_and_copy_modes(draft, path, new_mode=(workspace / "held").stat().st_mode)
            if draft.is_dir() and path.is_dir():
                (workspace / "old").mkdir()
                path.rename(workspace / "old" / path.name)
            draft.replace(path)
    except OSError as error:
        if error.filename is None or _UNFINISHED in str(error.filename):
            error.filename, error.filename2 = str(path), None
        raise


def is_stream(path: Path) -> bool:
    """Returns whether this is a pipe, a device or /dev/stdout, none of which can be replaced."""
    is_special = path.exists() and not (path.is_file() or path.is_dir())
    return is_special or _descriptor_named(path) is not None


@contextmanager
def locked(lock: Path, what: Path, *, temporary: bool = False) -> Iterator[None]:
    """Holds the lock on writing `what`. The system frees it when its holder dies.

    A `temporary` lock's file is removed afterwards.
    """
    from filelock import FileLock, Timeout

    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock).acquire(timeout=1)
    except Timeout:
        raise EnsembleError(
            f"{what}: another command is writing to this",
            "Wait for it to end, or stop it, and try again.",
        ) from None
    # Removing a lock that is no longer ours would let two others in. Windows rules that out by
    # refusing to remove any open file, so there it can wait until we have let go.
    try:
        with held:
            try:
                yield
            finally:
                temporary = temporary and not _try_unlink(lock)
    finally:
        if temporary:
            _try_unlink(lock)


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
    """Clears what killed processes left anywhere below a folder."""
    for workspace in list(folder.rglob(f".*{_UNFINISHED}")):
        _clear_if_abandoned(workspace)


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


def _descriptor_named(path: Path) -> int | None:
    for _ in range(_MAX_SYMLINKS):
        folder = path.parent.resolve()
        if path.name.isdecimal() and re.fullmatch(r"/dev/fd|/proc/[\d/task]+/fd", str(folder)):
            return int(path.name)
        if not path.is_symlink():
            break
        path = folder / path.readlink()
    return None


@contextmanager
def _workspace(path: Path) -> Iterator[Path]:
    """Yields a private folder beside `path`, under a name that a rerun will find and clear."""
    path.parent.mkdir(parents=True, exist_ok=True)
    workspace = path.with_name(f".{fingerprint(path.name)}{_UNFINISHED}")
    _clear_if_abandoned(workspace)
    try:
        workspace.mkdir(_PRIVATE)
    except FileExistsError:  # Another command is writing the same file.
        workspace = path.with_name(f".{secrets.token_hex(8)}{_UNFINISHED}")
        workspace.mkdir(_PRIVATE)
    try:
        with (workspace / "held").open("wb") as held:
            with suppress(OSError):  # Some network disks have no locks.
                _lock(held)
            yield workspace
    finally:
        _clear(workspace)


def _lock(file: IO[bytes]) -> None:
    """Locks a file until it is closed. `filelock` would slow the start of every command."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _clear_if_abandoned(workspace: Path) -> None:
    with suppress(OSError):  # It is in use, or it is not there.
        if (held := workspace / "held").exists():
            with held.open("ab") as file:
                _lock(file)
            held.unlink()  # Windows refuses this while its writer has it open.
        _clear(workspace)


def _clear(workspace: Path) -> None:
    """Removes a workspace, having first put back an old folder that nothing has replaced."""
    for old in workspace.glob("old/*"):
        if not (place := workspace.with_name(old.name)).exists():
            old.rename(place)
    remove(workspace)


def _sync_and_copy_modes(draft: Path, path: Path, new_mode: int) -> None:
    """Flushes a draft to the disk, and gives it the permissions of what it replaces."""
    for part in (part for part in (*draft.rglob("*"), draft) if not part.is_symlink()):
        if not part.is_dir():
            with part.open("r+b") as file:
                os.fsync(file.fileno())
        with suppress(OSError):  # Some disks have no modes.
            old = path / part.relative_to(draft)
            if old.exists() and old.is_dir() == part.is_dir():
                shutil.copymode(old, part)
            elif part.is_file():
                part.chmod(stat.S_IMODE(new_mode))


def _try_unlink(path: Path) -> bool:
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        return False
    return True
