"""Functions and tables as live members: combining, fitting and sparing. No torch is needed."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
from support import SAMPLE, quietly

import ensemble
from ensemble import EnsembleError, Extractor
from ensemble.formats.shared.standoff import as_marked
from ensemble.runs.models import load_tagger

WANTED = ["PER", "LOC", "ORG", "MISC"]


def finding(**patterns):
    return lambda text: [
        (*match.span(), name) for name, p in patterns.items() for match in re.finditer(p, text)
    ]


def named(entities):
    return [(entity.text, entity.type) for entity in entities]


def places(extractor, texts):
    return [(int(e.doc), e.start, e.end, e.type) for e in extractor.extract_all(texts)]


def places_in(projection):
    return [(n, *span) for n, own in enumerate(as_marked(projection)) for span in own.spans]


@pytest.fixture(scope="module")
def systems():
    """The sample's four systems: the texts, the saved records, and functions that repeat them."""
    saved = {
        file.stem: list(map(json.loads, file.read_text("utf-8").splitlines()))
        for file in sorted((SAMPLE / "systems").glob("*.jsonl"))
    }
    live = {
        name: {record["text"]: record.get("entities", record.get("ents")) for record in records}.get
        for name, records in saved.items()
    }
    return [record["text"] for record in saved["bert"]], saved, live


def test_a_majority_wins_and_types_join_by_name():
    members = {
        "a": finding(PER="Ada|Bob", LOC="Lima"),
        "b": finding(person="Ada", GPE="Lima"),
        "c": finding(PER="Ada|saw", LOC="Lim"),
    }
    found = Extractor.from_taggers(members).extract("Ada saw Bob in Lima.")
    assert [(e.text, e.type, e.taggers) for e in found] == [
        ("Ada", "PER", ("a", "b", "c")),
        ("Lima", "LOC", ("a", "b")),
    ]
    assert named(Extractor.from_taggers(members, types=["location"]).extract("Ada in Lima")) == [
        ("Lima", "location")
    ]
    unanimous = Extractor.from_taggers(members, method="span", k=3)
    assert named(unanimous.extract("Ada in Lima")) == [("Ada", "PER")]
    dropping = Extractor.from_taggers(members, label_map={"PER": "O", "person": "O"})
    assert named(dropping.extract("Ada in Lima")) == [("Lima", "LOC")]


def test_specialists_add_up_whatever_else_is_in_the_batch():
    members = {
        "a": finding(DRUG="aspirin", PER="Bob"),
        "b": finding(PER="Ada|Bob"),
        "c": finding(N=r"\d"),
    }
    extractor, texts = Extractor.from_taggers(members), ["Ada took aspirin x2", "", "Bob", "none"]
    together = named(extractor.extract_all(texts))
    assert together == [("Ada", "PER"), ("aspirin", "DRUG"), ("2", "N"), ("Bob", "PER")]
    assert together == [pair for text in texts for pair in named(extractor.extract(text))]
    assert extractor.predict(ensemble.Corpus.from_sentences([])).spans() == []


def test_a_function_that_lists_its_labels_votes_against_by_silence():
    members = {"a": finding(PER="Ada")} | {n: {"model": finding(), "labels": ["PER"]} for n in "bc"}
    assert Extractor.from_taggers(members).extract("Ada") == []
    assert named(Extractor.from_taggers(members, method="union").extract("Ada")) == [("Ada", "PER")]


@pytest.mark.parametrize(("score", "winner"), [(0.99, "PER"), (0.7, "ORG")])
def test_a_sure_model_beats_one_with_no_scores_and_a_doubtful_one_does_not(score, winner):
    class Scored(ensemble.TextTagger):
        types, gives_scores = ("ORG", "PER"), True

        def find(self, texts):
            return [[(0, 3, "PER", score)] for _ in texts]

    members = {"bare": {"model": finding(ORG="Ada"), "labels": ["ORG", "PER"]}, "scored": Scored()}
    assert named(Extractor.from_taggers(members).extract("Ada")) == [("Ada", winner)]


def test_spans_may_be_dicts_or_numpy_and_none_abstains():
    members = {
        "a": lambda text: [{"start": 0, "end": 3, "label": "PER", "score": np.float32(0.5)}],
        "b": lambda text: iter([(np.int64(0), np.int64(4), np.str_("PER"), 1)]),
        **{name: lambda text: None for name in "cd"},
    }
    (entity,) = Extractor.from_taggers(members, method="span").extract("Ada left")
    assert (entity.text, entity.taggers) == ("Ada", ("a", "b"))


def test_a_member_that_cuts_tokens_stands_beside_those_that_read_them(project):
    crf = load_tagger(Path("runs/crf/taggers/wide"))
    members = {"mine": finding(N=r"\d+", X=r"Paris\. Then"), "crf": crf}
    text = "Room B12 is in Lima. She moved to Paris. Then she left."
    found = named(Extractor.from_taggers(members, method="union").extract(text))
    assert any("12" in string for string, _ in found)
    assert found[-1][0] == "Paris. Then"
    found = named(Extractor.from_taggers(members).extract("She moved to Paris with ab12."))
    assert found == [("Paris", "LOC"), ("12", "N")]


@pytest.mark.parametrize("options", [{}, {"types": WANTED}, {"k": 2}, {"prefer": "spacy-sm"}])
def test_once_fitted_it_gives_what_project_gives_on_the_saved_output(systems, options):
    texts, saved, live = systems
    with quietly():
        extractor = Extractor.from_taggers(live, **options).fit(texts)
        assert places(extractor, texts) == places_in(ensemble.project(saved, **options)) != []


