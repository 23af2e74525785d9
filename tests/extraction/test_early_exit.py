from dataclasses import replace

import numpy as np
from support import annotated, from_tags, predictions_of

from ensemble.extraction.early_exit import fill_skipped, members_needed_to_exit, whole_segments


def test_members_that_agree_on_a_mistake_are_not_enough():
    right = from_tags(*["B-X O"] * 20, "B-X I-X")
    wrong = from_tags(*["B-X O"] * 21)
    dev, everything = predictions_of(wrong, wrong, right, right, right)[0], np.ones(42, dtype=bool)
    assert members_needed_to_exit(dev, right, everything, recall=0.8) == 2
    assert members_needed_to_exit(dev, right, everything, recall=0.9) == 3
    assert members_needed_to_exit(dev, right, everything, recall=0.99) is None


def test_a_stretch_ends_with_its_sentence_and_at_the_gate():
    corpus = annotated("a b c d", "e f").corpus
    plausible, marked = np.array([[1, 0, 1, 1, 1, 1], [0, 0, 0, 1, 0, 0]], dtype=bool)
    assert whole_segments(marked, plausible, corpus).tolist() == [0, 0, 1, 1, 0, 0]


def test_a_member_defers_only_where_it_skipped():
    own, other = from_tags("B-Y O", "O O"), from_tags("B-X I-X", "O B-X")
    own, other = (replace(a, probabilities=np.eye(3)[a.codes()]) for a in (own, other))
    completed = fill_skipped(own, other, np.array([0, 0, 1, 1], dtype=bool))
    assert completed.tags() == [["B-Y", "O"], ["O", "B-X"]]
    assert completed.probabilities.argmax(axis=1).tolist() == completed.codes().tolist()
