"""The base class of taggers that take texts and return spans of characters."""

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ensemble.common.arrays import Bools, Ints, ints
from ensemble.common.errors import EnsembleError, counted, excerpt
from ensemble.core.alignment import without_breaks_inside
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.coverage import Coverage
from ensemble.core.cutting import cut_at, source_tokens, token_bounds, tokens_touched
from ensemble.core.schemes import OUTSIDE, TOKENS
from ensemble.core.tagger import Tagger, TypeName
from ensemble.core.tokenisers import rejoin
from ensemble.core.windows import Window, plan_windows

_MAX_PADDING = 8
"""The white space around a whole document, such as its last line end, that `find` also gets."""

Found = Iterable[Sequence[Any]] | None
"""One text's `(start, end, type)` or `(start, end, type, score)` spans, or None to abstain."""


def _described(labels: Any) -> Any:
    is_list = isinstance(labels, list | tuple) and all(isinstance(name, str) for name in labels)
    return {name: name for name in labels} if is_list else labels


Labels = Annotated[
    dict[TypeName, str],
    BeforeValidator(_described),
    AfterValidator(lambda labels: dict(sorted(labels.items()))),
    Field(min_length=1),
]
"""The types to find, each with its description. In a list, a name is its own description."""


class _Span(NamedTuple):
    """Its edges are offsets in a text, until `_positioned` makes them `cutting`'s positions."""

    start: int
    end: int
    type: str
    score: float | None