def test_a_few_labels_give_probabilities_and_the_stack_that_fit_gives(systems):
    texts, saved, live = systems
    gold = ensemble.read(SAMPLE / "dev.conll")
    some = gold.take(np.arange(gold.corpus.sentence_bounds[60]))
    with quietly():
        extractor = Extractor.from_taggers(live, types=WANTED).fit(texts, some)
        merged = ensemble.project(saved, combiner=ensemble.fit(saved, some, types=WANTED))
    found = list(extractor.extract_all(texts[60:]))
    assert extractor.combiner.method == "stack"
    assert places(extractor, texts) == places_in(merged) != []
    assert all(0 < entity.probability < 1 for entity in found)


@pytest.mark.parametrize("form", ["tokens", "text"])
def test_the_gold_alone_is_enough_to_fit_on(form):
    members = {"right": finding(PER="Ada"), "a": finding(PER="left"), "b": finding(PER="left")}
    gold = [[("Ada", "B-PER"), ("left", "O"), (str(n), "O")] for n in range(60)]
    if form == "text":
        gold = [{"text": f"Ada left {n}", "spans": [[0, 3, "PER"]]} for n in range(60)]
    extractor = Extractor.from_taggers(members)
    assert named(extractor.extract("Ada left")) == [("left", "PER")]
    with quietly():
        assert named(extractor.fit(gold=gold).extract("Ada left")) == [("Ada", "PER")]


def test_a_combiner_from_saved_output_serves_live_members(systems):
    texts, saved, live = systems
    merged = ensemble.project(saved)
    assert places(Extractor.from_taggers(live, combiner=merged.combiner), texts) == places_in(
        merged
    )
    with pytest.raises(EnsembleError, match="missing: distilbert"):
        Extractor.from_taggers({"bert": live["bert"]}, combiner=merged.combiner)


@pytest.mark.parametrize("options", [{}, {"k": 3}, {"method": "span"}, "fitted"])
def test_a_paid_member_reads_last_and_is_spared_what_it_could_not_change(systems, options):
    texts, _, live = systems
    read, seed = [], None

    def paid(text):
        """It is one more system while `seed` is None, and then answers at random."""
        read.append(text)
        if seed is None:
            return live["spacy-sm"](text)
        chance, words = (
            random.Random(f"{seed} {text}"),
            [m.span() for m in re.finditer(r"\w+", text)],
        )
        spans, first = [], chance.randrange(3)
        while (last := first + chance.randrange(4)) < len(words):
            spans.append(
                (words[first][0], words[last][1], chance.choice(WANTED), chance.random() ** 0.1)
            )
            first = last + chance.randrange(1, 4)
        return spans

    members = {"paid": {"model": paid, "cost": "paid", "labels": WANTED}}
    members |= {n: {"model": live[n], "labels": WANTED} for n in ("bert", "distilbert", "spacy-md")}
    keywords = {"types": WANTED} | ({} if options == "fitted" else options)
    lazy, exact = (Extractor.from_taggers(members, exact=e, **keywords) for e in (False, True))
    if options == "fitted":
        lazy.fit(texts), exact.fit(texts)
    for seed in (None, 0, 1, 2, 3):  # noqa: B007
        expected = places(exact, texts)
        read.clear()
        assert places(lazy, texts) == expected
        assert 0 < len(read) < 0.97 * len(texts)


def test_a_paid_members_span_counts_where_it_runs_into_a_settled_sentence():
    patterns = {"a": "Ada", "b": "Ada K", "paid": r"Ada King\. Jones"}
    members = {n: {"model": finding(PER=p), "labels": ["PER"]} for n, p in patterns.items()}
    members["paid"]["cost"] = "paid"
    found = Extractor.from_taggers(members).extract("Ada King. Jones left.")
    assert named(found) == [("Ada King. Jones", "PER")]


def test_a_paid_member_with_a_type_of_its_own_reads_everything():
    members = {name: {"model": finding(PER="Ada"), "labels": ["PER"]} for name in "abc"}
    members["paid"] = {"model": finding(DRUG="aspirin"), "labels": ["PER", "DRUG"], "cost": "paid"}
    assert named(Extractor.from_taggers(members).extract("some aspirin")) == [("aspirin", "DRUG")]


def test_files_are_extracted_in_this_process(here):
    extractor = Extractor.from_taggers({"mine": finding(PER="Ada")})
    Path("a.txt").write_text("Ada left. " + "so " * 400_000 + "Ada")
    assert extractor.extract_files("a.txt", "out.jsonl").entities == 2
    with pytest.raises(EnsembleError, match="mine cannot be shared among processes"):
        extractor.extract_files("a.txt", "out.jsonl", jobs=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Extractor.from_taggers([finding()]), "`taggers` must be a dict"),
        (lambda: Extractor.from_taggers({"a": "dslim/bert-base-NER"}), "a: a str cannot be"),
        (lambda: Extractor.from_taggers({"a": {"kind": "crf"}}), "must be trained"),
        (lambda: Extractor.from_taggers({"a": {"model": len, "cots": 1}}), "Did you mean 'cost'"),
        (lambda: Extractor.from_taggers({"a": {"kind": "llm"}}), "which types to find"),
        (lambda: Extractor.from_taggers({"a": finding()}, k=2), "k is 2, with 1 tagger"),
        (lambda: Extractor.from_taggers({"a": finding()}, prefer="b"), "names no tagger"),
        (lambda: Extractor.from_taggers({"a": finding()}).fit("one text"), "a list of texts"),
        (lambda: Extractor.from_taggers({"a": finding()}).fit([" "]), "no words"),
        (lambda: Extractor.from_taggers({"a": finding()}).fit(), "nothing to learn from"),
    ],
)
def test_wrong_arguments_are_explained(call, message):
    with pytest.raises(EnsembleError, match=message):
        call()
