"""Trains by mini-batch AdaGrad (Duchi et al. 2011), and averages the weights of the epochs.

There is no penalty on the weights. Averaging, a margin and dropout of rare features regularise.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ensemble.common import progress
from ensemble.common.arrays import Bools, Floats, Ints, ranges
from ensemble.common.compiling import compiled
from ensemble.core.schemes import TOKENS, TagSet
from taggers.crf.embeddings import Embeddings, HiddenLayer
from taggers.crf.examples import Examples, FeatureMatrix
from taggers.crf.features import COLUMN_PREFIX
from taggers.crf.gradient import (
    NEGLIGIBLE_ERROR,
    Indices,
    active_features,
    chain_gradient,
    feature_gradient,
    sum_weights,
)
from taggers.crf.weights import Weights
from taggers.crf.word_table import blocks

_LEARNING_RATE = 0.1
_COLUMN_LEARNING_RATE = 0.4
"""For a token's own cells. One, such as a gazetteer's mark, may outweigh all its other features."""
_EPSILON = np.float32(1e-3)
_EDGE_MARGIN, _UNIFORM_MARGIN = 3.0, 1.0
_DROPOUT_ALPHA = 0.25
_MIN_EPOCHS, _MAX_EPOCHS = 6, 16
_MIN_TOKENS_SEEN = 500_000
"""A small corpus gets more epochs, towards this total."""
_MIN_UPDATES = 2000
"""A corpus of a few sentences gets as many epochs as this needs."""
_BURN_IN_EPOCHS = 2
_MAX_BATCH_TOKENS = 256
_MIN_BATCHES = 100
_PIECE_TOKENS, _MAX_PIECE_TOKENS = 64, 512
_LEARNED_ERROR = 0.1
"""A piece is learned once each of its gold tags has a probability within this of 1."""
_REVISIT_RATE = 0.25
"""The share of the learned pieces that an epoch reads."""
_NEGLIGIBLE_WEIGHT = 0.05
_NOISE_LENGTH = 2**18

_HIDDEN_UNITS = 64
_HIDDEN_WINDOW = 3
_HIDDEN_EXTRA_EPOCHS = 3
_INPUT_LEARNING_RATE, _OUTPUT_LEARNING_RATE = 0.01, 0.02
_INPUT_DROPOUT = 0.3
_DROPOUT_MASKS = 1024
_FEATURE_DROPOUT, _FEATURE_RATE_FACTOR = 0.15, 0.4
"""Beside a hidden layer. The features would otherwise fit train before it had learned much."""


class Batch(NamedTuple):
    tokens: Ints
    bounds: Ints
    """Of its sequences, within `tokens`."""


def train_adagrad(
    examples: Examples, recall_margin: float, seed: int, embeddings: Embeddings | None = None
) -> Weights:
    """`recall_margin` is added to the margin between O and each gold tag within an entity."""
    random = np.random.default_rng(seed)
    token_count, bounds = len(examples.codes), piece_bounds(examples)
    epochs = int(np.clip(_MIN_TOKENS_SEEN // token_count, _MIN_EPOCHS, _MAX_EPOCHS))
    epochs = max(epochs, _MIN_UPDATES // (len(bounds) - 1))
    epochs += _HIDDEN_EXTRA_EPOCHS if embeddings else 0
    batch_tokens = int(np.clip(token_count // _MIN_BATCHES, 1, _MAX_BATCH_TOKENS))
    hidden = HiddenLearner(examples, embeddings, random) if embeddings else None
    max_batch_tokens = batch_tokens + np.diff(bounds).max()
    learner = _Learner(examples, hidden, recall_margin, max_batch_tokens, random)
    errors = np.ones(token_count, dtype=np.float32)
    for epoch in progress.tracked("training", range(epochs)):
        is_due = np.maximum.reduceat(errors, bounds[:-1]) > _LEARNED_ERROR
        is_due |= random.random(len(is_due)) < _REVISIT_RATE
        for batch in _batches(bounds, random.permutation(np.flatnonzero(is_due)), batch_tokens):
            errors[batch.tokens] = learner.step(batch)
        if epoch >= _BURN_IN_EPOCHS:
            learner.add_to_average(1 / (epochs - _BURN_IN_EPOCHS))
    return learner.averaged()


def piece_bounds(examples: Examples) -> Ints:
    """Cuts long sequences into pieces, so that a text with no sentences still makes many batches.

    A cut hides a transition, so it falls between two Os where it can, and never within a span.
    """
    tagset, before, after = examples.tagset, examples.codes[:-1], examples.codes[1:]
    between_spans = tagset.may_end[before] & tagset.may_start[after]
    harmless = between_spans if tagset.scheme == TOKENS else (before == 0) & (after == 0)
    bounds = examples.bounds
    for may_cut, length in ((harmless, _PIECE_TOKENS), (between_spans, _MAX_PIECE_TOKENS)):
        cuts = np.flatnonzero(may_cut) + 1
        starts = bounds[bounds.searchsorted(cuts, "right") - 1]
        last_multiples = cuts - (cuts - starts) % length
        is_first_past_it = (last_multiples > starts) & (np.diff(last_multiples, prepend=0) != 0)
        bounds = np.union1d(bounds, cuts[is_first_past_it])
    return bounds


def _batches(bounds: Ints, pieces: Ints, batch_tokens: int) -> Iterator[Batch]:
    starts, ends = bounds[pieces], bounds[pieces + 1]
    tokens, offsets = ranges(starts, ends), np.append(0, np.cumsum(ends - starts))
    for start, end, own_bounds in blocks(offsets, batch_tokens):
        yield Batch(tokens[start:end], own_bounds)


def _margins(tagset: TagSet, recall_margin: float) -> Floats:
    """Returns what training adds to each tag's score, by gold tag (Gimpel and Smith 2010).

    Spans are scored whole, so the margin is for errors at their edges. One on every token would
    weigh a span by its length. It is uniform where the scheme marks no edges.
    """
    is_edge = ~np.diag(tagset.joins) & (tagset.type_ids >= 0)
    margins = np.where(is_edge[:, None] | is_edge, _EDGE_MARGIN, 0).astype(np.float32)
    if tagset.scheme == TOKENS or not is_edge.any():
        margins[:] = _UNIFORM_MARGIN
    margins[1:, 0] += recall_margin
    np.fill_diagonal(margins, 0)
    return margins


def _learning_rates(matrix: FeatureMatrix) -> Floats:
    attributes, offsets = divmod(matrix.places, matrix.offset_count)
    is_cell = np.array([name.startswith(COLUMN_PREFIX) for name in matrix.attributes])
    is_own_cell = is_cell[attributes] & (offsets == matrix.offset_count // 2)
    return np.where(is_own_cell, _COLUMN_LEARNING_RATE, _LEARNING_RATE)


class _Parameter:
    """A matrix of weights, with AdaGrad's sums of squared gradients and a running average."""

    def __init__(self, initial: Floats, rates: Floats | float = _LEARNING_RATE) -> None:
        self.values = initial
        self._rates = np.full(len(initial), rates, dtype=np.float32)
        self.average = np.zeros(initial.shape, dtype=np.float32)
        self._squares = np.zeros(initial.shape, dtype=np.float32)
        self._all_rows = np.arange(len(initial), dtype=np.uint32)

    def update(self, gradient: Floats, rows: Indices | None = None) -> None:
        rows = self._all_rows if rows is None else rows
        _update(self.values, self._squares, self._rates, rows, gradient)