class TextTagger(Tagger):
    """A tagger that reads raw text. A subclass implements `find`, and learns nothing by default.

    A text longer than `window` is read in overlapping windows, so `find` never sees a long one.

    >>> import re
    >>> class Years(TextTagger):
    ...     types = ("YEAR",)
    ...
    ...     def find(self, texts):
    ...         return [[(*m.span(), "YEAR") for m in re.finditer("19..", t)] for t in texts]
    >>> Years().predict(Corpus.from_sentences([["In", "1999", "."]])).tags()
    [['O', 'B-YEAR', 'O']]
    """

    class Settings(Tagger.Settings):
        label_map: dict[str, str] = Field(default={})

        @model_validator(mode="after")
        def _finds_entities(self) -> Self:
            if self.scheme == TOKENS.name:
                raise ValueError("this kind finds entities, and cannot label every token")
            return self

    learns = False

    types: Sequence[str] = ()
    """The types that it can give, if they are known. It then has no vote on any other."""

    window: int = 2_000
    """The longest text that `find` gets, as `lengths` measures it: by default, in characters."""

    gives_scores = False
    """Whether its spans are known to have scores, so that even an empty prediction says so."""

    reads_long_words = True
    """Whether a single token longer than `window` goes to `find` whole. If not, it abstains."""

    def __init__(self, settings: Any = None) -> None:
        super().__init__(self.Settings() if settings is None else settings)

    @abstractmethod
    def find(self, texts: Sequence[str]) -> Iterable[Found]:
        """Returns, for each text, its `(start, end, type[, score])` spans, or None to abstain.

        Offsets count characters, ends are exclusive, and a score lies between 0 and 1.
        """

    def lengths(self, tokens: Sequence[str]) -> Ints:
        """Returns how much of a window each token takes up."""
        return ints(map(len, tokens)) + 1

    @property
    def usage(self) -> Mapping[str, int]:
        """Counts of what it has spent so far, such as calls and tokens."""
        return {}

    @property
    def reads_across_sentences(self) -> bool:
        return True

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        pass

    def save(self, folder: Path) -> None:
        pass

    def load(self, folder: Path) -> None:
        pass

    def predict(self, corpus: Corpus) -> Annotation:
        return self.tag(corpus, np.ones(len(corpus), dtype=bool))

    def tag(self, corpus: Corpus, wanted: Bools, *, retokenise: bool = False) -> Annotation:
        """Returns the spans that touch the `wanted` tokens, and reads only the windows with some.

        The windows depend on the text alone, so a span is the same whatever else is wanted.

        Args:
            corpus: The text. If its raw text is unknown, each sentence is detokenised.
            wanted: A mask of its tokens.
            retokenise: Whether the tokens and sentences were guessed, and are cut and joined to
                fit the spans. Otherwise a span takes whole tokens, and ends with its sentence.
        """
        spans, is_seen = self._read(corpus, wanted) if wanted.any() else ([], ~wanted)
        starts, ends = ints(span.start for span in spans), ints(span.end for span in spans)
        wanted_before = np.append(0, np.cumsum(wanted))
        firsts, lasts = tokens_touched(corpus, starts, ends)
        spans = list(itertools.compress(spans, wanted_before[lasts] > wanted_before[firsts]))
        annotation = _annotation(corpus, spans, retokenise)
        if self.gives_scores and not spans:
            annotation = replace(annotation, scores=np.zeros(0))
        if not is_seen.all():
            is_seen = is_seen[source_tokens(annotation.corpus, corpus)]
            annotation = annotation.covering(Coverage.of_mask(is_seen))
        types = tuple(sorted({*self.types, *annotation.types}))
        return annotation.with_types(types).renamed(self.settings.label_map)

    def whole_windows(self, corpus: Corpus, wanted: Bools) -> Bools:
        """Extends a mask of tokens to all that `tag` must read for them anyway."""
        extended = wanted.copy()
        for window in self._windows(corpus)[0] if wanted.any() else ():
            window.kept_of(extended)[:] = window.kept_of(wanted).any()
        return extended

    def _read(self, corpus: Corpus, wanted: Bools) -> tuple[list[_Span], Bools]:
        """Returns the spans in the windows with wanted tokens, and where it did not abstain."""
        windows, lengths = self._windows(corpus)
        is_seen = (
            np.ones(len(corpus), dtype=bool) if self.reads_long_words else lengths <= self.window
        )
        windows = [w for w in windows if is_seen[w.start] and w.kept_of(wanted).any()]
        readings = [_text_of(corpus, window) for window in windows]
        answers = list(self.find([_encodable(text) for text, _ in readings])) if windows else []
        if len(answers) != len(windows):
            raise EnsembleError(
                f"`find` gave {counted(len(answers), 'answer')} for {counted(len(windows), 'text')}"
            )
        bounds, by_window = token_bounds(corpus), []
        for window, (text, offsets), found in zip(windows, readings, answers, strict=True):
            window.kept_of(is_seen)[:] = found is not None
            own = _positioned(text, () if found is None else found, offsets, bounds[window.start :])
            first, last = bounds[window.keep_start], bounds[window.keep_end]
            by_window.append([span for span in own if span.start < last and span.end > first])
        return list(_stitched(by_window, [int(bounds[w.keep_end]) for w in windows])), is_seen

    def _windows(self, corpus: Corpus) -> tuple[list[Window], Ints]:
        """Returns the windows, and the tokens' lengths. They fit with their white space too.

        A token too long to share a window, such as a DNA sequence, has one of its own.
        """
        tokens, longest = list(map(_encodable, corpus.tokens)), self.window // 2
        lengths = self.lengths(tokens)
        costs, (wide, gaps) = lengths.copy(), _wide_gaps(corpus)
        if gaps:
            costs[wide] += self.lengths(gaps)
        texts = corpus.sentence_bounds if corpus.offsets is None else corpus.document_bounds
        alone, last = np.flatnonzero(lengths > longest), np.flatnonzero(costs > longest)
        bounds = np.unique(np.concatenate([texts, alone, last + 1]))
        costs[last] = lengths[last]
        return plan_windows(bounds, costs.clip(1, longest), self.window), lengths


def _wide_gaps(corpus: Corpus) -> tuple[Ints, list[str]]:
    """Returns the tokens that more than one space follows, and what follows each."""
    if corpus.offsets is None:
        return ints([]), []
    starts, ends = corpus.offsets[1:], (corpus.offsets + ints(map(len, corpus.tokens)))[:-1]
    is_wide = (starts - ends > 1) | (corpus.known_breaks[1:] > 0)
    is_wide[corpus.document_bounds[1:-1] - 1] = False
    wide = np.flatnonzero(is_wide)
    return wide, [corpus.document_at(token).text[ends[token] : starts[token]] for token in wide]


def _encodable(text: str) -> str:
    """Returns a text with `?` for each lone surrogate, which most libraries cannot take."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _text_of(corpus: Corpus, window: Window) -> tuple[str, Ints]:
    """Returns a window's text, and where its tokens start in that. A whole document is as given."""
    tokens = corpus.tokens[window.start : window.end]
    if corpus.offsets is None:
        return rejoin(tokens)
    offsets, text = corpus.offsets[window.start : window.end], corpus.document_at(window.start).text
    start, end = int(offsets[0]), int(offsets[-1]) + len(tokens[-1])
    if len(text) - (end - start) <= _MAX_PADDING and not (text[:start] + text[end:]).strip():
        return text, offsets
    return text[start:end], offsets - start


