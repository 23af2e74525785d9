import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock, Timeout

from ensemble.storage.files import is_stream, locked, remove_drafts, replacing, write_bytes


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "kept"
    write_bytes(path, b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_bytes(b"half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("kept", b"old")]


def test_a_folder_is_replaced_whole(tmp_path):
    for name in ("old", "new"):
        with replacing(tmp_path / "model") as draft:
            write_bytes(draft / name, b"")
    assert [path.name for path in tmp_path.rglob("*")] == ["model", "new"]


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("target")
    write_bytes(tmp_path / "link", b"text")
    assert (tmp_path / "target").read_bytes() == b"text"


@pytest.mark.skipif(sys.platform == "win32", reason="there is no /dev/fd")
def test_a_redirected_output_is_added_to(tmp_path):
    write_bytes(path := tmp_path / "all.txt", b"earlier\n")
    with path.open("ab") as file:
        (link := tmp_path / "stdout").symlink_to(f"/dev/fd/{file.fileno()}")
        assert is_stream(link) and not is_stream(path)
        write_bytes(link, b"later\n")
    assert path.read_bytes() == b"earlier\nlater\n"


@pytest.mark.skipif(sys.platform == "win32", reason="there are no modes")
def test_modes_are_kept_and_new_files_follow_the_umask(tmp_path):
    def save(*names):
        with replacing(tmp_path / "model") as draft:
            draft.mkdir()
            for name in names:
                (draft / name).touch(0o600)

    earlier = os.umask(0o027)
    try:
        save("old")
        write_bytes(tmp_path / "file", b"")
        for name, mode in {"model": 0o710, "model/old": 0o664, "file": 0o400}.items():
            (tmp_path / name).chmod(mode)
        save("old", "new")
        write_bytes(tmp_path / "file", b"")
    finally:
        os.umask(earlier)
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")}
    assert modes == {"model": 0o710, "old": 0o664, "new": 0o640, "file": 0o400}


def test_a_failed_second_rename_keeps_the_old_folder(tmp_path, monkeypatch):
    def refuse(source, target):
        raise PermissionError(13, "Access is denied", str(source))

    write_bytes(tmp_path / "model/old", b"")
    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(PermissionError, match="model'"), replacing(tmp_path / "model") as draft:
        draft.mkdir()
    assert [path.name for path in tmp_path.rglob("*")] == ["model", "old"]


KILLED_BETWEEN_RENAMES = """
import os, pathlib, sys
from ensemble.storage.files import replacing
pathlib.Path.replace = lambda *_: os._exit(9)
with replacing(pathlib.Path(sys.argv[1])) as draft:
    draft.mkdir()
"""


@pytest.mark.parametrize("by_writing", [True, False])
def test_a_rerun_clears_a_killed_job_s_draft_and_puts_the_old_back(tmp_path, by_writing):
    write_bytes(tmp_path / "model/old", b"")
    subprocess.run([sys.executable, "-c", KILLED_BETWEEN_RENAMES, tmp_path / "model"], check=False)
    assert not (tmp_path / "model").exists()
    if by_writing:
        with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "model"):
            raise KeyboardInterrupt
    else:
        remove_drafts(tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["model", "old"]


def test_a_draft_in_use_is_left_alone(tmp_path):
    with replacing(tmp_path / "out") as draft:
        draft.write_bytes(b"slow")
        write_bytes(tmp_path / "out", b"quick")
        remove_drafts(tmp_path)
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("out", b"slow")]


@pytest.mark.parametrize("like_windows", [False, True])
def test_a_temporary_lock_leaves_no_file(tmp_path, monkeypatch, like_windows):
    lock, unlink = tmp_path / ".lock", Path.unlink

    def unlink_unless_held(path, missing_ok=False):
        try:
            FileLock(path).acquire(timeout=0).lock.release()
        except Timeout:
            raise PermissionError(13, "The file is in use") from None
        unlink(path, missing_ok)

    if like_windows:
        monkeypatch.setattr(Path, "unlink", unlink_unless_held)
    with locked(lock, tmp_path, temporary=True):
        assert lock.exists()
    assert not lock.exists()
