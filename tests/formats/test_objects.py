"""Other libraries' objects, and the files that those libraries save."""

from pathlib import Path

import numpy as np
import pytest
from support import quietly

from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.formats.base import ReadOptions
from ensemble.formats.objects import read_object

WORDS, NAMES = [["Vila", "Real", "won"], ["NA"]], ("O", "B-LOC", "I-LOC")
TAGS, NUMBERS = [["B-LOC", "I-LOC", "O"], ["O"]], [[1, 2, 0], [0]]


def tags_of(value, **options):
    return read_object(value, "gold", ReadOptions(**options)).tagged().tags()


@pytest.fixture(scope="module")
def dataset():
    datasets = pytest.importorskip("datasets")
    tags = datasets.Sequence(datasets.ClassLabel(names=list(NAMES)))
    features = datasets.Features(tokens=datasets.Sequence(datasets.Value("string")), ner_tags=tags)
    return datasets.Dataset.from_dict({"tokens": WORDS, "ner_tags": NUMBERS}, features)


@pytest.fixture(scope="module")
def docs():
    spacy = pytest.importorskip("spacy")
    return [
        spacy.tokens.Doc(spacy.vocab.Vocab(), words, ents=tags, pos=["X"] * len(words))
        for words, tags in zip(WORDS, TAGS, strict=True)
    ]


@pytest.mark.parametrize(
    "value",
    [
        TAGS,
        NUMBERS,
        np.array([[-100, 1, -100, 2, 0], [-100, 0, -100, -100, -100]]),
        [list(map(np.int64, row)) for row in NUMBERS],
        [list(zip(*pair, strict=True)) for pair in zip(WORDS, TAGS, strict=True)],
        [{"tokens": tuple(w), "tags": np.array(n)} for w, n in zip(WORDS, NUMBERS, strict=True)],
        [("Vila Real won", {"entities": [(0, 9, "LOC")]}), ("NA", {"entities": []})],
    ],
)
def test_lists_arrays_and_records(value):
    assert tags_of(value, labels=NAMES) == TAGS


def test_a_pipeline_s_numpy_scores():
    span = {"entity_group": "LOC", "start": np.int64(0), "end": 4, "score": np.float32(0.5)}
    reading = read_object([{"text": "Faro won", "entities": [span]}], "bert", ReadOptions())
    assert reading.tagged().scores.tolist() == [0.5]


def test_empty_sentences_are_left_out_and_listed():
    reading = read_object([[], *TAGS, []], "gold", ReadOptions())
    assert (reading.tagged().tags(), reading.empty_sentences) == (TAGS, (1, 4))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (None, "a list of tags for each sentence, found NoneType"),
        (TAGS[0], "a list of tags for each sentence, found str"),
        (NUMBERS, "has no name\n.*`labels`"),
        (np.zeros((1, 2, 3)), "from_probabilities"),
        ([[{"start": 0, "end": 4, "label": "X"}]], "with their text"),
        ([{"text": "Faro", "spans": [[0, 9, "X"]]}], "1: the span 0-9 is not within"),
    ],
)
def test_a_wrong_argument_is_named(value, message):
    with pytest.raises(EnsembleError, match=f"(?s)^gold.*{message}"):
        tags_of(value)


def test_a_frame_with_a_token_or_a_sentence_a_row(here):
    pandas = pytest.importorskip("pandas")
    sentences = pandas.DataFrame({"tokens": WORDS, "ner_tags": TAGS})
    tokens = sentences.set_axis(["word", "tag"], axis=1).explode(["word", "tag"])
    tokens = tokens.rename_axis("sentence_id")
    tokens.reset_index().to_parquet("tokens.parquet")
    assert tags_of(sentences) == tags_of(tokens) == tags_of("tokens.parquet") == TAGS


def test_a_dataset_brings_its_label_names(dataset):
    assert tags_of(dataset) == tags_of(dataset.with_format("pandas")) == TAGS
    predicted = dataset.add_column("predictions", [[0, 0, 1], [0]])
    assert tags_of(predicted, as_gold=True) == TAGS
    with pytest.warns(EnsembleWarning, match="left 'ner_tags' unread"):
        assert tags_of(predicted) == [["O", "O", "B-LOC"], ["O"]]


def test_a_dataset_s_files(dataset, here):
    from datasets import DatasetDict

    dataset.to_parquet("test.parquet")
    splits = DatasetDict(train=dataset, test=dataset)
    splits.save_to_disk("saved")
    Path("saved/test/cache-0.arrow").write_bytes(
        next(Path("saved/test").glob("*.arrow")).read_bytes()
    )
    assert tags_of("test.parquet") == tags_of("saved/test") == TAGS
    for whole in (splits, "saved"):
        with pytest.raises(EnsembleError, match="has the splits t"):
            tags_of(whole)
    Path("cut.parquet").write_bytes(Path("test.parquet").read_bytes()[:-9])
    with pytest.raises(EnsembleError, match="not a whole Parquet"):
        tags_of("cut.parquet")


def test_spacy_s_docs_and_docbin(docs, here):
    from spacy.tokens import DocBin

    DocBin(docs=docs).to_disk("dev.spacy")
    assert tags_of(docs) == tags_of("dev.spacy") == TAGS
    assert tags_of(docs[0], task="tokens") == [["X", "X", "X"]]
    Path("cut.spacy").write_bytes(Path("dev.spacy").read_bytes()[:-9])
    with pytest.raises(EnsembleError, match="not a whole spaCy DocBin"):
        tags_of("cut.spacy")


def test_a_frame_whose_lists_are_strings():
    pandas = pytest.importorskip("pandas")
    for labels in ({"tags": ["B-LOC O"]}, {"entities": ['[[0, 4, "LOC"]]']}):
        assert tags_of(pandas.DataFrame({"text": ["Faro won"]} | labels)) == [["B-LOC", "O"]]


def test_a_list_of_paths_is_one_corpus(here):
    Path("a").write_text("Faro B-LOC\n")
    Path("b").write_text("won O\n")
    assert tags_of([Path("b"), "a"]) == [["O"], ["B-LOC"]]


@pytest.mark.parametrize("options", [{}, {"splitting": "lines"}, {"tag_column": "sc"}])
def test_a_doc_reads_as_its_json_does(options):
    nlp = pytest.importorskip("spacy").blank("en")
    docs = [nlp(text) for text in (" Vila  Real\nwon 🙂.\u00a0 Twice. ", "No, it's not.", "\n")]
    docs[0].ents = [docs[0].char_span(1, 11, "LOC")]
    docs[0].spans["sc"] = [docs[0].char_span(7, 11, "ORG")]
    docs[0].cats = {"sport": 1.0}
    docs[:2] = nlp.add_pipe("sentencizer").pipe(docs[:2])

    def facts(value):
        with quietly():
            labels = read_object(value, "gold", ReadOptions(**options)).tagged()
        corpus = labels.corpus
        records = [(record.text, record.fields) for record in corpus.records]
        return labels.spans(), corpus.sentences(), corpus.offsets.tolist(), records

    records = [doc.to_json() for doc in docs]
    assert facts(docs) == facts(
        [own.get("spans", {}) | own for own in records] if "tag_column" in options else records
    )
    assert facts(docs)[0]
