"""Whether `audit` finds mistakes: in old patent labels, planted in Spanish, and in a crowd's vote.

Name `patents`, `spanish` or `crowds` to run only that.

Seed 0 planted the mistakes on which the score was worked out. The figures are for seeds 1 to 5.
"""

import difflib
import random
import re
import statistics
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from common import RUNS, ensemble_json, json_rows, public_data, train
from sklearn.metrics import average_precision_score

import ensemble
from ensemble import Annotation, Span
from ensemble.auditing.tags import spans_between, spans_of, tags_of

CORRUPTED_SHARE = 0.05
OLD_LABEL_TAGGERS = {
    "crf": {"kind": "crf", "scheme": "BIOES"},
    "embeddings": {"kind": "crf", "embeddings": "google-bert/bert-base-cased"},
}


def letters_before(tokens):
    spelt = [re.sub(r"[^A-Za-z0-9]", "", token) for token in tokens]
    return "".join(spelt), np.append(0, np.cumsum(list(map(len, spelt))))


class AnswerKey:
    """One patent's old and new labels, as spans over the letters and digits that they share."""

    def __init__(self, old_file):
        old = ensemble.read(old_file, skip_bad_rows=True)
        corrected = next((public_data() / "patents/labelled").glob(f"{old_file.stem[:9]}*"))
        new = ensemble.read(corrected)
        (old_text, self.before), (new_text, new_before) = (
            letters_before(a.corpus.tokens) for a in (old, new)
        )
        self.sentence_starts = old.corpus.sentence_bounds
        self.in_new = shared_letters(old_text, new_text)
        self.new = {(new_before[start], new_before[end]) for start, end, _ in new.spans()}

    def verdict(self, suspect):
        """The kind of change, whether the authors changed that place, and whether in that way."""
        first = self.sentence_starts[suspect["sentence"]] + suspect["start"]
        start, end = self.before[[first, first + len(suspect["gold"])]]
        if (self.in_new[start : max(end, start + 1)] < 0).any():
            return None
        shift = self.in_new[start] - start
        old, suggested = (self.spans(suspect[side], first, shift) for side in ("gold", "suggested"))
        theirs = {span for span in self.new if span[0] < end + shift and start + shift < span[1]}
        kind = "boundary" if old and suggested else "addition" if suggested else "removal"
        return (
            "punctuation" if old == suggested else kind,
            theirs != old,
            theirs == suggested != old,
        )

    def spans(self, tags, first, shift):
        runs = re.finditer("BI*", "".join(tags))
        return {
            tuple(self.before[[first + run.start(), first + run.end()]] + shift) for run in runs
        }


def shared_letters(old, new):
    """Where each old letter stands in the new text, or -1. Pieces are cut after each e."""
    pieces = [re.findall(r"[^e]{1,39}e?|e", text) for text in (old, new)]
    old_starts, new_starts = (np.append(0, np.cumsum(list(map(len, p)))) for p in pieces)
    places = np.full(len(old) + 1, -1)
    for a, b, size in difflib.SequenceMatcher(None, *pieces).get_matching_blocks():
        places[old_starts[a] : old_starts[a + size]] = np.arange(
            new_starts[b], new_starts[b + size]
        )
    return places


def old_patent_labels():
    files = sorted((public_data() / "patents/labelled-2019").iterdir())
    name = "patents-old-labels"
    train(name, {"train": files[:-2], "dev": files[-2:]}, OLD_LABEL_TAGGERS, skip_bad_rows=True)
    config = ("-c", RUNS / f"{name}.toml")
    ensemble_json("cross-validate", "--folds", 3, *config)
    suspects = ensemble_json("audit", *config, "--review", RUNS / name / "review.csv")["suspects"]
    keys = {str(file): AnswerKey(file) for file in files}
    verdicts = list(filter(None, (keys[suspect["file"]].verdict(suspect) for suspect in suspects)))
    print(f"{len(suspects)} suspects, {len(verdicts)} in text that the two versions share")
    for top in (100, 300):
        listed = Counter(kind for kind, _, _ in verdicts[:top])
        for kind, count in [("all", top), *listed.most_common()]:
            chosen = [verdict for verdict in verdicts[:top] if kind in ("all", verdict[0])]
            changed, exactly = (sum(verdict[n] for verdict in chosen) for n in (1, 2))
            print(f"top {top}, {kind}: {count} listed, {changed} changed, {exactly} as suggested")


def corrupted(gold, seed):
    """Each chosen entity is dropped, retyped, or has an edge moved by one token."""
    chance, spans, outside = random.Random(seed), gold.spans(), gold.codes() == 0
    joined = ~np.append(gold.corpus.opens_sentence, True)
    for number in chance.sample(range(len(spans)), round(CORRUPTED_SHARE * len(spans))):
        start, end, type = spans[number]
        moves = [(start + 1, end), (start, end - 1)] * (end - start > 1)
        moves += [(start - 1, end)] * bool(joined[start] and outside[start - 1])
        moves += [(start, end + 1)] * bool(joined[end] and outside[end])
        retyped = Span(start, end, chance.choice([t for t in gold.types if t != type]))
        moved = Span(*chance.choice(moves), type) if moves else retyped
        spans[number] = chance.choice([None, retyped, moved])
        outside[moved.start : moved.end] = False
    return Annotation.from_spans(gold.corpus, filter(None, spans))


