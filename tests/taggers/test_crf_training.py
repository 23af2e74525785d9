"""The CRF's own trainer."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from support import SAMPLE

import ensemble
from ensemble.common import progress
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import BIOES, TOKENS, TagSet, scheme_named
from ensemble.runs.models import learned_settings, load_tagger
from ensemble.scoring.scores import score
from taggers.crf import CrfTagger
from taggers.crf.adagrad import piece_bounds
from taggers.crf.examples import Examples
from taggers.crf.features import DEFAULT_FEATURES, Features
from taggers.crf.gradient import active_features, chain_gradient, feature_gradient, sum_weights
from taggers.crf.word_table import WordTable

TRAIN, DEV = (ensemble.read(SAMPLE / f"{split}.conll") for split in ("train", "dev"))
SCHEMES = [*map(scheme_named, ("BIO", "BIOES", "IO", "IOB1", "IOE2")), TOKENS]


def fitted(train, dev=None, **settings):
    tagger = CrfTagger(CrfTagger.Settings(**settings))
    tagger.fit(train, dev, None)
    return tagger


def examples_of(labels, features=DEFAULT_FEATURES):
    return Examples.of(labels, labels.codes() >= 0, BIOES, Features(features, 2))


def legal_paths(tagset, length):
    return [
        path
        for path in itertools.product(range(len(tagset)), repeat=length)
        if tagset.may_start[path[0]] and tagset.may_end[path[-1]]
        if all(tagset.may_follow[step] for step in itertools.pairwise(path))
    ]


def slow_loss(scores, transitions, paths, gold):
    """-log p(gold), by scoring every legal path."""
    paths = np.array([gold, *paths])
    totals = scores[np.arange(len(gold)), paths].sum(axis=1)
    totals += transitions[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    return np.logaddexp.reduce(totals[1:]) - totals[0]


def finite_differences(loss, point):
    steps = np.eye(point.size).reshape(-1, *point.shape) * 1e-5
    return np.reshape([loss(point + s) - loss(point - s) for s in steps], point.shape) / 2e-5


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: scheme.name)
@pytest.mark.parametrize("spread", [0.5, 3])
def test_the_gradient_is_that_of_the_likelihood_over_every_path(scheme, spread):
    random, tagset, bounds = np.random.default_rng(0), TagSet(scheme, "AB"), np.array([0, 3, 4, 8])
    parts = list(itertools.starmap(slice, itertools.pairwise(bounds)))
    paths = [legal_paths(tagset, length) for length in np.diff(bounds)]
    golds = [own[random.integers(len(own))] for own in paths]
    scores = random.normal(0, spread, (8, len(tagset))).astype(np.float32)
    transitions = random.normal(0, spread, (len(tagset),) * 2).astype(np.float32)

    def loss(scores, transitions):
        sequences = zip(parts, paths, golds, strict=True)
        return sum(slow_loss(scores[part], transitions, *own) for part, *own in sequences)

    legal = tagset.may_follow, tagset.may_start, tagset.may_end
    ours = chain_gradient(scores, transitions, np.concatenate(golds), bounds, legal)
    scores, transitions = scores.astype(float), transitions.astype(float)
    of_scores = finite_differences(lambda moved: loss(moved, transitions), scores)
    of_transitions = finite_differences(lambda moved: loss(scores, moved), transitions)
    assert ours[0] == pytest.approx(of_scores, abs=2e-4)
    assert ours[1] == pytest.approx(of_transitions, abs=2e-4)


def test_training_scores_tokens_as_prediction_does_and_sums_gradients_by_feature():
    random, names = np.random.default_rng(0), (*DEFAULT_FEATURES, "breaks", "citations")
    labels = DEV.take(np.arange(200))
    examples = examples_of(labels, names)
    matrix, tag_count = examples.matrix, len(examples.tagset)
    active, no_dropout = np.empty(10**5, dtype=np.uint32), np.zeros(10**5, dtype=np.float32)
    bounds = active_features(
        matrix.groups, matrix.group_bounds, matrix.features, no_dropout, no_dropout, active
    )
    weights = random.normal(size=(len(matrix.places), tag_count)).astype(np.float32)
    scores = np.zeros((200, tag_count), dtype=np.float32)
    sum_weights(weights, active, bounds, scores)
    model, seen = examples.weights(weights, weights[:tag_count]), np.unique(examples.codes)
    predicted = WordTable(Features(names, 2), model.attributes, model.states).scores(labels.corpus)
    assert scores[:, seen] == pytest.approx(predicted[:, seen], abs=1e-4)

    dense = np.zeros((200, len(weights)))
    dense[np.repeat(np.arange(200), np.diff(bounds)), active[: bounds[-1]]] = 1
    assert matrix.counts().tolist() == dense.sum(axis=0).tolist()
    slots = np.zeros(len(weights), dtype=np.uint32)
    rows, gradient = feature_gradient(scores, np.ones(200, np.float32), active, bounds, slots)
    assert np.allclose(gradient[np.argsort(rows)], dense.T @ scores, atol=1e-2)
    assert not slots.any()


def test_it_is_about_as_good_as_crfsuite(tmp_path):
    theirs = CrfTagger(CrfTagger.Settings(scheme="BIOES", iterations=40))
    theirs.fit(TRAIN, DEV, tmp_path)
    ours = fitted(TRAIN, scheme="BIOES")
    assert (
        score(ours.predict(DEV.corpus), DEV).f1 > score(theirs.predict(DEV.corpus), DEV).f1 - 0.02
    )


def test_the_seed_alone_decides_the_model():
    first, again, other = (fitted(DEV, seed=s).predict(TRAIN.corpus) for s in (1, 1, 2))
    assert np.array_equal(first.probabilities, again.probabilities)
    assert not np.array_equal(first.probabilities, other.probabilities)


def test_dev_widens_the_margin_only_where_recall_is_low_and_later_stages_keep_it(tmp_path):
    assert fitted(TRAIN, TRAIN).settings.recall_margin == 0
    # Both of these find few entities, but with words alone the wide margin loses F1.
    assert fitted(TRAIN, DEV, features=["words"], window=1).settings.recall_margin == 0
    keys = {"features": ["affixes"], "window": 1}
    ensemble.train(
        {
            "run": tmp_path,
            "data": {"train": TRAIN, "dev": DEV},
            "taggers": {"a": {"kind": "crf", **keys}},
        },
        final=True,
    )
    margins = [learned_settings(tmp_path / s / "a").recall_margin for s in ("taggers", "final")]
    assert margins == [4, 4]
    narrow = fitted(TRAIN, DEV, recall_margin=0, **keys)
    assert narrow.settings.recall_margin == 0
    wide = load_tagger(tmp_path / "taggers/a")
    assert score(wide.predict(DEV.corpus), DEV).f1 > score(narrow.predict(DEV.corpus), DEV).f1


@given(st.lists(st.tuples(st.integers(0, 90), st.integers(1, 90)), min_size=1, max_size=20))
def test_long_sentences_are_cut_into_short_pieces_and_never_within_a_span(gaps_and_lengths):
    edges = np.cumsum(gaps_and_lengths).reshape(-1, 2).tolist()
    corpus = Corpus.from_sentences([["a"] * edges[-1][1]])
    bounds = piece_bounds(examples_of(Annotation.from_spans(corpus, [(*e, "A") for e in edges])))
    assert (bounds[0], bounds[-1]) == (0, len(corpus))
    assert not any(start < cut < end for cut in bounds for start, end in edges)
    assert np.diff(bounds).max() <= 512 + 90


@pytest.mark.parametrize("spans", [[], [(0, 1, "A")]])
def test_one_token_is_enough_to_learn_from(spans):
    labels = Annotation.from_spans(Corpus.from_sentences([["a"]]), spans)
    assert fitted(labels, labels, scheme="BIOES").predict(labels.corpus).spans() == spans


def test_it_learns_many_types():
    sentences = [["see", f"w{n}", f"w{n}", "now"] for n in range(70)] * 5
    spans = [(4 * n + 1, 4 * n + 3, words[1]) for n, words in enumerate(sentences)]
    labels = Annotation.from_spans(Corpus.from_sentences(sentences), spans)
    assert fitted(labels, scheme="BIOES").predict(labels.corpus).spans() == labels.spans()


def test_ctrl_c_is_not_swallowed():
    def interrupt(step):
        if step.done == 1:
            raise KeyboardInterrupt

    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        fitted(DEV)


@pytest.mark.parametrize(
    "keys", [{"algorithm": "lbfgs"}, {"l1": 0.05}, {"l2": 0.05}, {"iterations": 150}]
)
def test_any_key_of_lbfgs_selects_crfsuite_with_its_defaults(keys):
    settings = CrfTagger.Settings(**keys)
    assert (settings.algorithm, settings.l1, settings.l2, settings.iterations) == (
        "lbfgs",
        0.05,
        0.05,
        150,
    )


@pytest.mark.parametrize(
    "keys", [{"algorithm": "adagrad"}, {"recall_margin": 1}, {"embeddings": "a"}]
)
def test_the_two_trainers_keys_do_not_mix(keys):
    with pytest.raises(ValidationError, match="Leave"):
        CrfTagger.Settings(l2=1, **keys)
