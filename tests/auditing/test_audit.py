import csv
import json
from pathlib import Path

import pytest
from support import annotated, predictions_of

from ensemble.auditing.suspects import suspicions

RIGHT = "".join(
    f"{who}\tB-PER\nwent\tO\nto\tO\nLa\tB-LOC\nPaz\tI-LOC\n\n" for who in ["Ada", "Eve"] * 6
)
CONFIG = '[data]\ntrain = "data/train.conll"\ndev = "data/dev.conll"\n[taggers.crf]\nkind = "crf"\n'


def with_lines(text, changes):
    return "\n".join(changes.get(n, line) for n, line in enumerate(text.split("\n"), start=1))


@pytest.fixture
def slips(cli, here):
    Path("data").mkdir()
    Path("data/train.conll").write_text(with_lines(RIGHT, {7: "Eve\tO"}))
    Path("data/dev.conll").write_text(with_lines(RIGHT, {17: "Paz\tO"}))
    Path("ensemble.toml").write_text(CONFIG)
    Path("right.conll").write_text(RIGHT)


def suspects(cli, *arguments):
    return json.loads(cli("audit", "--json", *arguments).stdout)["suspects"]


def test_suspects_are_found_in_train_too_and_mended_in_a_copy(cli, slips):
    cli("train-all")
    assert "only dev is audited" in cli("audit").stderr
    cli("cross-validate", "--folds", 2)
    keys = ("file", "line", "doc", "sentence", "start", "end", "gold", "suggested")
    assert sorted(tuple(suspect[key] for key in keys) for suspect in suspects(cli)) == [
        ("data/dev.conll", 16, "dev", 2, 3, 5, ["B-LOC", "O"], ["B-LOC", "I-LOC"]),
        ("data/train.conll", 7, "train", 1, 0, 1, ["O"], ["B-PER"]),
    ]
    assert "PER 11, O 1  data/train.conll:7" in cli("audit").stdout
    assert "no suspect is accepted" in cli("audit", "--apply", status=1).stderr
    assert "optimistic" in cli("audit", "--interactive", "--apply", stdin="a\na\n").stderr
    assert {file.read_text() for file in Path("mended").iterdir()} == {RIGHT}
    assert "would overwrite" in cli("audit", "--apply", "-o", "data", status=1).stderr


FILES = ("right.conll", "--review", "review.csv", "--gold")


def edit_review(**cells):
    """As a spreadsheet in Europe saves it."""
    with Path("review.csv").open(encoding="utf-8-sig") as file:
        rows = [row | cells for row in csv.DictReader(file)]
    with Path("review.csv").open("w", encoding="utf-16", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


def test_a_rejection_holds_in_a_copy_of_the_data_and_notes_are_kept(cli, slips):
    assert len(suspects(cli, *FILES, "data/dev.conll")) == 1
    edit_review(decision="No", note="a river")
    Path("data").rename("elsewhere")
    assert suspects(cli, *FILES, "elsewhere/dev.conll") == []
    assert "a river" in Path("review.csv").read_text("utf-8")


def test_the_user_can_change_a_suggestion(cli, slips):
    suspects(cli, *FILES, "data/dev.conll")
    edit_review(decision="accept", suggested="B-big city I-big city")
    cli("audit", *FILES, "data/dev.conll", "--apply", "-o", "new.conll")
    assert Path("new.conll").read_text() == with_lines(
        RIGHT, {16: "La\tB-big city", 17: "Paz\tI-big city"}
    )


@pytest.mark.parametrize(
    ("cells", "complaint"),
    [
        ({"decision": "maybe"}, "review.csv:2: 'maybe' is not a decision"),
        ({"decision": "y", "suggested": "B-LOC"}, "review.csv:2: 'B-LOC' is not 2 BIO tags"),
        ({"decision": "y", "sentence": "99"}, "review.csv:2: the words or labels there have"),
    ],
)
def test_a_bad_review_writes_nothing(cli, slips, cells, complaint):
    suspects(cli, *FILES, "data/dev.conll")
    edit_review(**cells)
    assert complaint in cli("audit", *FILES, "data/dev.conll", "--apply", status=1).stderr
    assert not Path("mended").exists()


def test_another_file_is_not_taken_for_a_review(cli, slips):
    Path("review.csv").write_text("my own notes\n")
    assert "not a review" in cli("audit", *FILES, "data/dev.conll", status=1).stderr


def test_more_taggers_and_the_golds_own_habit_both_raise_a_score():
    gold = annotated("Ayr", "Rye", "Ely", "Ely/B-X", "Ely/B-X")
    all_found = annotated("Ayr/B-X", "Rye/B-X", "Ely/B-X", "Ely/B-X", "Ely/B-X")
    some_found = annotated("Ayr", "Rye/B-X", "Ely/B-X", "Ely/B-X", "Ely/B-X")
    ranked = suspicions(*predictions_of(all_found, some_found, some_found, gold=gold))
    assert [(change.start, score > 0.5) for change, score in ranked] == [
        (2, True),
        (1, True),
        (0, False),
    ]