def average_precisions(predictions, gold, seed):
    from cleanlab.token_classification.rank import get_label_quality_scores

    noisy = corrupted(gold, seed)
    cuts = gold.corpus.sentence_bounds
    probabilities = ensemble.project(predictions, method="soft").probabilities
    labels = [part.tolist() for part in np.split(noisy.codes(), cuts[1:-1])]
    ours = np.zeros(len(gold.corpus))
    for suspect in ensemble.audit(predictions, noisy, min_score=0).suspects:
        ours[cuts[suspect.sentence] :][suspect.start : suspect.end] = suspect.score
    by_sentence = {"audit": np.maximum.reduceat(ours, cuts[:-1])}
    by_token = {"audit": ours}
    for method in ("self_confidence", "normalized_margin"):
        sentences, tokens = get_label_quality_scores(
            labels, np.split(probabilities, cuts[1:-1]), token_score_method=method
        )
        by_sentence[f"cleanlab {method}"] = -sentences
        by_token[f"cleanlab {method}"] = -np.concatenate(tokens)

    wrong = noisy.codes() != gold.codes()
    # An entity is whatever the true or the corrupted labels mark, and any other token stands alone.
    marked = (noisy.codes() > 0) | (gold.codes() > 0)
    goes_on = (noisy.codes() > 0) & (noisy.codes() % 2 == 0) | (gold.codes() > 0) & (
        gold.codes() % 2 == 0
    )
    units = np.flatnonzero(~(marked & goes_on))
    return {
        name: (
            average_precision_score(np.maximum.reduceat(wrong, cuts[:-1]), by_sentence[name]),
            average_precision_score(
                np.maximum.reduceat(wrong, units), np.maximum.reduceat(by_token[name], units)
            ),
        )
        for name in by_sentence
    }


def planted_in_spanish(seeds):
    run = ensemble.Run.open(RUNS / "spanish/runs/spanish")
    files = {name: run.path / f"predictions/dev/{name}.conll" for name in run.taggers}
    predictions = {name: ensemble.read(file) for name, file in files.items()}
    gold = ensemble.read(run.path / "gold/dev.conll")
    results = [average_precisions(predictions, gold, seed) for seed in seeds]
    for name in results[0]:
        for unit, values in zip(
            ("sentences", "entities"), zip(*(r[name] for r in results), strict=True), strict=True
        ):
            spread = f"{min(values):.3f} to {max(values):.3f}"
            print(f"{name}, by {unit}: {statistics.fmean(values):.3f} ({spread})")


def crowd(documents):
    """Each worker's records, and the gold's."""

    def record(document, tags):
        tokens = [token for sentence in document["sentences"] for token in sentence]
        return {"id": document["id"], "tokens": tokens, "tags": [t for own in tags for t in own]}

    workers = defaultdict(list)
    for document in documents:
        for worker, tags in document["annotators"].items():
            workers[worker].append(record(document, tags))
    return dict(sorted(workers.items())), [record(each, each["gold"]) for each in documents]


def review_of_a_crowd(documents, method):
    """A reviewer who knows the gold writes its spans in each of the first twentieth of places."""
    workers, gold_records = crowd(documents)
    gold = ensemble.read(gold_records)
    openings = {record.id: record.start for record in gold.corpus.records}
    before = ensemble.project(workers, method=method)

    def errors(labels):
        scores = ensemble.evaluate(labels, gold)
        return scores.predicted + scores.gold - 2 * scores.correct, scores.f1

    with tempfile.TemporaryDirectory() as folder:
        review = Path(folder, "review.csv")
        places = ensemble.audit(workers, method=method).suspects
        found = ensemble.audit(workers, method=method, top=len(places) // 20, review=review)
        mendable = []
        for number, place in enumerate(places):
            start = openings[place.doc] + place.start
            end = start + len(place.gold)
            right = spans_between(gold, start, end)
            mendable.append(len(set(right) ^ set(spans_of(place.gold, start))))
            if number < len(found.suspects):
                found.review.relabel(place, " ".join(tags_of(right, start, end)))
        after = ensemble.apply_decisions(review, workers, method=method)
    (wrong, f1), (still_wrong, new_f1) = errors(before), errors(after)
    mended, at_random = wrong - still_wrong, statistics.fmean(mendable) * len(found.suspects)
    print(
        f"{before.combiner.method}, {len(documents)} documents: {len(found.suspects)} of "
        f"{len(places)} places mend {mended} of {wrong} errors, against {at_random:.1f} at random: "
        f"{mended / at_random:.2f} times. F1 {100 * f1:.2f} to {100 * new_f1:.2f}"
    )


def crowds():
    """The ranking was designed on the first, third, fifth... documents. The rest are held out."""
    documents = json_rows(public_data() / "crowds/news.jsonl.gz")
    for method in ("unsupervised", "vote"):
        for chosen in (documents, documents[1::2]):
            review_of_a_crowd(chosen, method)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    wanted = sys.argv[1:] or ["patents", "spanish", "crowds"]
    if "patents" in wanted:
        old_patent_labels()
    if "spanish" in wanted:
        planted_in_spanish(range(1, 6))
    if "crowds" in wanted:
        crowds()
