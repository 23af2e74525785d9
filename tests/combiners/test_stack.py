"""The stack: what it reads, what it holds out, and what the first release's stacks still give."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import annotated, annotations, corpora, predictions_of

from ensemble.combiners.base import Combiner
from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.logistic import fit_logistic
from ensemble.combiners.methods.stack import Stack
from ensemble.combiners.methods.stack.features import (
    FeatureBlock,
    Group,
    vote_features,
    word_features,
)
from ensemble.combiners.methods.stack.hashing import hash_word_features, hashed, with_hashed_keys
from ensemble.combiners.methods.stack.proposals import (
    TokenIndex,
    find_acronyms,
    learn_gazetteer,
    match_gazetteer,
    phrase_lengths,
)
from ensemble.combiners.methods.stack.training import train
from ensemble.common.errors import EnsembleWarning
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.tags import decode_tags
from ensemble.scoring.calibration import reliability
from ensemble.scoring.scores import score

VERSION_1 = Path(__file__).with_name("version-1")
"""A stack that release 0.1 fitted and saved, and a case with that release's output."""
VERSION_2 = Path(__file__).parents[1] / "release/stored/version-2/combiners/stack.json"
WORDS = st.sampled_from(["a", "A", "b", "c"])


@pytest.mark.parametrize("with_scores", [False, True])
def test_a_stack_of_version_1_gives_what_it_gave(with_scores, tmp_path):
    case = json.loads((VERSION_1 / "case.json").read_text())
    corpus = Corpus.from_sentences(map(str.split, case["tokens"]))
    a, b, c = (decode_tags(corpus, " ".join(t).split()).annotation for t in case["tags"].values())
    c = replace(c, probabilities=np.array(case["probabilities_of_c"], dtype=np.float32))
    if with_scores:
        a, b, c = (replace(m, scores=np.linspace(0, 1, len(m))) for m in (a, b, c))
    stack = Combiner.load(VERSION_1 / "stack.json")
    result = stack.combine(predictions_of(a, b, c)[0])
    assert list(map(list, result.spans())) == case["spans"]
    assert result.scores == pytest.approx(case["scores"], abs=1e-6)

    stack.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text())["format_version"] == 3
    assert Combiner.load(tmp_path / "again.json") == stack


def travels(seed, sentences=300):
    """Three taggers that each mark half of all names, of which only some are places."""
    rng = np.random.default_rng(seed)
    names = rng.choice(["Lima", "Soria", "Oslo", "Monday", "Easter"], sentences)

    def marking(marked):
        pairs = zip(names, marked, strict=True)
        return annotated(*(f"see {name}{'/B-LOC' * int(is_so)} now" for name, is_so in pairs))

    gold = marking(np.isin(names, ["Lima", "Soria", "Oslo"]))
    return predictions_of(*map(marking, rng.random((3, sentences)) < 0.4), gold=gold)


@pytest.fixture(scope="module")
def reader():
    return Stack.fit(*travels(0))


def test_it_reads_the_words_and_finds_known_names_that_no_tagger_gave(reader):
    predictions, _ = predictions_of(*[annotated("see Monday now", "see Oslo now")] * 3)
    assert reader.combine(predictions).spans() == [(4, 5, "LOC")]
    one = annotated("see Monday/B-LOC now", "see Lima/B-LOC now")
    predictions, _ = predictions_of(one, one, one.select(np.zeros(2, dtype=bool)))
    assert reader.combine(predictions).spans() == [(4, 5, "LOC")]


@pytest.mark.parametrize("is_old", [False, True])
def test_it_is_saved_whole_and_with_no_text(is_old, reader, tmp_path):
    stack = Combiner.load(VERSION_2) if is_old else reader
    stack.save(tmp_path / "stack.json")
    saved = (tmp_path / "stack.json").read_text()
    assert not re.search(r"lim|oslo|soria|monday|easter|\bsee\b|\bnow\b|=", saved, re.IGNORECASE)
    assert json.loads(saved)["format_version"] == 3
    assert len(stack.gazetteer) == 3
    assert list(stack.gazetteer) == sorted(stack.gazetteer)
    assert Combiner.load(tmp_path / "stack.json") == stack


def test_the_hash_is_the_one_that_saved_stacks_hold():
    assert hashed(["la paz"], 7) == ["043192534d5487db"]


def test_just_the_lexical_features_are_hashed():
    predictions, _ = predictions_of(annotated("in La/B-X=Y Paz/I-X=Y now"))
    candidates, index = CandidateSpans.of(predictions), TokenIndex.of(predictions.corpus)
    for block in (*vote_features(candidates, index), *word_features(candidates, index, {})):
        keys = hashed(block.names, 7) if block.group == Group.WORDS else block.names
        assert set(hash_word_features(dict.fromkeys(block.names, 1.0), 7)) == set(keys)


