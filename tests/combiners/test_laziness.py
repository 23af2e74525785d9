from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from support import annotations, corpora, from_tags, predictions_of

from ensemble.combiners.methods.span import SpanVote
from ensemble.combiners.methods.vote import Vote
from ensemble.combiners.methods.weighted import Weighted

NAMES = ("a", "b", "c", "d")


@st.composite
def combiners(draw):
    order = tuple(draw(st.permutations(NAMES)))
    weights = np.array(draw(st.lists(st.integers(1, 4), min_size=4, max_size=4)))
    shares = dict(zip(order, (weights / weights.sum()).tolist(), strict=True))
    k, scheme = draw(st.integers(1, 4)), draw(st.sampled_from(["BIO", "BIOES"]))
    choices = [Vote(order, k, scheme), SpanVote(order, k), Weighted(order, shares, k / 5)]
    return draw(st.sampled_from(choices))


@settings(max_examples=250)
@given(combiners(), corpora(), st.integers(1, 3), st.data())
def test_members_that_skip_the_decided_sentences_change_nothing(combiner, corpus, ran, data):
    opinions = data.draw(st.lists(annotations(corpus), min_size=1, max_size=3))
    members = [data.draw(st.sampled_from(opinions)) for _ in NAMES]
    undecided = combiner.undecided(predictions_of(*members)[0].select(NAMES[:ran]))
    sentence = np.cumsum(corpus.opens_sentence)
    read = np.flatnonzero(np.isin(sentence, sentence[undecided]))
    lazy = members[:ran] + [member.take(read).placed_in(corpus, read) for member in members[ran:]]
    assert (
        len({tuple(combiner.combine(predictions_of(*m)[0]).spans()) for m in (members, lazy)}) == 1
    )


def test_two_that_agree_leave_the_third_nothing_to_decide():
    so_far = predictions_of("B-X O B-X O", "B-X O O O")[0]
    trio = NAMES[:3]
    for combiner in (
        Vote(trio, 2),
        SpanVote(trio, 2),
        Weighted(trio, dict.fromkeys(trio, 0.33), 0.5),
    ):
        assert combiner.undecided(so_far).tolist() == [False, False, True, False]


@given(combiners(), st.lists(st.text("XYZ", min_size=4, max_size=4), min_size=1), st.integers(1, 3))
def test_a_decided_token_keeps_its_label_whatever_the_rest_say(combiner, tokens, ran):
    members = (from_tags(" ".join(f"B-{token[n]}" for token in tokens)) for n in range(4))
    predictions, _ = predictions_of(*(replace(member, task="tokens") for member in members))
    decided = ~combiner.undecided(predictions.select(NAMES[:ran]))
    leaders = [max(token[:ran], key=token[:ran].count) for token in tokens]
    if isinstance(combiner, Weighted):
        weights = [combiner.weights[name] for name in NAMES[:ran]]
        leaders = [
            max(t, key=lambda x, t=t: np.dot(weights, [y == x for y in t[:ran]])) for t in tokens
        ]
    [labels] = combiner.combine(predictions).tags()
    assert np.array(labels)[decided].tolist() == np.array(leaders)[decided].tolist()
