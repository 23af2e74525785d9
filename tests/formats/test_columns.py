import pytest

from ensemble.common.errors import EnsembleError, EnsembleWarning

FARO = "Faro/B-LOC rests"
GAP = "\t_" * 7
READ = {
    "padded": ("  Faro    B-LOC \nrests   O\n", FARO),
    "doubled tabs": ("Faro\t\tB-LOC\t\nrests\tO\n", FARO),
    "one row with spaces": ("Faro\tB-LOC\nrests O\nwell\tO\n", f"{FARO} well"),
    "spaces, then a tab": ("".join(f"{c} NN\tO\n" for c in "abcdefghij"), "a b c d e f g h i j"),
    "only tokens with spaces": ("a b\tO\nc d\tO\ne f\tO\n", "a b c d e f"),
    "numbers as tokens": ("1999 CD O\n2000 CD B\n", "1999 2000/B"),
    "sentence ids": ("s1 a O\ns1 b O\ns1 c O\n\ns2 d O\n", "a b c | d"),
    "no header below rows": ("a Who\nb Who\ntext Tag\nc O\n", "a/B-Who b/I-Who text/B-Tag c"),
    "a sparse column": ("Faro\tx\tB-LOC\nrests\t\tO\nwell\t\tO\n", f"{FARO} well"),
    "tab-only line": ("a\tO\n\t\nb\tO\n", "a | b"),
    "space in a token": ("Vila Real\tB-LOC\n \tO\nis\tO\n", "Vila Real/B-LOC   is"),
    "unicode spaces": ("a\xa0b B\n\xa0 O\n\u2028 O\nc\x85d O\n", "a\xa0b/B \xa0 \u2028 c\x85d"),
    "quotes": ('"\tO\nhi\tO\n"\tO\n""\tO\n', '" hi " ""'),
    "only doubled quotes": ('""""\tO\n","\tO\n', '"""" ","'),
    "hashes": ("# O\n#1 O\n\n#newdoc O\n#Faro B-LOC\n", "# #1 | #newdoc #Faro/B-LOC"),
    "hashtag with a bare type": ("#Faro\tLOC\nrests\tO\n", "#Faro/B-LOC rests"),
    "comments": ("# id = 7\n# text = Faro O\nFaro\tB-LOC\n# note\nrests\tO\n", FARO),
    "block of comments": ("# Title\n#\n# by me\n####\nFaro B-LOC\nrests O\n", FARO),
    "header": ("Word POS NER\nFaro NN B-LOC\nrests VB O\n", FARO),
    "title and header": ("My data\n\ntag\ttoken\nB-LOC\tFaro\nO\trests\n", FARO),
    "header repeated": ("word tag\nFaro B-LOC\nword tag\nrests O\n", FARO),
    "header's words as tokens": ("word O\ntag O\n", "word tag"),
    "joined files": ("\ufeffa O\n\n\ufeffb O\n", "a | b"),
    "numbered rows": ("1\tFaro\tB-LOC\t-\n2\trests\tO\t-\n", FARO),
    "tags first": ("B-LOC Faro\nO rests\n", FARO),
    "Label Studio": ("Faro -X- _ B-Old Town\nrests -X- _ O\n", "Faro/B-Old Town rests"),
    "banners, untagged": ("###MEDLINE:1\n\n#Faro\n#\n", "#Faro/? #/?"),
    "placeholders": ("word\tner\nFaro\t_\nrests\t_\n", "Faro/? rests/?"),
    "chunks": ("Faro NN B-NP B-LOC\nrests VB B-VP O\n", FARO),
    "bare types": ("Vila LOC\nReal LOC\nhas O\nEDP ORG\n", "Vila/B-LOC Real/I-LOC has EDP/B-ORG"),
    "bare prefixes": ("a X B\nb X I\nc X O\nd X I\n", "a/B b/I c d/B"),
    "neighbours": ("a U-x-y\nb U-x-y\nc B-x-y\nd L-x-y\n", "a/B-x-y b/B-x-y c/B-x-y d/I-x-y"),
    "IOB1": ("a I-X\nb B-X\nc I-X\n", "a/B-X b/B-X c/I-X"),
    "only tags": ("B-LOC\nO\n", "/B-LOC "),
    "only tokens": ("I\nsaw\nA,B\nthen\n", "I/? saw/? A,B/? then/?"),
    "parts of speech": ("Io PE\nvado V\na E\nil RD\nbar S\n", "Io/? vado/? a/? il/? bar/?"),
    "a token like JSON": ('{"a"\tO\nb\tO\n', '{"a" b'),
    "tokens with commas": ("a,B O\nI; O\n", "a,B I;"),
}


@pytest.mark.parametrize("case", READ)
def test_reads(load, shown, case):
    content, expected = READ[case]
    assert shown(load(content)) == expected


