"""Other libraries' own objects as live members."""

import json
import warnings
from pathlib import Path

import pytest
from small_models import fine_tuned_bert, flair_tagger, ruler_pipeline, small_gliner
from support import TOY, TOY_NAMES, quietly

import ensemble
from ensemble import EnsembleError, Extractor
from ensemble.formats.shared.standoff import as_marked

pytestmark = pytest.mark.xdist_group("torch")

TEXTS = [" ".join(sentence).replace(" .", ".") for sentence in TOY.corpus.sentences()]
LABELS = {"LOC": "location", "PER": "person"}


@pytest.fixture(scope="module")
def models(bert, tmp_path_factory):
    """The networks are untrained, so that their spans are many and differ."""
    import torch
    from transformers import pipeline

    torch.manual_seed(0)
    folder = fine_tuned_bert(tmp_path_factory.mktemp("tuned"), bert)
    names = {name: {"PER": "PERSON", "LOC": "GPE"}[type] for name, type in TOY_NAMES.items()}
    return {
        "bert": pipeline("ner", folder, aggregation_strategy="simple", device="cpu"),
        "spacy": ruler_pipeline(names),
        "gliner": small_gliner(bert),
        "flair": flair_tagger("stack"),
    }


def places(extractor, texts=TEXTS):
    return [(int(e.doc), e.start, e.end, e.type) for e in extractor.extract_all(texts)]


def saved_output(name, model, text):
    if name == "spacy":
        return model(text).to_json()
    found = model(text) if name == "bert" else model.predict_entities(text, list(LABELS.values()))
    return {"text": text, "entities": found}


@pytest.mark.parametrize("names", [["bert"], ["spacy"], ["gliner"], ["bert", "spacy", "gliner"]])
def test_live_members_give_what_their_saved_output_gives_through_project(models, names):
    saved = {n: [saved_output(n, models[n], text) for text in TEXTS] for n in names}
    with quietly():
        merged = ensemble.project(saved, types=list(LABELS))
        extractor = Extractor.from_taggers({n: models[n] for n in names}, types=list(LABELS))
        extractor.fit(TEXTS)
    expected = [(n, *span) for n, own in enumerate(as_marked(merged)) for span in own.spans]
    assert places(extractor) == expected != []


def test_a_flair_tagger_marks_the_words_that_it_marks_in_flair(models):
    """Its tags are ill-formed, and Flair joins those into spans otherwise than conlleval does."""
    from flair.data import Sentence

    extractor = Extractor.from_taggers({"flair": models["flair"]})
    for text in TEXTS[:9]:
        models["flair"].predict(sentence := Sentence(text))
        expected = "".join(span.text for span in sentence.get_spans("ner"))
        found = "".join(entity.text for entity in extractor.extract(text))
        assert found.replace(" ", "") == expected.replace(" ", "") != ""


def test_the_mixed_ensemble_is_exported_whole(models, tmp_path):
    extractor = Extractor.from_taggers(models, types=list(LABELS))
    loaded = ensemble.load(extractor.export(tmp_path / "shipped"))
    assert list(loaded.extract_all(TEXTS)) == list(extractor.extract_all(TEXTS)) != []


@pytest.mark.parametrize("name", ["bert", "gliner"])
def test_a_network_reads_every_part_of_a_text_of_many_subwords(models, name):
    member = {"model": models[name]} | (
        {"labels": LABELS, "threshold": 0} if name == "gliner" else {}
    )
    text = "qzxjkwvy a-b.c,d Darwin " * 120 + "ACGT/" * 700 + "ACGT" * 700 + " Darwin met Lima" * 5
    with warnings.catch_warnings(action="error", category=UserWarning):  # GLiNER's, if it cuts.
        starts = [entity.start for entity in Extractor.from_taggers({name: member}).extract(text)]
    assert {start // 480 for start in starts} >= set(range(6))
    assert starts[-1] > len(text) - 80


def test_spacy_reads_past_its_own_limit_and_gives_a_span_group():
    nlp = ruler_pipeline({"La Rioja": "LOC", "Rioja": "WINE"}, spans_key="mine")
    nlp.max_length = 1000
    member = {"model": nlp, "spans_key": "mine"}
    found = Extractor.from_taggers({"spacy": member}).extract("so " * 2000 + "La Rioja")
    assert [(entity.text, entity.type) for entity in found] == [
        ("La Rioja", "LOC"),
        ("Rioja", "WINE"),
    ]
    with pytest.raises(EnsembleError, match="fills no span group 'sc'"):
        Extractor.from_taggers({"spacy": member | {"spans_key": "sc"}}).extract("so")


@pytest.mark.parametrize("place", ["encoder", "backbone", "tokeniser"])
def test_a_gliner_models_own_code_runs_only_if_the_config_says_so(models, here, place, monkeypatch):
    models["gliner"].save_pretrained("model")
    config = json.loads(Path("model/gliner_config.json").read_text())
    own_code = {"auto_map": {"AutoModel": "absent.Model"}}
    if place == "encoder":
        config["encoder_config"] |= own_code
    elif place == "backbone":
        Path("backbone").mkdir()
        Path("backbone/config.json").write_text(json.dumps(config.pop("encoder_config") | own_code))
        config["model_name"] = "backbone"
    else:
        Path("model/tokenizer_config.json").write_text(json.dumps(own_code))
    Path("model/gliner_config.json").write_text(json.dumps(config))
    with pytest.raises(EnsembleError, match="has auto_map, and so would run its own code"):
        Extractor.from_taggers({"it": {"kind": "gliner", "model": "model"}}, types=["PER"])


def test_trust_in_a_models_code_does_not_travel_with_an_export(models, here, monkeypatch):
    models["gliner"].save_pretrained("model")
    member = {"kind": "gliner", "model": "model", "trust_remote_code": True}
    folder = Extractor.from_taggers({"it": member}, types=["PER"]).export("shipped")
    assert places(ensemble.load(folder))
    monkeypatch.setenv("ENSEMBLE_CACHE", str(here / "a colleague's"))
    with pytest.raises(EnsembleError, match="would run the code of"):
        places(ensemble.load(folder))
    # Nor does trust in another model of the same name serve.
    config = Path("model/gliner_config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"max_len": 50}))
    Extractor.from_taggers({"it": member}, types=["PER"]).export("theirs")
    with pytest.raises(EnsembleError, match="would run the code of"):
        places(ensemble.load(folder))


def test_a_model_that_takes_no_text_is_refused(models):
    with pytest.raises(EnsembleError, match="BertForTokenClassification cannot be a member"):
        Extractor.from_taggers({"bert": models["bert"].model})