@given(
    corpora(st.sampled_from(["a", "A", "b", "a b"])),
    st.sets(st.sampled_from(["a", "b", "a b", "b a b", "a a b a"])),
)
def test_a_hashed_gazetteer_finds_every_use_of_its_phrases(corpus, phrases):
    gazetteer = with_hashed_keys({phrase: {"X": 1.0} for phrase in phrases}, 7)
    lengths = with_hashed_keys(phrase_lengths(phrases), 7)
    found = match_gazetteer(gazetteer, lengths, 7, TokenIndex.of(corpus), ("X",))
    assert found.spans[:2].T.tolist() == [
        [start, end]
        for first, last in corpus.sentence_ranges()
        for start in range(first, last)
        for end in range(start + 1, last + 1)
        if " ".join(corpus.tokens[start:end]).lower() in phrases
    ]


def test_other_documents_in_the_batch_change_nothing(reader):
    first, second = (travels(seed, 20)[0] for seed in (1, 2))
    pairs = zip(first.members.values(), second.members.values(), strict=True)
    together = reader.combine(predictions_of(*map(Annotation.concatenate, pairs))[0])
    alone = Annotation.concatenate([reader.combine(first), reader.combine(second)])
    assert together.spans() == alone.spans()
    assert together.span_probabilities == pytest.approx(alone.span_probabilities)


def test_it_says_when_the_words_are_missing(reader):
    tags = decode_tags(Corpus.from_sentences([["", ""]]), ["B-LOC", "O"]).annotation
    with pytest.warns(EnsembleWarning, match="fitted on words"):
        assert reader.combine(predictions_of(tags, tags, tags)[0]).spans() == tags.spans()


def test_it_learns_whom_to_trust_for_which_type(simulated):
    trust = Stack.fit(*simulated([(0.95, 0.3), (0.3, 0.95), (0.6, 0.6)])).explain()
    assert trust["a"]["X"] > trust["b"]["X"]
    assert trust["a"]["Y"] < trust["b"]["Y"]


def guessing(seed, sentences=400):
    """Two taggers that toss coins over words that never recur. The first knows when it is right."""
    rng = np.random.default_rng(seed)
    corpus = Corpus.from_sentences([f"{word:x}"] for word in rng.integers(2**40, size=sentences))
    gold, a, b = (
        Annotation.from_spans(corpus, [(n, n + 1, "XY"[kind]) for n, kind in enumerate(kinds)])
        for kinds in rng.integers(2, size=(3, sentences))
    )
    return replace(a, scores=np.where(a.type_ids == gold.type_ids, 0.9, 0.6)), b, gold


def test_it_learns_from_scores_and_says_when_they_are_missing():
    *members, gold = guessing(0)
    stack = Stack.fit(*predictions_of(*members, gold=gold))
    a, b, gold = guessing(1)
    assert score(stack.combine(predictions_of(a, b)[0]), gold).f1 > 0.7
    with pytest.warns(EnsembleWarning, match="the scores of a, now missing"):
        stack.combine(predictions_of(replace(a, scores=None), b)[0])


def test_what_it_has_memorised_does_not_flatter_its_probabilities():
    def unscored(seed):
        a, b, gold = guessing(seed)
        return predictions_of(replace(a, scores=None), b, gold=gold)

    dev, (predictions, gold) = unscored(0), unscored(1)
    stack = Stack.fit(*dev)
    assert stack.calibrated(*dev) == stack
    assert stack.calibrated(predictions, gold) != stack
    assert reliability(stack.combine(predictions), gold).error < 0.08


def test_it_looks_for_a_word_elsewhere_in_its_own_document_only():
    document = annotated("Soria/B-X", "soria/B-X", "Soria/B-Y", "Soria")
    predictions, _ = predictions_of(Annotation.concatenate([document, annotated("Soria/B-X")]))
    features = vote_features(CandidateSpans.of(predictions), TokenIndex.of(predictions.corpus))
    values = {f.names[0]: np.bincount(f.rows, f.values, 4).tolist() for f in features}
    assert values["elsewhere as this type"] == [0.25, 0.25, 0, 0]
    assert values["elsewhere as another"] == [0.25, 0.25, 0.5, 0]
    assert values["elsewhere as O"] == [0.25, 0.25, 0.25, 0]


def word_values(*members):
    """Returns each word feature's value for every candidate."""
    predictions, _ = predictions_of(*members)
    candidates = CandidateSpans.of(predictions)
    return {
        name: np.bincount(block.rows, block.values * (block.columns == n), len(candidates)).tolist()
        for block in word_features(candidates, TokenIndex.of(predictions.corpus), {})
        for n, name in enumerate(block.names)
    }


