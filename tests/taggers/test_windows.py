import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ensemble.core.corpus import Corpus
from ensemble.core.windows import plan_windows
from taggers.neural.windows import sample_windows, shuffled_batches


@given(
    st.lists(st.lists(st.integers(1, 10), min_size=1, max_size=80), min_size=1, max_size=4),
    st.integers(32, 70),
    st.sampled_from([0, 0.125, 0.25]),
)
def test_windows_fit_and_their_kept_parts_tile_each_sentence(sentences, size, overlap):
    corpus, costs = Corpus.from_sentences(sentences), np.concatenate(sentences)
    windows = plan_windows(corpus.sentence_bounds, costs, size, overlap)
    assert [t for w in windows for t in range(w.keep_start, w.keep_end)] == list(range(len(corpus)))
    for window in windows:
        assert window.start <= window.keep_start < window.keep_end <= window.end
        assert window.cost == costs[window.start : window.end].sum() <= size
        assert not corpus.opens_sentence[window.start + 1 : window.end].any()


def test_windows_overlap_so_that_kept_tokens_have_context():
    windows = plan_windows(np.array([0, 150]), np.ones(150, dtype=int), 64)
    assert [w[:4] for w in windows] == [(0, 64, 0, 56), (48, 112, 56, 104), (96, 150, 104, 150)]


def test_with_no_overlap_windows_are_plain_chunks():
    windows = plan_windows(np.array([0, 150]), np.ones(150, dtype=int), 64, overlap=0)
    assert [w[:4] for w in windows] == [(0, 64, 0, 64), (64, 128, 64, 128), (128, 150, 128, 150)]


def test_an_epoch_has_every_window_with_an_entity_and_a_share_of_the_rest():
    windows = plan_windows(np.arange(101), np.ones(100, dtype=int), 32)
    codes = (np.arange(100) < 10).astype(int)
    rng = np.random.default_rng(0)
    batches = shuffled_batches(sample_windows(windows, codes, 2.0, rng), 8, rng)
    starts = sorted(window.start for batch in batches for window in batch)
    assert (starts[:10], len(set(starts))) == (list(range(10)), 30)
