"""The gradient of a linear-chain CRF's negative log-likelihood, on a batch of sequences.

Indices are unsigned where that matters, so that numba skips its check for negative ones.
"""

import numpy as np
from numpy.typing import NDArray

from ensemble.common.arrays import Bools, Floats, Ints
from ensemble.common.compiling import compiled

Indices = NDArray[np.uint32]

# The floor of a score, relative to its token's best, so that exp() never underflows to zero.
_MIN_SCORE = np.float32(-40.0)
_NEGLIGIBLE_FILTERED = 1e-9
_NEGLIGIBLE_MARGINAL = 1e-5
NEGLIGIBLE_ERROR = 0.02


@compiled
def active_features(
    groups: Ints,
    group_bounds: Ints,
    features: Ints,
    dropout_rates: Floats,
    noise: Floats,
    active: Indices,
) -> Indices:
    """Writes the features of each token's groups to `active`, and returns the tokens' bounds in it.

    `features[i]` is left out if the next number of the uniform `noise` is under `dropout_rates[i]`.
    """
    bounds = np.zeros(len(groups) + 1, dtype=np.uint32)
    drawn = count = np.uint64(0)
    for token in range(len(groups)):
        for column in range(groups.shape[1]):
            group = np.uint32(groups[token, column])
            for entry in range(np.uint32(group_bounds[group]), np.uint32(group_bounds[group + 1])):
                active[count] = features[entry]
                count += np.uint64(noise[drawn] >= dropout_rates[entry])
                drawn += np.uint64(1)
        bounds[token + 1] = count
    return bounds


@compiled
def sum_weights(weights: Floats, active: Indices, bounds: Indices, scores: Floats) -> None:
    """Adds the weights of each token's active features to its scores."""
    for token in range(len(scores)):
        entry, end = bounds[token], bounds[token + 1]
        while entry + 4 <= end:  # Four at a time, as a short row costs mostly the loop's overhead.
            a, b, c, d = active[entry], active[entry + 1], active[entry + 2], active[entry + 3]
            for tag in range(scores.shape[1]):
                total = weights[a, tag] + weights[b, tag] + weights[c, tag] + weights[d, tag]
                scores[token, tag] += total
            entry += 4
        for rest in range(entry, end):
            feature = active[rest]
            for tag in range(scores.shape[1]):
                scores[token, tag] += weights[feature, tag]


def chain_gradient(
    scores: Floats,
    transitions: Floats,
    codes: Ints,
    bounds: Ints,
    legal: tuple[Bools, Bools, Bools],
) -> tuple[Floats, Floats]:
    """Returns the gradients of -log p(codes) with respect to `scores` and `transitions`.

    `legal` masks the transitions, the first tags and the last tags.
    """
    may_follow, may_start, may_end = legal
    emissions = np.exp(_relative_to_best(scores))
    steps = np.exp(transitions - transitions.max(), dtype=np.float64) * may_follow
    return _expected_minus_observed(emissions, steps, may_start, may_end, codes, bounds)


@compiled
def _relative_to_best(scores: Floats) -> Floats:
    relative = np.empty(scores.shape, dtype=np.float32)
    for token in range(len(scores)):
        best = scores[token, 0]
        for tag in range(scores.shape[1]):
            best = max(best, scores[token, tag])
        for tag in range(scores.shape[1]):
            relative[token, tag] = max(scores[token, tag] - best, _MIN_SCORE)
    return relative


@compiled
def _expected_minus_observed(
    emissions: Floats, steps: Floats, may_start: Bools, may_end: Bools, codes: Ints, bounds: Ints
) -> tuple[Floats, Floats]:
    """Forward filtering and backward smoothing. Each skips the tags that it finds improbable.

    `predicted[t]` weighs the tags at t given the tokens before it, and `filtered[t]` given that
    one too. p(a at t - 1, b at t) = p(b at t) filtered[t - 1, a] steps[a, b] / predicted[t, b].
    """
    tag_count, one = emissions.shape[1], np.uint64(1)
    filtered, predicted = np.empty(emissions.shape), np.zeros(emissions.shape)
    marginals = np.zeros(emissions.shape, dtype=np.float32)
    incoming, pairs = steps.T.copy(), np.zeros(steps.shape)
    for sequence in range(len(bounds) - 1):
        first, last = np.uint64(bounds[sequence]), np.uint64(bounds[sequence + 1] - 1)
        for tag in range(tag_count):
            predicted[first, tag] = may_start[tag]
            emissions[last, tag] *= may_end[tag]
        for t in range(first, last + one):
            total = 0.0
            for tag in range(tag_count):
                filtered[t, tag] = predicted[t, tag] * emissions[t, tag]
                total += filtered[t, tag]
            scale = 1 / total
            for a in range(tag_count):
                weight = filtered[t, a] * scale
                if weight < _NEGLIGIBLE_FILTERED:
                    weight = 0.0
                elif t < last:
                    for b in range(tag_count):
                        predicted[t + one, b] += weight * steps[a, b]
                filtered[t, a] = weight

        for tag in range(tag_count):
            marginals[last, tag] = filtered[last, tag]
        for back in range(last - first):
            after, before = last - back, last - back - one
            for b in range(tag_count):
                if marginals[after, b] > _NEGLIGIBLE_MARGINAL:
                    ratio = marginals[after, b] / predicted[after, b]
                    for a in range(tag_count):
                        pair = ratio * filtered[before, a] * incoming[b, a]
                        pairs[b, a] += pair
                        marginals[before, a] += pair
            pairs[codes[after], codes[before]] -= 1
    for t in range(len(codes)):
        marginals[t, codes[t]] -= 1
    return marginals, pairs.T.astype(np.float32).copy()


@compiled
def feature_gradient(
    of_scores: Floats, errors: Floats, active: Indices, bounds: Indices, slots: Indices
) -> tuple[Indices, Floats]:
    """Returns the active features, and for each the sum of the gradients of its tokens' scores.

    Tokens with a negligible error are skipped. `slots` is scratch space: a zero for every feature.
    """
    tag_count = of_scores.shape[1]
    touched = np.empty(bounds[-1], dtype=np.uint32)
    gradient = np.empty((min(bounds[-1], len(slots)), tag_count), dtype=np.float32)
    count = 0
    for token in range(len(errors)):
        if errors[token] < NEGLIGIBLE_ERROR:
            continue
        for entry in range(bounds[token], bounds[token + 1]):
            feature = active[entry]
            if slots[feature]:
                slot = np.uint32(slots[feature] - 1)
                for tag in range(tag_count):
                    gradient[slot, tag] += of_scores[token, tag]
            else:
                slot = np.uint32(count)
                for tag in range(tag_count):
                    gradient[slot, tag] = of_scores[token, tag]
                touched[slot] = feature
                slots[feature] = count = count + 1
    for feature in touched[:count]:
        slots[feature] = 0
    return touched[:count], gradient[:count]