def test_it_sees_which_capitalised_words_its_document_also_has_in_lower_case():
    first = annotated("Bank/B-X of/I-X Lima/I-X Japan/I-X", "Bank/B-X or bank")
    values = word_values(Annotation.concatenate([first, annotated("Bank/B-X")]))
    assert values["share capitalised"] == [0.75, 1, 1]
    assert values["share in lower case elsewhere"] == [0.25, 1, 0]


def test_it_sees_the_votes_for_a_phrases_repeats_as_that_type():
    a, b = annotated("Lima/B-X Lima Lima/B-Y"), annotated("Lima Lima/B-X Lima")
    values = word_values(a, a, b, annotated("Lima Lima Lima"))
    assert values["mean votes of its repeats"] == [-0.125, 0.125, 0]
    assert values["most votes of its repeats"] == [0, 0.25, 0]
    assert values["pooled votes of its repeats"] == [0.25, 0.5, 0]


def test_it_learns_from_the_letters_inside_words_that_it_has_not_seen():
    def drugs(seed):
        rng = np.random.default_rng(seed)
        stems = rng.choice(["mycin", "stead"], 300)
        words = [f"{rng.integers(100, 999)}{stem}{rng.integers(100, 999)}" for stem in stems]
        everything = annotated(*(f"{word}/B-X" for word in words))
        nothing = everything.select(np.zeros(300, dtype=bool))
        return predictions_of(everything, nothing, gold=everything.select(stems == "mycin"))

    predictions, gold = drugs(1)
    assert score(Stack.fit(*drugs(0)).combine(predictions), gold).f1 == 1


def test_an_acronym_takes_its_long_forms_type_throughout_that_document():
    defining = annotated("WHO met", "World/B-X Health/I-X ( WHO ) who Lima/B-X ( Peru ) Peru")
    predictions, _ = predictions_of(Annotation.concatenate([defining, annotated("WHO")]))
    found = find_acronyms(CandidateSpans.of(predictions), TokenIndex.of(predictions.corpus))
    assert found.spans.T.tolist() == [[0, 1, 0], [5, 6, 0]]


@given(corpora(WORDS).flatmap(annotations), st.data())
def test_each_fold_is_looked_up_in_a_gazetteer_of_the_others(gold, data):
    corpus = gold.corpus
    folds = [data.draw(st.integers(-1, 2)) for _ in range(corpus.sentence_count)]
    fold_of = np.repeat(folds, np.diff(corpus.sentence_bounds))
    phrase_at = {
        (start, end): " ".join(corpus.tokens[start:end]).lower()
        for first, last in corpus.sentence_ranges()
        for start in range(first, last)
        for end in range(start + 1, last + 1)
        if fold_of[start] >= 0
    }
    expected = {}
    for (start, end), phrase in phrase_at.items():
        uses = {
            at for at, p in phrase_at.items() if p == phrase and fold_of[at[0]] != fold_of[start]
        }
        for kind, count in Counter(s.type for s in gold.spans() if s[:2] in uses).items():
            expected[start, end, gold.types.index(kind)] = round(count / (len(uses) + 0.5), 3)
    _, proposals = learn_gazetteer(gold, TokenIndex.of(corpus), fold_of)
    assert dict(zip(map(tuple, proposals.spans.T), proposals.strengths, strict=True)) == expected


@pytest.mark.parametrize("words_matter", [False, True])
def test_cross_validation_frees_the_words_only_where_they_help(words_matter):
    rng, rows = np.random.default_rng(0), np.arange(2000)
    words = rng.integers(400, size=2000)
    right = (words if words_matter else rng.integers(2, size=2000)) % 2 == 0
    features = FeatureBlock(Group.WORDS, list(map(str, range(400))), rows, words, np.ones(2000))
    weights, held_out = train([features], rows >= 0, right, rows // 400, {}, 1.0)
    untuned = fit_logistic(np.eye(400)[words], right, 0.5)
    growth = max(map(abs, weights.values())) / np.abs(untuned).max()
    assert growth > 2 if words_matter else growth < 0.5
    assert ((held_out > 0.5) == right).mean() == pytest.approx(0.5 + words_matter / 2, abs=0.04)


def test_the_sparse_solver_agrees_with_the_dense_one():
    rng, rows = np.random.default_rng(0), np.arange(500)
    dense = rng.random((500, 320)) * (rng.random((500, 320)) < 0.05)
    right = dense @ rng.normal(size=320) + rng.logistic(size=500) > 0
    features = [
        FeatureBlock(Group.COUNTS, [str(n)], rows, 0 * rows, v) for n, v in enumerate(dense.T)
    ]
    weights, _ = train(features, rows >= 0, right, rows // 250, {"0": 2.0}, 1.0)
    found = [weights.get(str(n), 0) for n in range(320)]
    assert found == pytest.approx(fit_logistic(dense, right, 1.0, 2 * np.eye(320)[0]), abs=0.02)
