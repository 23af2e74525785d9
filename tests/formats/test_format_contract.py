"""What every format in the table must do. A new one fails here until it has a sample."""

import json
from pathlib import Path

import pytest
from support import annotated, quietly

import ensemble
from ensemble.formats import FORMATS_BY_NAME, OUTPUT_FORMATS
from ensemble.formats.base import Format
from ensemble.storage.text import decompressed

LABELS = annotated("La/B-LOC Rioja/I-LOC votes .", "Ask Ana/B-PER Ruiz/I-PER .")
CHANGED = annotated("La Rioja/B-ORG votes .", "Ask Ana/B-PER Ruiz .")
READ_ONLY = {
    "sentences": "La|B-LOC Rioja|I-LOC votes|O .|O\nAsk|O Ana|B-PER Ruiz|I-PER .|O\n",
    "pubtator": "7|t|La Rioja votes.\n7|a|Ask Ana Ruiz.\n"
    "7\t0\t8\tLa Rioja\tLOC\t-\n7\t20\t28\tAna Ruiz\tPER\t-\n",
    "webanno": "#FORMAT=WebAnno TSV 3.3\n#T_SP=webanno.custom.Span|label\n\n"
    "1-1\t0-2\tLa\tLOC[1]\n1-2\t3-8\tRioja\tLOC[1]\n1-3\t9-14\tvotes\t_\n1-4\t14-15\t.\t_\n\n"
    "2-1\t16-19\tAsk\t_\n2-2\t20-23\tAna\tPER[2]\n2-3\t24-28\tRuiz\tPER[2]\n2-4\t28-29\t.\t_\n",
    "grobid": "<patent-document><description><p><bibl>La Rioja</bibl> votes .</p>"
    "<p>Ask <bibl>Ana Ruiz</bibl> .</p></description></patent-document>",
}
ENDINGS = [(name, suffix) for name in OUTPUT_FORMATS for suffix in FORMATS_BY_NAME[name].suffixes]
BINARY = {"datasets", "docbin"}


@pytest.fixture
def sample(here, name):
    format = FORMATS_BY_NAME[name]
    path = Path("sample" + "".join(format.suffixes[:1]))
    if format.suffixes:
        ensemble.write(LABELS, path, format=name)
    else:
        path.write_text(READ_ONLY[name])
    return path


def edges(annotation):
    return annotation.corpus.tokens, [span[:2] for span in annotation.spans()]


@pytest.mark.parametrize("name", FORMATS_BY_NAME)
def test_it_is_detected_and_can_be_named(sample, name):
    assert ensemble.check(sample).to_json()["files"][0]["format"] == name
    assert edges(ensemble.read(sample)) == edges(LABELS)
    assert edges(ensemble.read(sample, input_format=name)) == edges(LABELS)


@pytest.mark.parametrize("name", FORMATS_BY_NAME)
def test_it_is_patched_or_says_that_it_cannot_be(sample, name):
    output = f"changed{sample.suffix}"
    if type(FORMATS_BY_NAME[name]).patch is Format.patch:
        with pytest.raises(ensemble.EnsembleError, match=f"cannot be put in a {name} file"):
            ensemble.write(CHANGED, output, like=sample)
    else:
        ensemble.write(CHANGED, output, like=sample)
        assert ensemble.read(output).spans() == CHANGED.spans()


@pytest.mark.parametrize("name", OUTPUT_FORMATS)
@pytest.mark.parametrize("task", ["entities", "tokens"])
def test_it_keeps_documents_and_either_task(here, name, task):
    Path("in.conll").write_text("-DOCSTART-\n\nSoria B-X\nwon B-Y\n\n-DOCSTART-\n\nYes B-X\n")
    given = ensemble.read("in.conll", task=task)
    ensemble.write(given, "out", format=name)
    with quietly():
        back = ensemble.read("out", task=task)
    assert (back.spans(), back.corpus.document_bounds.tolist()) == (given.spans(), [0, 2, 3])


