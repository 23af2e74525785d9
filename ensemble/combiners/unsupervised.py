"""Learns whom to trust from the predictions alone."""

from ensemble.combiners.predictions import Predictions


def advise(predictions: Predictions) -> str | None:
    """Returns a line for whoever votes on taggers so unequal that a vote serves them badly."""
    counts = sorted(map(len, predictions.members.values()))
    if counts[-1] < 50 or 2 * counts[(len(counts) - 1) // 2] > counts[-1]:
        return None
    return "These taggers are unequal or specialised: `method` unsupervised should beat a vote."
