"""Documents join by id, else by equal text, else by order."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import annotated, quietly

import ensemble
from ensemble import EnsembleError, EnsembleWarning
from ensemble.core.alignment import align
from ensemble.core.common_text import common_corpus

TEXTS = ["Ana sings today", "Visit sunny Lima", "Thanks", "Bo left. He came back.", "Thanks"]


def records(*numbers, ids=True):
    """Each text as one span, under a type that is its number."""
    listed = ({"text": TEXTS[n], "spans": [[0, len(TEXTS[n]), f"T{n}"]]} for n in numbers)
    return ensemble.read(
        [r | {"id": n} if ids else r for n, r in zip(numbers, listed, strict=True)]
    )


def by_document(annotation):
    corpus = annotation.corpus
    return {corpus.document_at(start).id: type for start, _, type in annotation.spans()}


@given(st.lists(st.lists(st.integers(0, 4), min_size=1, unique=True), min_size=1, max_size=4))
def test_any_documents_in_any_order_join_by_id(subsets):
    members = [records(0, *(n for n in numbers if n)) for numbers in subsets]
    members += [records(*reversed([0, *(n for n in subsets[0] if n)]))]
    common = common_corpus([member.corpus for member in members])
    assert {d.id for d in common.documents} == {str(n) for s in subsets for n in (0, *s)}
    for member, moved in zip(members, align(common, members), strict=True):
        assert by_document(moved) == by_document(member)
        assert {d.id for d in moved.only_covered().corpus.documents} == set(by_document(member))


def test_without_ids_equal_texts_join_and_repeats_join_in_turn():
    [moved] = align(records(0, 1, 2, 3, 4).corpus, [records(2, 3, 0, 4, ids=False)])
    assert by_document(moved) == {"0": "T0", "2": "T2", "3": "T3", "4": "T4"}


def test_ids_that_are_only_row_numbers_give_way_to_the_text():
    rows = [
        {"id": n, "text": TEXTS[1 - n], "spans": [[0, len(TEXTS[1 - n]), f"T{1 - n}"]]}
        for n in (0, 1)
    ]
    [moved] = align(records(0, 1).corpus, [ensemble.read(rows)])
    assert by_document(moved) == {"0": "T0", "1": "T1"}


def test_one_id_on_two_texts_is_refused():
    rows = [{"id": n, "text": text, "spans": []} for n, text in enumerate([*TEXTS[:2], "No"])]
    with pytest.raises(EnsembleError, match=r"has 'Thanks', but .*:3 has 'No'"):
        align(records(0, 1, 2).corpus, [ensemble.read(rows)])


@pytest.mark.parametrize("ids", [True, False])
def test_texts_of_equal_length_are_not_merged_by_position(ids):
    one, other = ([{"id": 1} | {"text": t, "spans": []}] for t in TEXTS[:2])
    with pytest.raises(EnsembleError, match="do not line up"):
        ensemble.project([one, other] if ids else [records(0, ids=ids), records(1, ids=ids)])


def test_annotators_with_their_own_ids_need_share_nothing():
    assert len(common_corpus([records(0).corpus, records(1).corpus]).documents) == 2
    with pytest.raises(EnsembleError, match="do not line up"):
        ensemble.evaluate(records(0), records(1))


def test_a_file_with_no_document_marks_joins_by_sentences():
    whole = annotated("a/B-X b", "c d", "e/B-X", "c d")
    [moved] = align(whole.corpus, [annotated("e/B-Y", "a b/B-Y")])
    assert (moved.spans(), moved.coverage.positions().tolist()) == (
        [(1, 2, "Y"), (4, 5, "Y")],
        [0, 1, 4],
    )
    [moved] = align(records(0, 1, 2).corpus, [annotated("Visit sunny Lima/B-X")])
    assert by_document(moved) == {"1": "X"}


def test_the_same_rows_may_have_other_sentences_and_a_rewritten_token():
    with pytest.warns(EnsembleWarning, match="'O' for '_'"):
        [moved] = align(annotated("Ivo _", "Ayr").corpus, [annotated("Ivo O Ayr/B-X")])
    assert moved.spans() == [(2, 3, "X")]


def test_rows_that_a_lost_token_has_shifted_are_refused():
    words = list("abcdefghijklmnop")
    shifted = " ".join([*words[:4], *words[5:9], "x", *words[9:]])
    with pytest.raises(EnsembleError, match="has 'e f g h', but"):
        align(annotated(" ".join(words)).corpus, [annotated(shifted)])


@pytest.mark.parametrize("invisible", "\u200b\u200c\u200d\u200e\u2060\ufe0f\ufeff")
def test_a_tool_may_drop_zero_width_characters(invisible):
    full = [{"text": f"We {invisible} met{invisible} Ana", "spans": []}]
    dropped = [{"text": "We  met Ana", "spans": [[8, 11, "PER"]]}]
    for members in itertools.permutations([full, dropped]):
        merged = ensemble.project(members, k=1)
        [(start, end, _)] = merged.spans()
        assert merged.corpus.tokens[start:end] == ["Ana"]
        assert merged.corpus.documents[0].text == full[0]["text"]


def test_the_common_text_has_the_tokens_that_most_files_have():
    words, pieces = annotated("Vila won't"), annotated("Vi ##la won ' t")
    rewritten = annotated("Vila wont")
    with quietly():
        for members in itertools.permutations([words, annotated("Vila won't"), pieces, rewritten]):
            assert common_corpus([m.corpus for m in members]).tokens == ["Vila", "won't"]


@pytest.mark.parametrize("ids", [(None, None), (1, 1)])
def test_texts_of_one_template_are_not_taken_for_each_other(ids):
    def member(*names):
        texts = (f"{name} has now lived in the old town for ten long years" for name in names)
        rows = ({"text": t, "spans": [[0, t.index(" "), "PER"]]} for t in texts)
        return [row | {"id": ids[0] and n} for n, row in enumerate(rows)]

    merged = ensemble.project([member("Ana", "Bo"), member("Cyril", "Bo")], k=1, method="span")
    assert sorted(merged.corpus.tokens[start] for start, *_ in merged.spans()) == [
        "Ana",
        "Bo",
        "Cyril",
    ]
