"""Which of several columns is read: gold or predicted, outer or inner, entities or labels."""

import re
from pathlib import Path

import pytest

from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.core.schemes import BIO
from ensemble.formats import read, write
from ensemble.formats.base import ReadOptions

GOLD, PREDICTED = ["B-PER", "I-PER", "O", "B-LOC"], ["B-PER", "O", "O", "O"]
INNER, FINE = ["O", "B-LOC", "O", "O"], ["B-actor", "I-actor", "O", "B-city"]
NONE, CHUNKS, NUMBERS = ["O"] * 4, ["B-NP", "I-NP", "B-VP", "B-NP"], ["1", "2", "3", "4"]
WORDS, POS = ["Ana", "Faro", "left", "Ayr"], ["NNP", "NNP", "VBD", "NNP"]
# The header, the columns, and those that are read as the tags and as the gold.
SEVERAL = {
    "conlleval": ("", [WORDS, POS, CHUNKS, GOLD, PREDICTED], PREDICTED, GOLD),
    "nothing predicted": ("", [WORDS, GOLD, NONE], NONE, GOLD),
    "two systems": ("", [WORDS, GOLD, NONE, PREDICTED], PREDICTED, GOLD),
    "named": ("word pred gold", [WORDS, PREDICTED, GOLD], PREDICTED, GOLD),
    "one named": ("word label y_pred", [WORDS, GOLD, PREDICTED], PREDICTED, GOLD),
    "gold by another name": ("word pred ana", [WORDS, PREDICTED, GOLD], PREDICTED, GOLD),
    "GermEval": ("", [NUMBERS, WORDS, GOLD, INNER], GOLD, GOLD),
    "GermEval, flat": ("", [NUMBERS, WORDS, GOLD, NONE], GOLD, GOLD),
    "GermEval, scored": ("", [NUMBERS, WORDS, GOLD, INNER, PREDICTED, NONE], PREDICTED, GOLD),
    "inner first": ("", [WORDS, INNER, GOLD], GOLD, GOLD),
    "coarse and fine": ("", [WORDS, GOLD, FINE], FINE, FINE),
    "HIPE": ("TOKEN NE-COARSE-LIT NE-FINE-LIT NE-NESTED", [WORDS, GOLD, FINE, INNER], GOLD, GOLD),
}


def table(header, columns, copies=5):
    rows = "".join(" ".join(cells) + "\n" for cells in zip(*columns, strict=True))
    copied = (re.sub("Ana|Faro|Ayr", r"\g<0>" + "x" * copy, rows) for copy in range(copies))
    return f"{header}\n" + "\n".join(copied)


@pytest.mark.parametrize("as_gold", [False, True])
@pytest.mark.parametrize("case", SEVERAL)
def test_of_several_columns_one_is_read_aloud(load, case, as_gold):
    header, columns, *expected = SEVERAL[case]
    with pytest.warns(EnsembleWarning, match="read the .* from column .*, and not from"):
        reading = load(table(header, columns), as_gold=as_gold)
    assert reading.tagged().tags()[0] == expected[as_gold]


def test_the_note_names_the_columns_and_a_choice_ends_it(load):
    content = table("", [WORDS, GOLD, PREDICTED], copies=1)
    with pytest.warns(EnsembleWarning, match="gold from column 2, and not from 3; `gold_column`"):
        load(content, as_gold=True)
    assert load(content, as_gold=True, tag_column=3).tagged().tags() == [PREDICTED]


@pytest.mark.parametrize("tags", [GOLD, NONE])
def test_chunks_are_no_rival_to_entities(load, tags):
    reading = load(table("", [WORDS, POS, CHUNKS, tags], copies=1), as_gold=True)
    assert (reading.tagged().tags(), reading.notes) == ([tags], ())


def test_hipe_s_sentences_and_documents(load, shown):
    reading = load(
        "TOKEN\tNE-COARSE-LIT\tMISC\n# hipe2022:document_id = a\n# hipe2022:date =\n"
        "St\tB-loc\tEndOfSentence\nAyr\tI-loc\tEndOfLine|EndOfSentence\nFin\tO\t_\n"
        "# document_id = b\nOui\tO\t_\n"
    )
    assert shown(reading) == "St/B-loc Ayr/I-loc | Fin | Oui"
    assert [document.id for document in reading.corpus.documents] == ["a", "b"]


LABELS = ["PRP", "#", "O", "O", ",", "S", "nsubj"]
TOKENS = ["It", "#", "o", "o", ",", "bar", "we"]


@pytest.mark.parametrize("name", ["a.conll", "a.csv", "a.tsv", "a.conllu", "a.jsonl"])
def test_any_text_is_a_token_s_label_and_reads_back(load, name):
    given = load(table("", [TOKENS, LABELS], copies=1), task="tokens").tagged()
    assert (given.corpus.tokens, given.tags()) == (TOKENS, [LABELS])
    write(given, Path(name), BIO)
    assert read(name, ReadOptions(task="tokens")).tagged().tags() == [LABELS]


def test_which_column_holds_the_labels_of_tokens(load):
    content = table("word pos tag", [WORDS, POS, GOLD])
    assert load(content, task="tokens").tagged().tags()[0] == POS
    assert load("1 Ana\n2 left\n", task="tokens").annotation is None
    with pytest.warns(EnsembleWarning, match="gold from column 2"):
        scored = load(table("", [WORDS, POS, [*POS[:3], "X"]]), task="tokens", as_gold=True)
    assert scored.tagged().tags()[0] == POS


def test_bare_labels_with_no_outside_name_the_task(load):
    with pytest.warns(EnsembleWarning, match="no tag is O.*`task`"):
        load(table("", [WORDS, POS]), tag_column=2)
    with pytest.raises(EnsembleError, match="`task`"):
        load("a DT\n. .\n", tag_column=2)


@pytest.mark.parametrize("column", [None, "upos", "XPOS", 8])
def test_conllu_s_labels_go_back_to_their_column(load, column):
    content = "1\tbus\tbus\tNOUN\tNN\t_\t0\troot\t_\t_\n\n"
    labels = load(content, task="tokens", tag_column=column).tagged()
    assert labels.tags() == [[{"XPOS": "NN", 8: "root"}.get(column, "NOUN")]]
    write(labels, Path("out.conllu"), BIO)
    assert Path("out.conllu").read_text() == content


def test_gold_from_a_column_of_predictions_is_read_aloud(load):
    with pytest.warns(EnsembleWarning, match="read the gold from column 'pred';"):
        load("token,pred\nFaro,B-LOC\n", as_gold=True)


def test_one_odd_number_does_not_make_a_numbering_the_tokens(load):
    rows = "".join(f"{number}\tword\tO\n" for number in [*range(1, 20), "20a"])
    assert set(load(rows).corpus.tokens) == {"word"}