@pytest.mark.parametrize(
    "heading",
    ["Our corpus, second version\n\n", "Palavra Etiqueta\n", "Palavra ner_label\n", "#\n"],
)
@pytest.mark.parametrize("tag", ["B-LOC", "LOC"])
def test_an_unknown_heading_is_passed_over_aloud(load, shown, heading, tag):
    with pytest.warns(EnsembleWarning, match="in.conll:1: took .* for a heading"):
        assert shown(load(f"{heading}Faro {tag}\nrests O\nwell O\n")) == f"{FARO} well"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a X O\nb X O\n(2001)\nc X O\n", ":3: expected 3 columns, found 1"),
        ("a\nb O\nc O\n", ":1: expected 2 columns"),
        ("a O\n#\nb O\n", ":2: expected 2 columns"),
        ("a X O\n\n# O\nb X O\n", ":3: expected 3 columns"),
        ("a O\n# 1 O\nb O\n", ":2: expected 2 columns, found 3"),
        ("a\tLOC\nb\tO\nVila Real\nc\tO\n", ":3: expected 2 columns"),
        ("a B-X\nb O\nc I-\n", ":3: 'I-' is not a tag"),
        ("a B-X\nb I-X\nc O\nd X\n", ":4: 'X' is not a tag"),
        ("a B-X\nb O\n\n#c X\n", ":4: 'X' is not a tag"),
        ("a B-X\nb 0\nc 0\nd 0\n", ":2: '0' is not a tag"),
        ("B-X we\n" * 20 + "X a\n", ":21: 'X' is not a tag"),
        ("a 0\nb 1\n", ":1: the tag is the number 0"),
    ],
)
def test_refuses_with_the_line(load, content, message):
    with pytest.raises(EnsembleError, match=f"in.conll{message}"):
        load(content)


def test_skips_and_counts_bad_rows(load, shown):
    with pytest.warns(EnsembleWarning, match="skipped 2 bad rows, the first on line 2"):
        reading = load("Faro B-LOC\nx\nrests O\ny z O\n", skip_bad_rows=True)
    assert (shown(reading), reading.skipped) == (FARO, (2, 4))


def test_documents_columns_and_lines(load):
    corpus = load(
        "-DOCSTART- -X- O\n\na DT O\n-DOCSTART-\nb NN O\n# newdoc id = z\nc VB O\n"
    ).corpus
    assert [(d.id, d.start) for d in corpus.documents] == [("in-1", 0), ("in-2", 1), ("z", 2)]
    assert (corpus.columns, corpus.lines.tolist()) == ((["DT", "NN", "VB"],), [3, 5, 7])


def test_chosen_columns_and_labels(load, shown):
    content = "x 1 Faro O\ny 0 rests O\n"
    assert shown(load(content, token_column="3", tag_column=2, labels=("O", "B-LOC"))) == FARO
    assert shown(load("w mine z\nFaro B-LOC O\nrests O O\n", tag_column="mine")) == FARO
    with pytest.raises(EnsembleError, match="no column 9"):
        load(content, tag_column=9)


def test_the_sample_of_rows_cannot_be_all_blank(load):
    assert len(load("\na O\n" * 3000).corpus) == 3000


@pytest.mark.parametrize(
    "misc", ["NER={}", "SpaceAfter=No|name={}", "{}", "X=1 name={}", "L_X=1|NE={}"]
)
def test_conllu(load, shown, misc):
    rows = [
        "# newdoc id = d",
        f"1-2\tdel{GAP}\t_",
        f"1\tde{GAP}\t",
        f"2\t#{GAP}\t{misc.format('B-LOC')}",
        f"2.1\tgone{GAP}\t_",
    ]
    reading = load("\n".join(rows))
    assert (shown(reading), reading.corpus.documents[0].id) == ("de #/B-LOC", "d")


def test_conllu_with_tags_elsewhere_or_none(load, shown):
    content = "1\tFaro\t_\t_\tB-LOC\t_\t_\t_\t_\tEntity=(e1)|Mine=B-X\n"
    assert shown(load(content)) == "Faro/?"
    assert shown(load(content, tag_column="mine")) == "Faro/B-X"
    assert shown(load(content, tag_column="5")) == "Faro/B-LOC"


def test_conllu_does_not_lose_a_multiword_token_s_tag(load):
    with pytest.raises(EnsembleError, match=":2: a multiword token is tagged"):
        load(f"1\ta{GAP}\tNER=B-X\n2-3\tdel{GAP}\tNER=I-X\n2\tde{GAP}\t_\n3\tel{GAP}\t_\n")


def test_conllu_plus(load, shown):
    content = (
        "# global.columns = ID FORM UPOS CORPUS:NE\n"
        "1-2\tal\t_\t_\n1\ta\tADP\t_\n2\tel\tDET\tB-LOC\n3\tPrado\tPROPN\tI-LOC\n"
    )
    assert shown(load(content)) == "a el/B-LOC Prado/I-LOC"
    assert load(content, task="tokens").tagged().tags() == [["ADP", "DET", "PROPN"]]
