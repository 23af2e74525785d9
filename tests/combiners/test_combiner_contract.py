"""What holds for every method in the registry, another package's included."""

import gzip
import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    annotations,
    corpora,
    from_tags,
    predictions_of,
    quietly,
    seeing,
    untidy_annotations,
)

import ensemble
from ensemble.combiners.base import (
    FORMAT_VERSION,
    Combiner,
    Rule,
    combiner_class,
    learner,
    make_combiner,
    methods,
)
from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.overlaps import widest


@dataclass(frozen=True)
class Second(Rule):
    """Another package's rule, which no vote would imitate."""

    method = "second"

    def _combine(self, predictions):
        return predictions.members[self.taggers[1]]


@pytest.fixture(scope="module", autouse=True)
def plugin(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    (metadata := site / "second-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: second\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        f"[ensemble.combiners]\nsecond = {__name__}:Second\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        yield
    combiner_class.cache_clear()


@pytest.fixture(scope="module", params=[*methods(), "second"])
def combiner(request, simulated):
    predictions, gold = simulated([(0.9, 0.9), (0.7, 0.6), (0.5, 0.6)])
    if kind := learner(request.param):
        return kind.fit(predictions, gold if kind.needs_gold else None)
    return make_combiner(request.param, predictions.names)


def test_a_plugin_is_listed_and_does_its_own_work():
    assert list(methods())[-1] == "second"
    taggers = [[["O"]], [["B-X"]], [["O"]]]
    assert ensemble.project(taggers, method="second").tags() == [["B-X"]]
    with pytest.raises(EnsembleError, match="Did you mean 'second'"):
        ensemble.project(taggers, method="secnd")


def test_it_is_registered_under_its_own_name(combiner):
    assert combiner_class(combiner.method) is type(combiner)


@settings(max_examples=40)
@given(st.data())
def test_output_is_legal(combiner, data):
    corpus = data.draw(corpora())
    predictions, _ = predictions_of(*(data.draw(annotations(corpus, "XYZ")) for _ in range(3)))
    combined = combiner.combine(predictions)
    assert Annotation.from_spans(corpus, combined.spans()).spans() == combined.spans()
    if combined.scores is not None:
        assert len(combined.scores) == len(combined)
        assert ((combined.scores >= 0) & (combined.scores <= 1)).all()


@settings(max_examples=40)
@given(annotations(types="XYZ"))
def test_unanimous_input_comes_back(combiner, annotation):
    assert combiner.combine(predictions_of(*[annotation] * 3)[0]).spans() == annotation.spans()


@settings(max_examples=25, derandomize=True)
@given(st.data(), st.sampled_from([None, "flat", "nested", "any"]))
def test_the_result_covers_what_anyone_saw_and_obeys_its_policy(combiner, data, overlaps):
    corpus = data.draw(corpora())
    members = [data.draw(untidy_annotations(corpus, types="XY")) for _ in range(3)]
    combined = replace(combiner, overlaps=overlaps).combine(predictions_of(*members)[0])
    allowed = overlaps or widest(member.overlaps for member in members)
    assert widest([combined.overlaps, allowed]) == allowed
    assert Annotation.from_spans(corpus, combined.spans()).spans() == combined.spans()
    if combiner.method != "second":  # Its own tagger may not have been there.
        seen = Annotation.union(members).coverage
        assert combined.coverage.positions().tolist() == seen.positions().tolist()


def test_nested_spans_that_all_give_come_back(combiner):
    spans = [(0, 4, "X"), (0, 1, "Y"), (2, 4, "Y"), (2, 4, "X")]
    nested = Annotation.from_spans(Corpus.from_sentences([["w"] * 5]), spans)
    predictions, _ = predictions_of(*[nested] * 3)
    assert combiner.combine(predictions).spans() == spans
    assert replace(combiner, overlaps="flat").combine(predictions).overlaps == "flat"


def crowd(seed):
    """Records of the gold and of three taggers, each of whom skips some documents."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(["X", "Y"], 240)

    def record(number, skill):
        start, end = (1, 3) if rng.random() < skill else [(1, 2), (3, 4), (0, 0)][rng.integers(3)]
        tags = ["O"] * 4
        tags[start:end] = [f"{'BI'[n]}-{kinds[number]}" for n in range(end - start)]
        return {"id": f"d{number}", "tokens": ["in", f"N{number}", "Town", "now"], "tags": tags}

    taggers = {
        name: [record(n, skill) for n in range(240) if rng.random() < 0.85]
        for name, skill in zip("abc", (0.8, 0.7, 0.6), strict=True)
    }
    return [record(n, 1) for n in range(240)], taggers


def entities_by_id(method, gold, taggers, folder, silent=False):
    """Fits the method if it learns, and combines the taggers' files."""
    files = {}
    for name, records in {"gold": gold, **taggers}.items():
        files[name] = folder / f"{name}.jsonl"
        files[name].write_text("".join(json.dumps(record) + "\n" for record in records))
    labels = files.pop("gold")
    if silent:
        files["silent"] = seeing(ensemble.read(labels))
    with quietly():
        fitted = ensemble.fit(files, labels, method=method) if learner(method) else None
        result = ensemble.project(files, method=method, combiner=fitted)
    tokens = result.corpus.tokens
    return sorted((tokens[s - s % 4 + 1], s % 4, e - s, kind) for s, e, kind in result.spans())


@pytest.mark.parametrize("method", methods())
def test_the_order_of_documents_and_a_member_that_abstains_change_nothing(method, tmp_path):
    gold, taggers = crowd(seed=0)
    expected = entities_by_id(method, gold, taggers, tmp_path)
    assert len(expected) > 120
    rng = np.random.default_rng(1)
    shuffled = {name: rng.permutation(records) for name, records in taggers.items()}
    assert entities_by_id(method, gold, shuffled, tmp_path) == expected
    assert entities_by_id(method, gold, taggers, tmp_path, silent=True) == expected


def test_all_outside_stays_so(combiner):
    assert combiner.combine(predictions_of("O O", "O O", "O O")[0]).tags() == [["O", "O"]]


def test_every_token_gets_a_label_under_the_task_tokens(combiner):
    corpus = Corpus.from_sentences([["w"] * 3])
    members = (
        Annotation.from_spans(corpus, [(n, n + 1, label) for n, label in enumerate(labels)])
        for labels in ("XXO", "XYO", "XZO")
    )
    predictions, _ = predictions_of(*(replace(member, task="tokens") for member in members))
    [[agreed, disputed, spelt_as_outside]] = combiner.combine(predictions).tags()
    assert (agreed, spelt_as_outside) == ("X", "O")
    assert disputed in "XYZ"


def test_taggers_with_probabilities_scores_and_neither_mix(combiner):
    member = from_tags("B-X O")
    with_probabilities = replace(member, probabilities=np.array([[0.1, 0.9, 0], [1, 0, 0]]))
    mixed, _ = predictions_of(with_probabilities, replace(member, scores=np.array([0.8])), member)
    assert combiner.combine(mixed).tags() == [["B-X", "O"]]


def test_it_applies_the_label_map_that_it_remembers(combiner):
    renaming = replace(combiner, label_map={"b": {"P": "X"}, "c": {"Q": "X"}})
    predictions, _ = predictions_of("O B-X I-X", "O B-P I-P", "O B-Q I-Q")
    assert renaming.combine(predictions).spans() == [(1, 3, "X")]


def test_survives_save_and_load(combiner, simulated, tmp_path):
    combiner.save(tmp_path / "c.json")
    loaded = Combiner.load(tmp_path / "c.json")
    predictions, _ = simulated([(0.7, 0.7)] * 3, sentences=100, seed=1)
    assert loaded == combiner
    assert str(loaded) == str(combiner)
    assert (
        loaded.combine(predictions.select("cab")).spans() == combiner.combine(predictions).spans()
    )


def test_a_files_ending_is_obeyed_or_refused(combiner, tmp_path):
    combiner.save(tmp_path / "c.json.gz")
    saved = json.loads(gzip.decompress((tmp_path / "c.json.gz").read_bytes()))
    assert (saved["format_version"], saved["method"]) == (FORMAT_VERSION, combiner.method)
    assert Combiner.load(tmp_path / "c.json.gz") == combiner
    with pytest.raises(EnsembleError, match=r"cannot be written as \.csv"):
        combiner.save(tmp_path / "c.csv")
    assert not (tmp_path / "c.csv").exists()


def test_other_taggers_are_refused(combiner):
    with pytest.raises(EnsembleError, match="missing: c; not known to it: d"):
        combiner.require_taggers(["a", "b", "d"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": FORMAT_VERSION + 1}, f"has format version {FORMAT_VERSION + 1}"),
        ({"format_version": None}, "no format version"),
        ({"method": "magic"}, "not a combiner"),
        ({"taggers": 3}, "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(combiner, tmp_path, change, message):
    path = tmp_path / "c.json"
    combiner.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(EnsembleError, match=message):
        Combiner.load(path)