@pytest.mark.parametrize("compression", ["gz", "bz2", "xz", "zst"])
@pytest.mark.parametrize(("name", "suffix"), ENDINGS)
def test_a_compression_is_obeyed_or_refused(here, name, suffix, compression):
    plain, packed = Path(f"a{suffix}"), Path(f"b{suffix}.{compression}")
    if name in BINARY:
        with pytest.raises(ensemble.EnsembleError, match="compressed inside"):
            ensemble.write(LABELS, packed, format=name)
        return
    for path in (plain, packed):
        ensemble.write(LABELS, path, format=name)
    assert packed.read_bytes() != decompressed(packed.read_bytes()) == plain.read_bytes()
    assert ensemble.read(packed).spans() == LABELS.spans()


@pytest.mark.parametrize(
    ("output", "name"),
    [("a.parquet", "datasets"), ("a.spacy", "docbin"), ("a.TSV", "tsv"), ("a.testb", "columns")],
)
def test_the_ending_picks_the_format(here, output, name):
    ensemble.write(LABELS, output)
    assert ensemble.check(output).to_json()["files"][0]["format"] == name


@pytest.mark.parametrize("name", ["jsonl", "spans"])
def test_a_json_file_is_one_array(here, name):
    ensemble.write(ensemble.Annotation.concatenate([LABELS, LABELS]), "a.json", format=name)
    assert len(json.loads(Path("a.json").read_text())) == {"jsonl": 4, "spans": 2}[name]


@pytest.mark.parametrize(
    ("output", "options"),
    [
        ("a.xlsx", {}),
        ("a.pubtator", {}),
        ("a.conllup", {}),
        ("a.tar.gz", {}),
        ("a.parquet", {"format": "csv"}),
        ("a.conll", {"format": "jsonl"}),
        ("a.csv", {"like": "in.jsonl"}),
        ("a.json", {"like": "in.jsonl"}),
    ],
)
def test_an_ending_that_cannot_be_met_is_refused(here, output, options):
    ensemble.write(LABELS, "in.jsonl")
    with pytest.raises(ensemble.EnsembleError, match="cannot be written as"):
        ensemble.write(LABELS, output, **options)
    assert not Path(output).exists()


def test_a_docbin_keeps_the_text_and_its_spacing(here):
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    text = " La  Rioja votes.\n\nAsk Ana."
    ensemble.convert([{"text": text, "label": [[1, 10, "LOC"]]}], "a.spacy")
    (doc,) = DocBin().from_disk("a.spacy").get_docs(Vocab())
    assert (doc.text, [ent.text for ent in doc.ents]) == (text, ["La  Rioja"])
    assert [sentence.text.strip() for sentence in doc.sents] == ["La  Rioja votes.", "Ask Ana."]


NESTED = ensemble.Annotation.from_spans(LABELS.corpus, [*LABELS.spans(), (1, 2, "ORG")])


@pytest.mark.parametrize("name", OUTPUT_FORMATS)
def test_it_holds_overlaps_or_counts_them(here, name):
    if FORMATS_BY_NAME[name].holds_overlaps:
        ensemble.write(NESTED, "out", format=name)
        assert ensemble.read("out").spans() == NESTED.spans()
    else:
        with pytest.warns(ensemble.EnsembleWarning, match="left out 1 overlapping span"):
            ensemble.write(NESTED, "out", format=name)
        assert ensemble.read("out").spans() == LABELS.spans()


@pytest.mark.parametrize("name", [n for n, f in FORMATS_BY_NAME.items() if f.holds_overlaps])
def test_overlaps_are_patched_in_and_out(sample, name):
    if type(FORMATS_BY_NAME[name]).patch is not Format.patch:
        ensemble.write(NESTED, f"nested{sample.suffix}", like=sample)
        assert ensemble.read(f"nested{sample.suffix}").spans() == NESTED.spans()
        ensemble.write(CHANGED, f"flat{sample.suffix}", like=f"nested{sample.suffix}")
        assert ensemble.read(f"flat{sample.suffix}").spans() == CHANGED.spans()


@pytest.mark.parametrize("name", OUTPUT_FORMATS)
def test_it_never_shows_an_unlabelled_text_as_having_no_entities(here, name):
    records = [{"text": "No vote", "spans": None}, {"text": "Soria", "spans": [[0, 5, "LOC"]]}]
    with quietly():
        ensemble.convert(records, "out", format=name)
        back = ensemble.read("out")
    assert back.only_covered().corpus.tokens == ["Soria"]
    assert ("vote" in back.corpus.tokens) == FORMATS_BY_NAME[name].holds_abstentions