class HiddenLearner:
    """A `HiddenLayer` in training."""

    def __init__(
        self, examples: Examples, embeddings: Embeddings, random: np.random.Generator
    ) -> None:
        self._embeddings, self._random = embeddings, random
        matrix, centre = examples.matrix, examples.matrix.offset_count // 2
        reach = min(_HIDDEN_WINDOW, centre)
        self._words = matrix.groups[:, centre - reach : centre + reach + 1] // matrix.offset_count
        self._vectors = embeddings.vectors([None, *matrix.words])
        width = self._words.shape[1] * self._vectors.shape[1]
        inputs = random.normal(0, 0.5 / np.sqrt(width), (width, _HIDDEN_UNITS))
        outputs = random.normal(0, 0.05, (_HIDDEN_UNITS, len(examples.tagset)))
        self.inputs = _Parameter(inputs.astype(np.float32), _INPUT_LEARNING_RATE)
        self.outputs = _Parameter(outputs.astype(np.float32), _OUTPUT_LEARNING_RATE)
        is_kept = random.random((_DROPOUT_MASKS, width), dtype=np.float32) >= _INPUT_DROPOUT
        self._masks = is_kept / np.float32(1 - _INPUT_DROPOUT)

    def forward(self, tokens: Ints) -> Floats:
        """Returns what it adds to these tokens' scores."""
        self._seen = self._vectors[self._words[tokens]].reshape(len(tokens), -1)
        self._seen *= self._masks[self._random.integers(_DROPOUT_MASKS, size=len(tokens))]
        self._units = np.maximum(self._seen @ self.inputs.values, 0)
        return self._units @ self.outputs.values

    def gradients(self, of_scores: Floats, counted: Bools) -> tuple[Floats, Floats]:
        """Returns those of `inputs` and `outputs`, for the counted tokens of the last batch."""
        of_scores, units = of_scores[counted], self._units[counted]
        of_sums = (of_scores @ self.outputs.values.T) * (units > 0)
        return self._seen[counted].T @ of_sums, units.T @ of_scores

    def update(self, of_scores: Floats, counted: Bools) -> None:
        of_inputs, of_outputs = self.gradients(of_scores, counted)
        self.inputs.update(of_inputs)
        self.outputs.update(of_outputs)

    def averaged(self) -> HiddenLayer:
        inputs = self.inputs.average.reshape(self._words.shape[1], -1, _HIDDEN_UNITS)
        return HiddenLayer(self._embeddings, inputs, self.outputs.average)