def _positioned(text: str, found: Any, offsets: Ints, bounds: Ints) -> list[_Span]:
    """Checks a text's spans, and turns their offsets into positions. Blank ones are left out."""
    if isinstance(found, str | bytes | Mapping) or not isinstance(found, Iterable):
        raise _not_a_span(f"a {type(found).__name__} for a text, and not a list of spans")
    spans = [checked_span(span, len(text)) for span in found]
    edges = ints(edge for span in spans for edge in span[:2])
    tokens = (np.searchsorted(offsets, edges, "right") - 1).clip(0)
    positions = (bounds[tokens] + edges - offsets[tokens]).clip(bounds[tokens], bounds[tokens + 1])
    return [
        span._replace(start=start, end=end)
        for span, (start, end) in zip(spans, positions.reshape(-1, 2).tolist(), strict=True)
        if start < end and span.type != OUTSIDE
    ]


def checked_span(span: Any, length: int) -> _Span:
    """Returns what a tagger gave as a span of a text of this length, or raises an error."""
    match span:
        case [Integral() as start, Integral() as end, str(name), *rest] if len(rest) <= 1:
            score = rest[0] if rest else None
            if not 0 <= int(start) <= int(end) <= length:
                raise _not_a_span(f"the span {start}-{end} for a text of {length:,} characters")
            if not (score is None or (isinstance(score, Real) and 0 <= float(score) <= 1)):
                raise _not_a_span(f"the score {excerpt(str(score))}")
            if not name.isprintable():
                raise _not_a_span(f"the type {excerpt(name)}")
            return _Span(int(start), int(end), name, None if score is None else float(score))
    parts = span if isinstance(span, list | tuple) else [span]
    raise _not_a_span(f"({', '.join(type(part).__name__ for part in parts)}) for a span")


def _not_a_span(what: str) -> EnsembleError:
    return EnsembleError(
        f"it gave {what}",
        "Return (start, end, type) or (start, end, type, score) for each span: offsets in "
        "characters, with exclusive ends, and a score from 0 to 1.",
    )


def _stitched(by_window: Sequence[list[_Span]], seams: Sequence[int]) -> Iterator[_Span]:
    """Yields the windows' spans. Where two windows read a seam differently, the longer span wins.

    `seams` has the position at which each window's kept part ends.
    """
    for number, own in enumerate(by_window):
        rivals = [
            (span, other < number)
            for other in (number - 1, number + 1)
            if 0 <= other < len(by_window)
            for span in by_window[other]
            if span.start < seams[min(number, other)] < span.end
            and not any(span[:3] == same[:3] for same in own)
        ]
        for span in own:
            if not any(
                rival.start < span.end
                and span.start < rival.end
                and rival.end - rival.start + is_earlier > span.end - span.start
                for rival, is_earlier in rivals
            ):
                yield span


def _annotation(corpus: Corpus, spans: Sequence[_Span], retokenise: bool) -> Annotation:
    first, last = ints(span.start for span in spans), ints(span.end for span in spans)
    if retokenise:
        corpus = cut_at(corpus, np.append(first, last))
    starts, ends = tokens_touched(corpus, first, last)
    bounds = corpus.sentence_bounds
    sentence_ends = bounds[np.searchsorted(bounds, starts, "right")]
    if retokenise and (ends > sentence_ends).any():
        corpus = without_breaks_inside(corpus, [(starts, ends)])
    else:
        ends = np.minimum(ends, sentence_ends)
    triples = zip(starts.tolist(), ends.tolist(), (span.type for span in spans), strict=True)
    scores = [1.0 if span.score is None else span.score for span in spans]
    annotation = Annotation.from_spans(corpus, triples, scores=scores)
    if all(span.score is None for span in spans):
        annotation = replace(annotation, scores=None)
    distinct = sorted({span[:3] for span in spans})
    is_flat = all(one[1] <= following[0] for one, following in itertools.pairwise(distinct))
    return annotation.flattened() if is_flat else annotation  # Two may now share a token.
