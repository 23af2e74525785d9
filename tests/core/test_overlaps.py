"""Overlapping spans and coverage, each against its definition."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble import Annotation, Corpus
from ensemble.core.coverage import Coverage
from ensemble.core.overlaps import interval_join, resolve_overlaps

CORPUS = Corpus.from_sentences([["w"] * 12])
SPAN = st.tuples(st.integers(0, 8), st.integers(1, 4), st.sampled_from("XY"))
SPANS = st.lists(SPAN.map(lambda s: (s[0], s[0] + s[1], s[2])), max_size=8)


def overlap(a, b):
    return a[0] < b[1] and b[0] < a[1]


def cross(a, b):
    return a[0] < b[0] < a[1] < b[1] or b[0] < a[0] < b[1] < a[1]


def edges(spans):
    return np.array([span[:2] for span in spans], dtype=int).reshape(-1, 2).T


@given(SPANS)
def test_the_levels_are_flat_and_hold_every_span(spans):
    labels = Annotation.from_spans(CORPUS, spans)
    pairs = list(itertools.combinations(set(spans), 2))
    kind = "nested" if any(itertools.starmap(overlap, pairs)) else "flat"
    assert labels.overlaps == ("any" if any(itertools.starmap(cross, pairs)) else kind)
    assert {level.overlaps for level in labels.levels()} == {"flat"}
    assert sorted(Annotation.union(labels.levels()).spans()) == sorted(set(spans))


@given(SPANS, SPANS)
def test_spans_are_found_and_joined(wanted, spans):
    own, other = (Annotation.from_spans(CORPUS, s).with_types(("X", "Y")) for s in (wanted, spans))
    listed = other.spans()
    expected = [listed.index(span) if span in listed else -1 for span in own.spans()]
    assert other.index_of(own.starts, own.ends, own.type_ids).tolist() == expected
    joined = zip(*interval_join(own.starts, own.ends, other.starts, other.ends), strict=True)
    everything = itertools.product(enumerate(own.spans()), enumerate(listed))
    assert list(joined) == [(i, j) for (i, a), (j, b) in everything if overlap(a, b)]


@pytest.mark.parametrize(("allowed", "clash"), [("flat", overlap), ("nested", cross)])
@given(SPANS)
def test_each_span_stays_unless_it_clashes_with_an_earlier(allowed, clash, spans):
    kept = []
    for span in spans:
        kept.append(not any(clash(span, other) for other in itertools.compress(spans, kept)))
    assert resolve_overlaps(*edges(spans), np.arange(len(spans)), allowed).tolist() == kept


@given(SPANS, SPANS, st.sets(st.integers(0, 11)))
def test_coverage_is_a_set_of_tokens(seen, spans, taken):
    tokens = {token for start, end, _ in seen for token in range(start, end)}
    labels = Annotation.from_spans(CORPUS, spans).covering(Coverage.of(*edges(seen)))
    assert labels.coverage.positions().tolist() == sorted(tokens)
    assert set(labels.spans()) == {span for span in spans if set(range(*span[:2])) <= tokens}
    positions = np.array(sorted(taken), dtype=int)
    assert positions[labels.take(positions).coverage.positions()].tolist() == sorted(tokens & taken)
    twice = Annotation.concatenate([labels, labels]).coverage.positions().tolist()
    assert twice == sorted([*tokens, *(token + 12 for token in tokens)])
