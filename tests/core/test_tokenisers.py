import re
from typing import get_args

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import SAMPLE, quietly

from ensemble.core.corpus import Corpus
from ensemble.core.tokenisers import _ANY, _PATTERNS, Splitting, Tokeniser, TokeniserName, rejoin
from ensemble.formats import read
from ensemble.formats.base import ReadOptions

TEXT = "M. Ito's well-known (22:981-993) wasn't 3.5 mg/ml—see @lab."


@pytest.mark.parametrize(
    ("name", "tokens"),
    [
        (
            "punctuation",
            "M. Ito ' s well - known ( 22 : 981 - 993 ) wasn ' t 3 . 5 mg / ml — see @ lab .",
        ),
        ("hyphens", "M. Ito 's well - known ( 22:981 - 993 ) was n't 3.5 mg / ml — see @ lab ."),
        ("words", "M. Ito 's well-known ( 22:981-993 ) was n't 3.5 mg / ml — see @ lab ."),
        ("treebank", "M. Ito 's well-known ( 22:981-993 ) was n't 3.5 mg/ml—see @ lab ."),
        ("tweets", "M. Ito 's well-known ( 22:981-993 ) wasn't 3.5 mg/ml — see @lab ."),
        ("whitespace", TEXT),
    ],
)
def test_each_tokeniser_cuts_its_own_way(name, tokens):
    assert Tokeniser(name)(TEXT).corpus.tokens == tokens.split()


@pytest.mark.parametrize("name", get_args(TokeniserName))
@given(st.text(st.sampled_from("aZ9 .,:'\"-()n't\r\n\u200b\u00a0é\u0301東🙂") | st.characters()))
def test_tokens_keep_their_offsets_and_only_spaces_are_lost(name, text):
    corpus, starts, ends = Tokeniser(name)(text)
    assert [text[start:end] for start, end in zip(starts, ends, strict=True)] == corpus.tokens
    assert "".join(corpus.tokens) == "".join(
        c for c in text if not c.isspace() and c not in "\u200b\ufeff"
    )
    assert all(corpus.sentences())


def plain_offsets(tokeniser, text):
    offsets = []
    for match in re.finditer(f"{_PATTERNS[tokeniser.name]}|{_ANY}", text):
        start, end = offsets[-1] if offsets else (0, 0)
        word = text[start:end]
        is_initials = word.isupper() and re.fullmatch(r"([^\W\d_]\.)*[^\W\d_]", word)
        keeps_stop = is_initials or word in tokeniser.abbreviations
        if match[0] == "." and match.start() == end and keeps_stop:
            offsets[-1] = (start, match.end())
        else:
            offsets.append(match.span())
    return offsets


def plain_sentence_starts(text, offsets):
    after_stop = False
    for position, (start, end) in enumerate(offsets):
        token = text[start:end]
        if after_stop and token in "\"'”’»)]}" and not text[start - 1].isspace():
            continue
        stops = re.fullmatch("[.!?…。！？।؟]+", token)
        if position == 0 or (after_stop and not (stops or token[0].islower() or token in ",;:")):
            yield position
        after_stop = stops


PIECES = ["Dr", "J", "do", "n't", "'s", "http://", "3", "  ", *" ....,:-?)\"'é。東🙂\u200b\ud800"]


@pytest.mark.parametrize("name", get_args(TokeniserName))
@given(st.lists(st.sampled_from(PIECES), min_size=20).map("".join))
def test_the_fast_tokeniser_equals_going_token_by_token(name, text):
    tokeniser = Tokeniser(name)
    offsets = plain_offsets(tokeniser, text)
    assert tokeniser.offsets(text) == offsets
    starts = tokeniser(text).corpus.sentence_bounds[:-1].tolist()
    assert starts == list(plain_sentence_starts(text, offsets))


