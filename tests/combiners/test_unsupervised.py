from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import annotations, corpora, from_tags, predictions_of

from ensemble.combiners.aligning import align_predictions
from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.defaults import fit_method
from ensemble.combiners.methods.span import SpanVote
from ensemble.combiners.methods.unsupervised import Unsupervised, ballots
from ensemble.combiners.methods.unsupervised.consistency import Consistency
from ensemble.combiners.methods.unsupervised.evidence import FRAGMENT, Evidence
from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus, Document
from ensemble.core.coverage import Coverage
from ensemble.scoring.scores import score

# Of a thousand words, the first hundred are an X and the next hundred a Y.
WORDS = np.random.default_rng(0).integers(0, 1000, 4000)
CORPUS = Corpus.from_sentences([list(map(str, row)) for row in WORDS.reshape(-1, 10)])


def tagging(chosen, types=WORDS // 100 % 2):
    starts = np.flatnonzero(chosen)
    return Annotation(CORPUS, starts, starts + 1, types[starts], ("X", "Y"))


def tagger(seed, recall=0.8, false=0.03, confusion=0.0):
    draws = np.random.default_rng(seed).random((2, len(WORDS)))
    types = (WORDS // 100 + (draws[1] < confusion)) % 2
    return tagging(draws[0] < np.where(WORDS < 200, recall, false), types)


GOLD = tagging(WORDS < 200)


def merged(*members):
    predictions, _ = predictions_of(*members)
    return Unsupervised.fit(predictions).combine(predictions)


def by_votes_alone(*members):
    predictions, _ = predictions_of(*members)
    return replace(Unsupervised.fit(predictions), consistency=Consistency()).combine(predictions)


def fitted(*members):
    return Unsupervised.fit(predictions_of(*members)[0])


def test_word_lists_that_rarely_overlap_add_up():
    lists = [tagging((first <= WORDS) & (first + 50 > WORDS)) for first in (0, 40, 70, 110, 150)]
    assert merged(*lists).spans() == GOLD.spans()


def test_the_silence_of_a_tagger_that_lacks_the_type_means_nothing():
    only_x = [own.select(own.type_ids == 0) for own in map(tagger, range(3))]
    members = [*only_x, tagging((WORDS >= 100) & (WORDS < 200))]
    assert fitted(*members).members["a"].silences["Y"] == 0
    assert score(merged(*members), GOLD).by_type["Y"].recall > 0.9


def test_better_taggers_rank_and_weigh_higher_and_beat_a_majority():
    members = [tagger(0, 0.95, 0.01), tagger(1, 0.9, 0.03), tagger(2, 0.7, 0.1)]
    members += [tagger(3, 0.5, 0.2), tagger(4, 0.3, 0.3)]
    rows = fitted(*members).explain().values()
    for column in ("f1", "X"):
        assert (figures := [row[column] for row in rows]) == sorted(figures, reverse=True)
    majority = SpanVote(tuple("abcde"), 3).combine(predictions_of(*members)[0])
    assert score(merged(*members), GOLD).f1 > score(majority, GOLD).f1 + 0.02


@pytest.mark.parametrize("words", [WORDS, WORDS * 0], ids=["telling words", "one word"])
@pytest.mark.parametrize(("taggers", "recall"), [(3, 0.7), (5, 0.6)])
def test_independent_slips_are_not_taken_for_special_knowledge(words, taggers, recall):
    corpus = replace(CORPUS, tokens=list(map(str, words)))
    members = [replace(tagger(n, recall, 0.04), corpus=corpus) for n in range(taggers)]
    agreed = SpanVote(tuple("abcde"[:taggers]), 2).combine(predictions_of(*members)[0])
    assert by_votes_alone(*members).spans() == agreed.spans()
    if not words.any():  # The words tell nothing, so they must change nothing.
        assert merged(*members).spans() == agreed.spans()
    gold = replace(GOLD, corpus=corpus)
    assert score(merged(*members), gold).f1 >= score(agreed, gold).f1


def test_precise_taggers_that_each_miss_much_add_up():
    members = [tagger(seed, 0.3, 0) for seed in range(4)]
    assert set(merged(*members).spans()) == {span for own in members for span in own.spans()}


def test_a_word_list_is_believed_where_a_tagger_with_as_many_lone_spans_is_not():
    def alone(extra):
        third = tagging((WORDS < 200) | extra)
        return fitted(tagger(0), tagger(1), third).members["c"].alone["X"]

    assert alone(WORDS // 100 == 4) > 0.7
    assert alone(np.arange(len(WORDS)) % 10 == 0) < 0.3


def test_a_word_list_outlasts_three_taggers_only_if_they_miss_most_of_it():
    taggers, unknown = [tagger(seed, 0.9, 0.005) for seed in range(3)], WORDS // 10 == 40

    def kept(word_list):
        return score(merged(*taggers, tagging(word_list)), tagging(unknown)).recall

    assert kept(unknown) == 1
    assert kept(unknown | (WORDS < 100)) < 0.1


def test_a_tagger_that_slips_keeps_the_type_that_only_it_gives():
    slips = tagger(2, 0.9, 0.1)
    others = [own.select(own.type_ids == 0) for own in (tagger(0), tagger(1))]
    scores = score(merged(*others, slips), GOLD).by_type
    assert scores["X"].precision > 0.95
    assert scores["Y"].recall == score(slips, GOLD).by_type["Y"].recall


def test_trust_differs_by_type():
    invents_y = tagging((WORDS < 200) | (WORDS // 100 == 3))
    votes = fitted(invents_y, tagger(0), tagger(1), tagger(2)).members["a"].votes
    assert votes["X"] > 1.5 * votes["Y"]


def test_copies_share_one_vote():
    good, poor = [tagger(seed) for seed in range(3)], tagger(9, 0.5, 0.2)
    assert merged(*good, *[poor] * 6).spans() == merged(*good, poor).spans()
    told = list(fitted(*good, poor, poor).blocks())
    assert [line for line in told if "errs" in str(line)] == [
        "e errs as d does, so they share a vote."
    ]


@pytest.mark.parametrize("prefer", [None, "good0", "poor0", "poor29"])
def test_any_number_of_duplicates_changes_no_score(prefer, tmp_path):
    good, poor = {f"good{seed}": tagger(seed) for seed in range(3)}, tagger(9, 0.5, 0.2)

    def result(members, prefer):
        predictions, _ = align_predictions(members)
        fit_method("unsupervised", predictions, None, prefer).save(tmp_path / "combiner.json")
        return Unsupervised.load(tmp_path / "combiner.json").combine(predictions)

    once = result(good | {"poor0": poor}, prefer and prefer.replace("29", "0"))
    often = result(good | {f"poor{n}": poor for n in range(30)}, prefer)
    assert often.spans() == once.spans()
    assert often.scores == pytest.approx(once.scores)


def test_a_duplicate_is_still_heard_where_it_differs_on_new_text():
    only_x = tagging(WORDS < 100)
    combiner = fitted(only_x, only_x, tagging((WORDS >= 100) & (WORDS < 200)))
    assert combiner.duplicates == {"b": "a"}
    predictions, _ = predictions_of("O O", "B-X O", "O B-Y")
    absent = predictions.members["a"].covering(Coverage.of_mask(np.array([False, True])))
    predictions = predictions.with_members([absent, *list(predictions.members.values())[1:]])
    assert combiner.combine(predictions).tags() == [["B-X", "B-Y"]]


def test_two_who_agree_throughout_on_a_few_disputes_have_two_votes():
    sloppy = GOLD.select(np.arange(len(GOLD)) >= 5)
    assert fitted(GOLD, GOLD, sloppy).duplicates == {}
    assert merged(GOLD, GOLD, sloppy).spans() == GOLD.spans()


def test_noise_is_not_taken_for_a_specialist():
    lists = [tagging((first <= WORDS) & (first + 110 > WORDS)) for first in (0, 90)]
    assert merged(*lists, tagger(0, 0.3, 0.3)).spans() == GOLD.spans()


def test_a_tagger_that_gives_nothing_changes_nothing():
    members = [tagger(seed) for seed in range(3)]
    assert (
        merged(*members, tagging(WORDS < 0), tagging(WORDS < 0)).spans() == merged(*members).spans()
    )


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        (["B-X O"], "B-X O"),
        (["O O", "O O"], "O O"),
        (["B-CHEM O", "O B-DIS"], "B-CHEM B-DIS"),
        (["B-X B-X", "B-X O", "B-X O"], "B-X O"),
        (["B-X O", "B-X O", "B-Y O"], "B-X O"),
        (["O B-X", "B-X I-X"], "B-X I-X"),
    ],
)
def test_tiny_inputs(members, expected):
    assert merged(*members).tags() == [expected.split()]


def test_seventy_taggers():
    members = {str(seed): tagger(seed, 0.4, 0.02) for seed in range(70)}
    predictions, _ = align_predictions(members)
    assert score(Unsupervised.fit(predictions).combine(predictions), GOLD).f1 > 0.98


def test_it_learns_whose_labels_to_take_under_the_task_tokens():
    right, rng = WORDS % 8, np.random.default_rng(1)

    def labelled(noise):
        wrong = (right + rng.integers(1, 3, len(WORDS))) % 8
        labels = np.where(rng.random(len(WORDS)) < noise, wrong, right)
        return replace(tagging(WORDS >= 0, labels), types=tuple("STUVWXYZ"), task="tokens")

    predictions, _ = predictions_of(*map(labelled, (0.5, 0.45, 0.4, 0.1, 0.05)))
    learned, voted = (
        (combiner.combine(predictions).type_ids == right).mean()
        for combiner in (Unsupervised.fit(predictions), SpanVote(predictions.names, 3))
    )
    assert learned > voted + 0.02


def test_a_sure_tagger_beats_two_that_doubt():
    scored = [("B-LOC", 0.34), ("B-LOC", 0.35), ("B-ORG", 0.999)]
    members = [replace(from_tags(tag), scores=np.array([own])) for tag, own in scored]
    assert merged(*members).tags() == [["B-ORG"]]


def test_scores_count_on_their_taggers_own_scale():
    members = [tagger(seed) for seed in range(3)]
    modest = replace(members[0], scores=np.full(len(members[0]), 0.3))
    assert merged(modest, *members[1:]).spans() == merged(*members).spans()


def test_a_near_miss_in_the_probabilities_counts_for_the_span():
    combiner, silent = (
        fitted(*(tagger(seed, 0.95) for seed in range(3))),
        from_tags("O").with_types(("X",)),
    )
    for chance, expected in ((0.01, "O"), (0.49, "B-X")):
        leaning = replace(silent, probabilities=np.array([[1 - chance, chance, 0]]))
        assert combiner.combine(predictions_of("B-X", leaning, leaning)[0]).tags() == [[expected]]


def test_a_sentence_alone_gets_what_it_gets_among_the_rest(monkeypatch):
    members = [tagger(seed, recall) for seed, recall in enumerate((0.9, 0.6, 0.4))]
    combiner, whole = fitted(*members), merged(*members)
    for sentence in np.arange(200).reshape(-1, 10):
        alone, _ = predictions_of(*(own.take(sentence) for own in members))
        assert combiner.combine(alone).spans() == whole.take(sentence).spans()
    monkeypatch.setattr(ballots, "_BLOCK_SPANS", 100)
    assert combiner.combine(predictions_of(*members)[0]).spans() == whole.spans()


def with_two_votes_on(word):
    """Five careless taggers, and an occurrence of the word that only two of them mark."""
    members = [tagger(seed, 0.8, 0.02) for seed in range(5)]
    places = np.flatnonzero(word == WORDS)[:1]
    for number, own in enumerate(members):
        chosen = np.isin(np.arange(len(WORDS)), own.starts)
        chosen[places] = number < 2
        members[number] = tagging(chosen)
    return predictions_of(*members)[0], places[0]


def test_a_words_other_occurrences_settle_a_close_vote():
    counts = np.bincount(WORDS)
    name, common_word = counts[:200].argmax(), 200 + counts[200:].argmax()
    for word, is_kept in ((name, True), (common_word, False)):
        predictions, place = with_two_votes_on(word)
        assert (place in Unsupervised.fit(predictions).combine(predictions).starts) == is_kept


def test_a_fitted_combiner_reads_each_sentence_without_regard_to_the_others():
    predictions, _ = predictions_of(*(tagger(seed, 0.6, 0.04) for seed in range(5)))
    combiner = Unsupervised.fit(predictions)
    whole, part = combiner.combine(predictions), np.arange(1000)
    assert whole.spans() != by_votes_alone(*predictions.members.values()).spans()
    assert combiner.combine(predictions.take(part)).spans() == whole.take(part).spans()


def test_word_rates_are_saved_as_hashes_and_load_again(tmp_path):
    corpus = replace(CORPUS, tokens=[f"name{word}" for word in WORDS])
    predictions, _ = predictions_of(*(replace(tagger(seed), corpus=corpus) for seed in range(3)))
    combiner = Unsupervised.fit(predictions)
    combiner.save(tmp_path / "combiner.json")
    assert len(combiner.consistency.rates["X"]) > 50
    assert "name" not in (tmp_path / "combiner.json").read_text()
    assert Unsupervised.load(tmp_path / "combiner.json") == combiner


def test_the_metric_trades_precision_for_recall():
    predictions, _ = predictions_of(*(tagger(seed, 0.8, 0.1) for seed in range(7)))
    fits = (Unsupervised.fit(predictions, metric=name) for name in ("f0.5", "f1", "f2"))
    strict, even, lenient = (len(combiner.combine(predictions)) for combiner in fits)
    assert strict < even < lenient


@settings(max_examples=50)
@given(corpora(), st.data())
def test_the_evidence_agrees_with_a_plain_loop(corpus, data):
    predictions, _ = predictions_of(*(data.draw(annotations(corpus)) for _ in range(3)))
    candidates = CandidateSpans.of(predictions)
    evidence = Evidence.of(candidates, np.ones(3))
    for row, (start, end) in enumerate(zip(candidates.starts, candidates.ends, strict=True)):
        kind = predictions.types[candidates.type_ids[row]]
        for column, member in enumerate(predictions.members.values()):
            met = [span for span in member.spans() if span.start < end and span.end > start]
            if not met:
                expected = (0, 0, 1)
            elif met[0] == (start, end, kind):
                expected = (1, 0, 0)
            else:
                is_part = start <= met[0].start and met[0].end <= end and met[0].type == kind
                expected = (0, FRAGMENT if is_part else 1, 0)
            found = (
                own[3 * row + column]
                for own in (evidence.support, evidence.conflict, evidence.silence)
            )
            assert tuple(found) == pytest.approx(expected)
    assert np.isfinite(Unsupervised.fit(predictions).combine(predictions).scores).all()


def seeing(member, mask):
    return member.covering(Coverage.of_mask(mask))


def test_a_member_that_abstains_everywhere_changes_no_score():
    members = [tagger(seed) for seed in range(3)]
    alone, joined = merged(*members), merged(*members, seeing(tagger(3), WORDS < 0))
    assert joined.spans() == alone.spans()
    assert joined.scores == pytest.approx(alone.scores)


def test_shuffling_sentences_changes_nothing():
    rng = np.random.default_rng(0)
    members = [seeing(tagger(n), np.repeat(rng.random(400) < 0.7, 10)) for n in range(5)]
    sentences = np.arange(len(WORDS)).reshape(-1, 10)[rng.permutation(400)]

    def shuffled(annotation):
        return Annotation.concatenate([annotation.take(sentence) for sentence in sentences])

    assert merged(*map(shuffled, members)).spans() == shuffled(merged(*members)).spans()


def test_those_who_were_absent_do_not_vote():
    first_half = np.arange(len(WORDS)) < 2000
    members = [GOLD, *(seeing(tagger(seed, 0.95), first_half) for seed in range(3))]
    assert score(merged(*members), GOLD).recall > 0.99


def test_an_inner_entity_is_no_rival_of_its_outer_one():
    corpus = Corpus.from_sentences([["Bank", "of", "Lima"]])
    outer, inner = (0, 3, "ORG"), (2, 3, "LOC")
    given = [[outer, inner], [outer, inner], [outer]]
    assert merged(*(Annotation.from_spans(corpus, own) for own in given)).spans() == [outer, inner]


def test_hundreds_of_annotators_make_a_file_that_grows_linearly():
    rng = np.random.default_rng(0)
    members = {
        str(n): seeing(tagger(n, 0.7), np.repeat(rng.random(400) < 0.03, 10)) for n in range(200)
    }
    predictions, _ = align_predictions(members)
    combiner = Unsupervised.fit(predictions)
    assert max(len(member.relevance) for member in combiner.members.values()) <= 20
    assert score(combiner.combine(predictions), GOLD).f1 > 0.9


def test_log_odds_are_positive_for_what_is_kept_and_cover_spans_that_nobody_gave():
    predictions, _ = predictions_of("B-X B-X O", "B-X O O", "B-X O O")
    candidates = CandidateSpans.of(predictions, np.array([[2], [3], [0]]))
    agreed, lone, unheard = Unsupervised.fit(predictions).log_odds(candidates)
    assert agreed > 0 > lone > unheard > -np.inf


def test_the_preferred_tagger_settles_a_tie():
    predictions, _ = predictions_of("B-X", "B-Y")
    assert not Unsupervised.fit(predictions).is_ranked
    for name, tag in (("a", "B-X"), ("b", "B-Y")):
        preferring = fit_method("unsupervised", predictions, None, name)
        assert preferring.combine(predictions).tags() == [[tag]]
    with pytest.raises(EnsembleError, match="names no tagger"):
        fit_method("unsupervised", predictions, None, "z")


def shifted(annotation, before=0, after=0):
    return replace(annotation, starts=annotation.starts - before, ends=annotation.ends + after)


def named(template, count=30):
    """A sentence for each of many names, and those names as spans."""
    corpus = Corpus.from_sentences([template.format(f"N{n}").split() for n in range(count)])
    starts = np.array([n for n, token in enumerate(corpus.tokens) if token.startswith("N")])
    return Annotation(corpus, starts, starts + 1, starts * 0, ("X",))


@pytest.mark.parametrize("greedy", [1, 2])
@pytest.mark.parametrize(
    ("template", "edges"),
    [("der {} und der Mann der sah", (1, 0)), ("so {} 's dog ran", (0, 1))],
)
def test_a_common_word_that_some_always_take_in_is_trimmed(template, edges, greedy):
    right = named(template)
    assert merged(*[shifted(right, *edges)] * greedy, right).spans() == right.spans()


def test_a_word_that_belongs_to_names_is_not_trimmed():
    short = named("on {} Street now")
    assert merged(short, shifted(short, after=1)).spans() == shifted(short, after=1).spans()


def test_trimming_is_saved_without_the_words_and_applies_to_other_text(tmp_path):
    right = named("der {} und der Mann der sah")
    fitted(shifted(right, 1), right).save(tmp_path / "c.json")
    assert '"der"' not in (tmp_path / "c.json").read_text()
    loaded, other = Unsupervised.load(tmp_path / "c.json"), named("Der {} kam", 1)
    predictions, _ = predictions_of(shifted(other, 1), other)
    assert loaded.combine(predictions).spans() == other.spans()
    longer, shorter = loaded.log_odds(loaded.candidates(predictions))
    assert longer < 0 < shorter


def test_taggers_that_stop_reading_abstain_on_the_rest():
    corpus = replace(CORPUS, documents=tuple(Document(str(n), n) for n in range(0, 4000, 500)))
    gold = replace(GOLD, corpus=corpus)
    cut = [gold.select(gold.starts % 500 < limit) for limit in (300, 320)]
    assert score(merged(*cut, gold), gold).recall > 0.98
    assert [own.habits.reach for own in fitted(*map(tagger, range(3))).members.values()] == [
        None
    ] * 3


def test_of_two_taggers_the_one_that_misses_less_wins_their_conflicts():
    good, poor = tagger(0, 0.97, 0.005), tagger(1, 0.7, 0.005, confusion=0.3)
    assert fitted(poor, good).is_ranked
    assert score(merged(poor, good), GOLD).f1 > score(good, GOLD).f1 - 0.01
    assert not fitted(tagger(0), tagger(1)).is_ranked


def test_two_that_share_their_errors_do_not_outvote_a_better_one():
    good, family = tagger(0, 0.98, 0.002), tagger(1, 0.85, 0.002, confusion=0.3)
    draws = np.random.default_rng(2).random((2, len(family)))
    kin = [replace(family, type_ids=(family.type_ids + (own < 0.07)) % 2) for own in draws]
    assert score(merged(*kin, good), GOLD).f1 > score(good, GOLD).f1 - 0.02


def test_a_name_that_all_mark_with_different_types_is_an_entity():
    assert merged("B-X O", "B-Y O", "B-Z O").tags() == [["B-X", "O"]]


@pytest.mark.parametrize("listed", ["O O O", "O O B-LOC"])
@pytest.mark.parametrize("others", ["O", "B-LOC"])
def test_a_word_list_does_not_drown_two_of_three_models(listed, others):
    found, missed = f"B-LOC O {others}", f"O O {others}"
    assert merged(found, found, missed, listed).spans()[0] == (0, 1, "LOC")
