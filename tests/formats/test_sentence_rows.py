import pytest

from ensemble.common.errors import EnsembleError, EnsembleWarning

EXPECTED = "Faro/B-LOC , it's | NA won"
READ = {
    "pandas": ",id,tokens,ner_tags\n"
    """0,a,"['Faro', ',', ""it's""]","['B-LOC', 'O', 'O']"\n1,b,"['NA', 'won']","['O', 'O']"\n""",
    "NumPy": "tags;words\n"
    """['B-LOC' 'O' 'O'];"['Faro' ','\n 'it\\'s']"\n['O' 'O'];['NA' 'won']\n""",
    "JSON": '1\t["Faro", ",", "it\\u0027s"]\t["B-LOC", "O", "O"]\n2\t["NA", "won"]\t["O", "O"]\n',
    "spaces": "Faro , it's\tB-LOC O O\nNA won\tO O\n",
    "commas": 'sentence,word_labels\n"Faro , it\'s","B-LOC,O,O"\nNA won,"O,O"\n',
    "spaCy": "Faro|NNP|B-LOC ,|,|O it's|PRP|O\nNA|NN|O won|VBD|O\n",
}


@pytest.mark.parametrize("case", READ)
def test_reads(load, shown, case):
    assert shown(load(READ[case], "in.csv")) == EXPECTED


def test_integer_tags_and_no_tags(load, shown):
    content = "tokens,ner_tags\n['Faro' 'won'],[1 0]\n['NA'],[0]\n"
    assert shown(load(content, labels=("O", "B-LOC"))) == "Faro/B-LOC won | NA"
    assert shown(load("id,tokens\n7,['Faro' 'won']\n")) == "Faro/? won/?"


def test_gold_and_predicted_lists(load, shown):
    with pytest.warns(EnsembleWarning, match="gold from column 'gold', and not from 'pred'"):
        reading = load("text,gold,pred\nFaro won,B-LOC O,O O\n", as_gold=True)
    assert shown(reading) == "Faro/B-LOC won"


def test_lists_of_unequal_length(load, shown):
    content = "a b\tO O\nc d e\tO O\nf g\tB-X O\n"
    with pytest.raises(EnsembleError, match=":2: expected 2 lists of one length, found 3 and 2"):
        load(content)
    with pytest.warns(EnsembleWarning, match="skipped 1 bad row"):
        assert shown(load(content, skip_bad_rows=True)) == "a b | f/B-X g"


def test_a_token_s_own_list_is_no_sentence(load, shown):
    assert shown(load("Faro\t['a', 'b']\tB-LOC\nwon\t['c', 'd']\tO\n")) == "Faro/B-LOC won"