@pytest.mark.parametrize("splitting", get_args(Splitting))
@given(
    st.sampled_from(get_args(TokeniserName)),
    st.lists(st.lists(st.sampled_from([*PIECES, *"\r\n\n\f"])).map("".join), min_size=1),
)
@example("words", ["It ends.", '\u200b"So it does', "Dr", ". No\r", "\n", "\nLast"])
def test_texts_tokenised_together_are_as_each_is_alone(splitting, name, texts):
    tokeniser, names = Tokeniser(name, splitting), list(map(str, range(len(texts))))
    alone = [tokeniser(*pair).corpus for pair in zip(texts, names, strict=True)]
    together, bounds = tokeniser.tokenise_all(texts, names)
    expected = Corpus.concatenate(alone)
    assert np.diff(bounds).tolist() == list(map(len, alone))
    assert (together.sentences(), together.documents) == (expected.sentences(), expected.documents)
    assert together.offsets.tolist() == expected.offsets.tolist()
    assert together.breaks.tolist() == expected.breaks.tolist()


def test_chinese_is_cut_into_characters_even_before_a_negation():
    assert Tokeniser()("北京don't").corpus.tokens == ["北", "京", "do", "n't"]


def test_accents_and_vowel_signs_stay_in_their_words():
    assert Tokeniser()("cafe\u0301 हिन्दी।").corpus.tokens == ["cafe\u0301", "हिन्दी", "।"]


@pytest.mark.parametrize(
    ("splitting", "openings"),
    [
        ("sentences", ["Title", "Dr.", "Why", "It"]),
        ("lines", ["Title", "Dr.", "left"]),
        ("documents", ["Title"]),
    ],
)
def test_splitting(splitting, openings):
    text = 'Title\r\n\r\nDr. J. Ito\r\nleft "for good." Why? It was 3 p.m. already.'
    sentences = Tokeniser(splitting=splitting)(text).corpus.sentences()
    assert [sentence[0] for sentence in sentences] == openings


def test_rejoined_text_has_normal_spacing():
    tokens = ["He", "said", '"', "do", "n't", '"', "(", "twice", ")", "."]
    text, starts = rejoin(tokens)
    assert text == 'He said "don\'t" (twice).'
    assert all(text.startswith(token, start) for token, start in zip(tokens, starts, strict=True))


def reproduced(path):
    with quietly():
        corpus = read(path, ReadOptions()).corpus
    tokeniser = Tokeniser.imitating(corpus)
    text, starts = rejoin(corpus.tokens)
    wanted = {(s, s + len(token)) for s, token in zip(starts.tolist(), corpus.tokens, strict=True)}
    return tokeniser, len(wanted.intersection(tokeniser.offsets(text))) / len(wanted)


def test_the_tokeniser_imitates_the_sample():
    tokeniser, share = reproduced(SAMPLE / "train.conll")
    assert (tokeniser.name, tokeniser.splitting) == ("words", "sentences")
    assert share > 0.995


@pytest.mark.parametrize(
    ("path", "name", "splitting"),
    [
        ("patents/labelled/US8106171B2.bio", "treebank", "documents"),
        ("wnut17/wnut17train.conll", "tweets", "sentences"),
    ],
)
def test_the_tokeniser_imitates_public_corpora(public_data, path, name, splitting):
    tokeniser, share = reproduced(public_data / path)
    assert (tokeniser.name, tokeniser.splitting) == (name, splitting)
    assert share > 0.9


def test_breaks_are_kept_through_taking_and_joining():
    corpus = Tokeniser()("a b\r\nc\r\n \r\nd\re\ff\n\n\ng\n").corpus
    assert corpus.breaks.tolist() == [0, 0, 1, 2, 1, 2, 2]
    assert corpus.with_visible_breaks().tokens == ["a", "b§", "c¶", "d§", "e¶", "f¶", "g"]
    joined = Corpus.concatenate([Corpus.from_sentences([["z"]]), corpus.take(np.arange(1, 4))])
    assert joined.breaks.tolist() == [0, 0, 1, 2]
