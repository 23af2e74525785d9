"""What the commands print, wherever their output goes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

from ensemble.common import progress
from ensemble.common.display import ProgressDisplay, showing

ROWS = "Łódź\tB-地名\n\n"


def command(*arguments, **options):
    return subprocess.run([sys.executable, ROOT / "cli.py", *arguments], check=True, **options)


@pytest.mark.parametrize("arguments", [["check"], ["evaluate", "--gold", "a.conll"], ["convert"]])
def test_output_is_utf_8_where_windows_would_choose_its_code_page(here, arguments):
    Path("a.conll").write_text(ROWS, "utf-8")
    redirected = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "地名" in command(*arguments, "a.conll", env=redirected, stdout=-1).stdout.decode()


def test_writing_to_the_device_stdout_keeps_what_the_shell_appends_to(here):
    Path("a.conll").write_text(ROWS, "utf-8")
    Path("all.txt").write_text("earlier\n")
    with Path("all.txt").open("a") as appended:
        command("convert", "a.conll", "-o", "/dev/stdout", stdout=appended)
    assert Path("all.txt").read_text("utf-8") == "earlier\n" + ROWS


def test_a_log_shows_slow_tasks_by_name_until_they_end(capsys):
    display = ProgressDisplay()
    with showing(display, print):
        progress.report("quick", 1, 2)
        progress.report("quick", 2, 2)
        assert capsys.readouterr().err == ""
        display.pause = 0
        progress.report("[bold]slow", 1, 4, "loss 0.5")
        progress.note("a note")
    shown = capsys.readouterr()
    assert all(part in shown.err for part in ("[bold]slow", "25%", "loss 0.5"))
    assert ("quick" not in shown.err, shown.out) == (True, "a note\n")