class _Learner:
    def __init__(
        self,
        examples: Examples,
        hidden: HiddenLearner | None,
        recall_margin: float,
        max_batch_tokens: int,
        random: np.random.Generator,
    ) -> None:
        self._examples, self._hidden, self._random = examples, hidden, random
        matrix, tagset = examples.matrix, examples.tagset
        self._legal = tagset.may_follow, tagset.may_start, tagset.may_end
        self._kept_share = 1 - _FEATURE_DROPOUT if hidden else 1
        states = np.zeros((len(matrix.places), len(tagset)), dtype=np.float32)
        rate_factor = _FEATURE_RATE_FACTOR if hidden else 1
        self._states = _Parameter(states, _learning_rates(matrix) * rate_factor)
        self._transitions = _Parameter(np.zeros((len(tagset), len(tagset)), dtype=np.float32))

        self._margins = _margins(tagset, recall_margin)

        # Word dropout (Kiperwasser and Goldberg 2016), for every feature: new text will often
        # lack one that is rare.
        rates = _DROPOUT_ALPHA / (_DROPOUT_ALPHA + matrix.counts())
        rates = 1 - (1 - rates) * self._kept_share
        self._dropout_rates = rates.astype(np.float32)[matrix.features]
        max_features = max_batch_tokens * int(np.diff(matrix.group_bounds).max())
        max_features *= matrix.groups.shape[1]
        self._noise = random.random(_NOISE_LENGTH + max_features, dtype=np.float32)
        self._active = np.empty(max_features, dtype=np.uint32)
        self._slots = np.zeros(len(matrix.places), dtype=np.uint32)

    def step(self, batch: Batch) -> Floats:
        """Updates the weights, and returns 1 - p(gold tag) for each token, as it was before."""
        matrix, codes = self._examples.matrix, self._examples.codes[batch.tokens]
        noise = self._noise[self._random.integers(_NOISE_LENGTH) :]
        bounds = active_features(
            matrix.groups[batch.tokens],
            matrix.group_bounds,
            matrix.features,
            self._dropout_rates,
            noise,
            self._active,
        )
        scores = self._margins[codes]
        sum_weights(self._states.values, self._active, bounds, scores)
        if self._hidden:
            scores += self._hidden.forward(batch.tokens)
        of_scores, of_transitions = chain_gradient(
            scores, self._transitions.values, codes, batch.bounds, self._legal
        )
        errors = -of_scores[np.arange(len(codes)), codes]
        rows, of_states = feature_gradient(of_scores, errors, self._active, bounds, self._slots)
        self._states.update(of_states, rows)
        self._transitions.update(of_transitions)
        if self._hidden:
            self._hidden.update(of_scores, errors >= NEGLIGIBLE_ERROR)
        return errors

    def add_to_average(self, share: float) -> None:
        dense = (self._hidden.inputs, self._hidden.outputs) if self._hidden else ()
        for parameter in (self._states, self._transitions, *dense):
            parameter.average += share * parameter.values

    def averaged(self) -> Weights:
        states, transitions = self._states.average * self._kept_share, self._transitions.average
        weights = self._examples.weights(states, transitions, _NEGLIGIBLE_WEIGHT)
        return replace(weights, hidden=self._hidden.averaged() if self._hidden else None)


@compiled
def _update(
    weights: Floats, squares: Floats, rates: Floats, rows: Indices, gradient: Floats
) -> None:
    for number in range(len(rows)):
        row = rows[number]
        rate = rates[row]
        for column in range(gradient.shape[1]):
            slope = gradient[number, column]
            total = squares[row, column] = squares[row, column] + slope * slope
            # Unlike `/`, np.divide makes no check for zero, so the loop vectorises.
            weights[row, column] -= np.divide(rate * slope, np.sqrt(total + _EPSILON))
