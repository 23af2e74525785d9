import json

import numpy as np
import pytest
from small_models import flair_tagger
from support import TOY, annotated, quietly

from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.runs.models import load_tagger, save_tagger
from ensemble.storage.files import files_in
from taggers.pretrained import PretrainedTagger
from taggers.pretrained.network import read_labels

pytestmark = pytest.mark.xdist_group("torch")


def opened(train=TOY, **settings):
    tagger = PretrainedTagger(PretrainedTagger.Settings(**settings))
    tagger.fit(train, None, None)
    return tagger


def test_a_published_tagger_joins_under_the_corpus_s_own_types():
    gold = annotated("Angela/B-person Merkel/I-person met German voters in Paris/B-place .")
    with pytest.warns(EnsembleWarning, match=r"train lacks \(ORG\)"):
        tagger = opened(
            gold,
            model="dslim/bert-base-NER",
            label_map={"PER": "person", "LOC": "place", "MISC": "O"},
        )
    predicted = tagger.predict(gold.corpus)
    assert predicted.spans() == gold.spans()
    assert predicted.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert predicted.probabilities[3, 0] > 0.9


def test_labels_that_are_only_numbered_are_named_by_the_map():
    labels = ["LABEL_0", "LABEL_1", "LABEL_2"]
    with pytest.raises(EnsembleError, match="no label O"):
        read_labels(labels, {})
    tagset, places = read_labels(labels, {"LABEL_2": "O", "LABEL_0": "B-X", "LABEL_1": "L-X"})
    assert dict(zip(tagset.tags, places, strict=True)) == {
        "O": 2, "B-X": 0, "I-X": -1, "E-X": 1, "S-X": -1
    }  # fmt: skip
    with pytest.raises(EnsembleError, match="Did you mean 'PER'"):
        read_labels(["O", "I-PER"], {"PERS": "person"})


def test_types_merge_with_their_probabilities():
    corpus = Corpus.from_sentences([["Lima"]])
    given = Annotation(
        corpus, *np.array([[0], [1], [1]]), ("GPE", "LOC"), np.array([[0.1, 0.2, 0, 0.7, 0]])
    )
    merged = given.renamed({"GPE": "LOC"})
    assert merged.spans() == [(0, 1, "LOC")]
    assert merged.probabilities[0] == pytest.approx([0.1, 0.9, 0])


@pytest.mark.parametrize("form", ["characters", "transformer"])
def test_a_flair_tagger_gives_flairs_tags_and_is_kept_without_its_pickle(form, bert, tmp_path):
    from flair.data import Sentence

    from ensemble.core.tags import decode_tags

    theirs = flair_tagger(form, bert)
    theirs.save(tmp_path / "model.pt")
    sentences = [Sentence(list(tokens)) for tokens in TOY.corpus.sentences()]
    theirs.eval().predict(sentences, force_token_predictions=True)
    tags = [token.get_label("ner").value for sentence in sentences for token in sentence]

    with quietly():
        tagger = opened(model=str(tmp_path / "model.pt"), library="flair")
    save_tagger(tagger, "pretrained", "", tmp_path / "ours")
    assert {file.suffix for file in files_in(tmp_path / "ours")} == {".json", ".safetensors"}
    loaded = load_tagger(tmp_path / "ours")
    assert (
        loaded.predict(TOY.corpus).spans() == decode_tags(TOY.corpus, tags).annotation.spans() != []
    )
    awkward = Corpus.from_sentences([["", "\u200b", " ", "a b", "ACGT" * 500, "Lima"]])
    assert len(loaded.predict(awkward).probabilities) == 6


def test_a_flair_tagger_of_parts_of_speech_gives_flairs_labels(tmp_path):
    from flair.data import Sentence

    theirs = flair_tagger("characters", labels=["NN", "-LRB-", "#", "E-X"])
    theirs.save(tmp_path / "model.pt")
    sentences = [Sentence(list(tokens)) for tokens in TOY.corpus.sentences()]
    theirs.eval().predict(sentences, force_token_predictions=True)
    with quietly():
        tagger = opened(model=str(tmp_path / "model.pt"), library="flair", scheme="TOKENS")
    assert tagger.predict(TOY.corpus).tags() == [[t.tag for t in s] for s in sentences]


def test_a_stored_flair_tagger_that_names_another_class_is_refused(tmp_path):
    from taggers.pretrained.flair_network import load_flair_tagger, save_flair_tagger

    save_flair_tagger(flair_tagger("characters"), tmp_path)
    stored = json.dumps(json.loads((tmp_path / "flair.json").read_bytes()))
    (tmp_path / "flair.json").write_text(stored.replace('"WordEmbeddings"', '"BytePairEmbeddings"'))
    with pytest.raises(EnsembleError, match="runs no code"):
        load_flair_tagger(tmp_path)
