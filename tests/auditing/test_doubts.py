"""The audit with no gold, and with nested or partial labels."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ensemble
from ensemble import Span
from ensemble.auditing.tags import parse_tags, spans_of, tags_of
from ensemble.combiners.doubts import Doubts
from ensemble.combiners.methods.span import SpanVote

TEXTS = {"one": "Ada ran to Lima", "two": "Bank of Ayr fell", "three": "Eve met Bo"}
ADA, LIMA, EVE = [0, 3, "PER"], [11, 15, "LOC"], [0, 3, "PER"]
BANK, AYR = [0, 11, "ORG"], [8, 11, "LOC"]


def write(name, **spans):
    records = ({"id": id, "text": TEXTS[id], "spans": own} for id, own in spans.items())
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def entities(file):
    labels = ensemble.read(file)
    return {f"{' '.join(labels.corpus.tokens[a:z])}/{kind}" for a, z, kind in labels.spans()}


def decide(by_context):
    with Path("review.csv").open(encoding="utf-8-sig") as file:
        rows = [row | by_context.get(row["context"], {}) for row in csv.DictReader(file)]
    with Path("review.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture
def members(here):
    return [
        write("a.jsonl", one=[ADA, LIMA], two=[BANK, AYR], three=[EVE]),
        write("b.jsonl", one=[ADA], two=[BANK, AYR], three=[EVE]),
        write("c.jsonl", one=[ADA], two=[BANK]),
        "--method",
        "span",
    ]


@given(
    st.sets(
        st.builds(
            lambda start, length, kind: Span(start, start + length, kind),
            st.integers(0, 3),
            st.integers(1, 3),
            st.sampled_from(["", "X", "big city", "Case=Nom|Number=Sing"]),
        )
    )
)
def test_any_spans_survive_being_spelt_as_tags(spans):
    tags = parse_tags(" ".join(tags_of(spans, 0, 6)), 6, "")
    assert sorted(spans_of(tags, 0)) == sorted(spans)


def test_the_first_places_hold_most_of_the_errors(simulated):
    predictions, gold = simulated([(0.9, 0.9), (0.8, 0.7), (0.7, 0.7), (0.5, 0.5)], 400)
    combined = SpanVote(predictions.names, 2).combine(predictions)
    doubts, right = Doubts(predictions, combined), set(gold.spans())
    is_wrong = np.array([not right.issuperset(doubts.kept(n)) for n in range(len(doubts))])
    assert is_wrong[: len(doubts) // 10].mean() > 3 * is_wrong.mean() > 0


def test_places_that_the_ensemble_leaves_empty_are_listed_and_agreed_ones_last(cli, members):
    found = json.loads(cli("audit", *members, "--json").stdout)["suspects"]
    assert {(s["doc"], *s["ensemble"], "to", *s["suggested"]) for s in found[:2]} == {
        ("one", "O", "to", "B-LOC"),
        ("two", "B-ORG", "I-ORG", "I-ORG|B-LOC", "to", "B-ORG", "I-ORG", "I-ORG"),
    }
    assert {s["text"] for s in found[2:]} == {"Ada", "Eve"}


def test_apply_writes_what_project_would_with_the_decisions(cli, members):
    cli("audit", *members, "--review", "review.csv")
    assert "nothing is decided" in cli("audit", *members, "--apply", status=1).stderr
    decide({"⟦Eve⟧PER met Bo": {"decision": "reject"}})
    for output in ([], ["--output-format", "spans"]):
        assert (
            cli("audit", *members, "--apply", *output).stdout
            == cli("project", *members, *output).stdout
        )
    own = {"decision": "accept", "suggested": "B-ORG"}
    decide({"Ada ran to Lima": {"decision": "accept"}, "⟦Ada⟧PER ran to Lima": own})
    cli("audit", *members, "--apply", "-o", "out.jsonl")
    assert entities("out.jsonl") == {"Ada/ORG", "Lima/LOC", "Bank of Ayr/ORG", "Ayr/LOC", "Eve/PER"}
    assert "would overwrite" in cli("audit", *members, "--apply", "-o", "a.jsonl", status=1).stderr


def test_a_decision_holds_when_the_ensemble_changes(cli, members):
    cli("audit", *members, "--review", "review.csv")
    decide({"Ada ran to Lima": {"decision": "reject"}})
    cli("audit", *members, "--k", 1, "--apply", "-o", "out.jsonl")
    assert "Lima/LOC" not in entities("out.jsonl")


def test_a_reviewer_types_their_own_tags_and_is_asked_again_if_they_are_wrong(cli, here):
    files = write("a.jsonl", one=[LIMA]), write("b.jsonl", one=[])
    arguments = "audit", *files, "--k", 2, "--interactive", "--apply", "-o", "out.jsonl"
    assert "is not 1 BIO tags" in cli(*arguments, stdin="e\nB-X O\nB-CITY\n").stderr
    assert entities("out.jsonl") == {"Lima/CITY"}


def suggestions(*files):
    found = ensemble.audit(files, "gold.jsonl", min_score=0, review="review.csv")
    return {suspect.suggested_context for suspect in found.suspects}


def test_nothing_is_suspected_where_the_gold_or_a_member_is_absent(here):
    write("gold.jsonl", three=[], one=[ADA, LIMA])
    files = write("a.jsonl", two=[BANK], three=[EVE]), write("b.jsonl", two=[BANK])
    (suspect,) = ensemble.audit(files, "gold.jsonl", min_score=0).suspects
    assert (suspect.suggested_context, suspect.sentence) == ("⟦Eve⟧PER met Bo", 0)
    assert suspect.score > 0.99


def test_a_flat_side_is_not_blamed_for_the_other_sides_inner_spans(here):
    write("gold.jsonl", two=[BANK, AYR])
    assert not suggestions(write("outer.jsonl", two=[BANK]))
    assert not suggestions(write("inner.jsonl", two=[AYR]))
    write("gold.jsonl", two=[BANK])
    assert not suggestions(write("nested.jsonl", two=[BANK, AYR]))


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        ([[0, 11, "MISC"], AYR], {"Bank of Ayr/MISC", "Ayr/LOC"}),
        ([[0, 11, "MISC"]], {"Bank of Ayr/MISC", "Ayr/LOC"}),
        ([BANK, [8, 11, "PER"]], {"Bank of Ayr/ORG", "Ayr/PER"}),
    ],
)
def test_a_correction_leaves_the_other_level_alone(cli, here, predicted, expected):
    write("gold.jsonl", two=[BANK, AYR])
    arguments = write("a.jsonl", two=predicted), "--gold", "gold.jsonl", "--min-score", 0
    cli("audit", *arguments, "--interactive", "--apply", "-o", "out.jsonl", stdin="a\n")
    assert entities("out.jsonl") == expected


def test_a_correction_that_the_columns_cannot_hold_is_refused(cli, here):
    Path("gold.conll").write_text("Bank B-ORG\nof I-ORG\nAyr I-ORG\n")
    Path("a.conll").write_text("Bank O\nof O\nAyr B-LOC\n")
    arguments = "audit", "a.conll", "--gold", "gold.conll", "--interactive", "--apply"
    refused = cli(*arguments, stdin="e\nB-ORG I-ORG I-ORG|B-LOC\n", status=1)
    assert "gold.conll:3: the corrections nest 2 entities" in refused.stderr


@pytest.mark.parametrize("wrong", ["B-PER B-LOC", "B-ORG B-PER"])
def test_a_corrected_span_stays_in_its_column(cli, here, wrong):
    right = "Lyon B-ORG B-LOC\nwon O O\n"
    Path("a.conll").write_text(right)
    Path("gold.conll").write_text(right.replace("B-ORG B-LOC", wrong))
    files = "a.conll", "--gold", "gold.conll", "--tag-column", 2, "--tag-column", 3
    cli("audit", *files, "--interactive", "--apply", "-o", "out.conll", stdin="a\n")
    assert Path("out.conll").read_text() == right
