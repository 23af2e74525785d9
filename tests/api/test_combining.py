import json
from pathlib import Path

import pytest

import ensemble

GOLD = [["B-LOC", "I-LOC", "O"], ["B-PER"]]
CRF = [["B-LOC", "E-LOC", "O"], ["O"]]
FLAIR = [["B-LOC", "I-LOC", "B-PER"], ["B-PER"]]


def test_lists_and_files_mix(here):
    (here / "bert.conll").write_text("La O\nRioja O\nvotes O\n\nAda B-PER\n")
    result = ensemble.project([CRF, FLAIR, "bert.conll"], k=2)
    assert result.tags() == GOLD
    assert result.corpus.tokens == ["La", "Rioja", "votes", "Ada"]
    assert ensemble.evaluate(result, GOLD).f1 == 1


def test_search_names_its_taggers():
    found = ensemble.search_combos({"crf": CRF, "flair": FLAIR}, GOLD, method="vote")
    assert (found.best.taggers, found.best.f1, found.evaluated) == (("flair",), 0.8, 4)
    assert ensemble.search_combos([CRF, FLAIR], GOLD, method="vote").best.taggers == ("tagger2",)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([CRF, [["O", "O"], ["O"]]], r"tagger2 \(sentence 1, token 1\) opens a sentence of 2"),
        ([CRF, CRF[:1]], "is the end"),
        ([["B-LOC", "O"]], "a list of tags for each sentence"),
        ([[[1, 0]]], "in `labels`"),
        ([[0, 1]], "a list of tags for each sentence"),
        ([[["O"], [], ["O"]]], "sentence 2 is empty"),
        ([], "no predictions"),
        ("bert.conll", "no such file"),
    ],
)
def test_mistakes_are_our_errors(predictions, message):
    with pytest.raises(ensemble.EnsembleError, match=message):
        ensemble.project(predictions)


def test_iterators_do_as_well_as_lists():
    assert ensemble.project(iter([iter(GOLD), iter(GOLD)])).tags() == GOLD


def test_empty_sentences_do_not_change_a_score():
    assert ensemble.evaluate([[], *FLAIR], [[], *GOLD]).f1 == 0.8


@pytest.mark.parametrize(
    ("tags", "warning"),
    [
        (["B-GPE", "B-PERSON"], "label_map"),
        (["B", "O"], "types"),
    ],
)
def test_types_that_the_gold_spells_otherwise_are_warned_of(tags, warning):
    with pytest.warns(ensemble.EnsembleWarning, match=warning):
        ensemble.evaluate([tags], [["B-LOC", "B-PER"]])


def test_a_searchs_winner_applies_to_all_the_taggers_that_were_on_offer(here):
    taggers = {"crf": CRF, "flair": FLAIR}
    combiner = ensemble.search_combos(taggers, GOLD, method="vote").best.combiner
    combiner.save("combiner.json")
    for given in (combiner, "combiner.json", ensemble.Combiner.load("combiner.json")):
        assert ensemble.project(taggers, combiner=given).tags() == FLAIR


def test_a_fitted_combiner_remembers_its_label_map(here):
    taggers = {"crf": [["B-GPE", "I-GPE", "O"], ["B-PERSON"]], "flair": FLAIR}
    label_map = {"GPE": "LOC", "PERSON": "PER"}
    ensemble.fit(taggers, GOLD, method="span", label_map=label_map).save("combiner.json")
    assert ensemble.project(taggers, combiner="combiner.json").tags() == GOLD


def test_integer_tags_take_their_names_from_a_list_or_from_id2label():
    for labels in (["O", "B-X"], {1: "B-X", 0: "O"}, "O, B-X"):
        assert ensemble.project([[[1, 0]]], labels=labels).tags() == [["B-X", "O"]]


def test_strict_scores_drop_an_entity_that_is_ill_formed():
    predicted, gold = [["I-LOC", "O", "B-PER"]], [["B-LOC", "O", "B-PER"]]
    assert ensemble.evaluate(predicted, gold).recall == 1
    with pytest.warns(ensemble.EnsembleWarning, match="leaves out 1 entity"):
        assert ensemble.evaluate(predicted, gold, strict=True).recall == 0.5
        compared = ensemble.compare([predicted], gold, k=1, strict=True).to_json()
    assert (compared["recall"], compared["others"][0]["recall"]) == (1, 0.5)


def test_one_file_of_gold_and_predictions_is_scored_against_its_gold(here, cli):
    Path("both.tsv").write_text("La\tB-LOC\tO\nPaz\tI-LOC\tB-PER\nvotes\tO\tO\n")
    scored = ["evaluate", "both.tsv", "--gold", "both.tsv", "--json"]
    assert json.loads(cli(*scored).stdout)["f1"] == 0
    assert json.loads(cli(*scored, "--tag-column", 3, "--gold-column", 2).stdout)["f1"] == 0
    assert "is the gold" in cli(*scored, "--tag-column", 3).stderr


def test_the_same_file_comes_back_with_only_its_tags_changed(here, cli):
    template = "# id = 1\r\n1\tLa\t{}\tx\r\n2\tPaz\t{}\ty\r\n"
    for name, tags in {"a": ["O", "O"], "b": ["B-LOC", "I-LOC"], "c": ["B-LOC", "I-LOC"]}.items():
        Path(f"{name}.tsv").write_bytes(template.format(*tags).encode())
    files = ["a.tsv", "b.tsv", "c.tsv"]
    ensemble.write(ensemble.project(files), "out.tsv", format="same")
    printed = cli("project", *files, "--output-format", "same").stdout_bytes
    assert Path("out.tsv").read_bytes() == printed == Path("b.tsv").read_bytes()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ensemble.project([CRF], k="2"), "`k` must be a whole number from 1 up, not '2'"),
        (lambda: ensemble.project([CRF], combiner=3), "`combiner` must be a Combiner"),
        (lambda: ensemble.project([CRF], methd="span"), "Did you mean 'method'"),
        (lambda: ensemble.project([CRF], min_probability=0.5), "`min_probability` needs"),
        (lambda: ensemble.project(3), "`predictions` must be a list or a dict"),
        (lambda: ensemble.project([CRF], split="dev"), "`split` chooses among a run's"),
        (lambda: ensemble.fit([CRF], method="stack"), "`gold`"),
        (lambda: ensemble.fit([CRF], GOLD, metric="f3"), "Choose from: f1"),
        (lambda: ensemble.read(CRF, task="pos"), "`task` must be one of entities, tokens"),
        (lambda: ensemble.read([[1]], labels=[0, 1]), "`labels` must be a list of tags"),
        (lambda: ensemble.write(CRF, "out"), "`annotation` must be an Annotation"),
        (lambda: ensemble.write(ensemble.read(CRF), "out", format="same"), "`like`"),
        (lambda: ensemble.load(None), "`run` must be a path"),
        (lambda: ensemble.train({"taggers": {"a": {"kind": "crf"}}}), "`config`: data.train"),
    ],
)
def test_a_wrong_argument_is_named_as_python_spells_it(call, message, here):
    with pytest.raises(ensemble.EnsembleError, match=message) as raised:
        call()
    assert "--" not in str(raised.value)
