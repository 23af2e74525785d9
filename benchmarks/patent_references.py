"""Finding references in patents from two sources: F1 on each, and speed.

Give a preset's name, `references` by default, or `references-embeddings`, or a config's path. It is
trained unless that is done. Patents are scored as raw text, through `extract_all`, and Voskuil and
Verberne's also on their labels' own tokens.
"""

import re
import sys
import tarfile
import warnings

from common import RUNS, public_data, run

import ensemble
from ensemble.core.tokenisers import rejoin

HELD_OUT = """
EP-1117214-B1 EP-1120864-B1 EP-1125979-B1 EP-1127500-B1 EP-1127550-B1 EP-1130050-B1 EP-1130889-B1
EP-1130893-B1 EP-1510230-A1 EP-1510596-A2 EP-1511044-A2 EP2287299 US-20030000428-A1
US-20030000447-A1 US-20030000528-A1 US-20030005625-A1 US-20050000125-A1 WO-1995010060-A1
WO-1995010192-A1 WO-1995010324-A1 WO-1995010353-A1 WO-1995010646-A1 WO-1995010724-A1
WO-2008070112-A1 WO-2008070484-A2 WO0158956A2 WO0232953A2 WO03025214A1 WO2005049027A2
WO2006099747A1 WO2009058030A2 WO2011069676A2 WO2011069953A1 WO2011070324A1
"""
DEV = ("US8106171B2", "US8114637B2", "US8133710B2", "US8273354B2")
TEST = ("US8058419B2", "US8124829B2", "US8148089B2", "US8158424B2", "US8293506B2")
EMBEDDINGS = 'embeddings = "google-bert/bert-base-cased"'
NAME = r"(?:[a-z]{2,3}\s)?[A-Z][\w'’-]+"
BARE = re.compile(rf"{NAME}(?:,?\s+et\.?\s+al\W*|\s+(?:and|&)\s+{NAME})?[\s,(]*(?:19|20)\d\d[a-z]?")


def grobid_folder():
    """The fetched files, or else those of an archive of them."""
    folder, unpacked = public_data() / "grobid-patents", RUNS / "grobid-patents"
    if any(folder.glob("*.xml")):
        return folder
    if not unpacked.exists():
        with tarfile.open(folder / "originals.tar.xz") as archive:
            archive.extractall(unpacked, filter="data")
    return unpacked / "corpus"


def trained(name):
    """Returns the run of a trained preset, with its combination chosen on dev."""
    if name.endswith(".toml"):
        return ensemble.Run.of_config(name)
    folder = RUNS / name
    run("init", folder, "--preset", name.removesuffix("-embeddings"))
    data = {"patents": public_data() / "patents/labelled", "grobid-patents": grobid_folder()}
    for link, target in data.items():
        if not (folder / link).exists():
            (folder / link).symlink_to(target)
    config = folder / "ensemble.toml"
    if name.endswith("-embeddings"):
        text = f"{config.read_text('utf-8')}{EMBEDDINGS}\n"
        (config := folder / "embeddings.toml").write_text(text, "utf-8")
    print(run("train-all", "-c", config))
    if len(ensemble.Run.of_config(config).taggers) > 1:
        print(run("search-combos", "-c", config))
    return ensemble.Run.of_config(config)


def labelled_files(patents):
    return [public_data() / f"patents/labelled/{name}.bio" for name in patents]


def labelled(patents):
    return ensemble.Annotation.concatenate(list(map(ensemble.read, labelled_files(patents))))


def as_text(labels):
    """Returns the text behind some labels, and the character range of each span."""
    corpus = labels.corpus
    text, starts = corpus.documents[0].text, corpus.offsets
    if starts is None:
        text, starts = rejoin(corpus.tokens)
    ends = starts + list(map(len, corpus.tokens))
    return text, [(int(starts[a]), int(ends[b - 1])) for a, b, _ in labels.spans()]


def as_texts(files):
    """Returns each patent's text, and where its references stand."""
    texts, gold = {}, []
    for path in files:
        texts[path.stem], ranges = as_text(ensemble.read(path))
        gold += [(path.stem, *each) for each in ranges]
    return texts, gold


def grobid_scores(texts, gold, found):
    """Returns exact F1, overlap F1, and the share of references in one span with another.

    Punctuation at a span's edges is ignored, and so is a bare citation that touches no label.
    """

    def trimmed(spans):
        inked = (
            (doc, re.compile(r"(?s)\w(?:.*\w)?").search(texts[doc], a, b)) for doc, a, b in spans
        )
        return sorted((doc, *match.span()) for doc, match in inked if match)

    gold = trimmed(gold)
    touched = {
        (doc, a, b): [g for g in gold if g[0] == doc and g[1] < b and a < g[2]]
        for doc, a, b in trimmed(found)
    }
    touched = {
        s: own for s, own in touched.items() if own or not BARE.fullmatch(texts[s[0]], *s[1:])
    }
    paired = set()
    for own in touched.values():
        paired.update([reference for reference in own if reference not in paired][:1])
    together = {reference for own in touched.values() if len(own) > 1 for reference in own}
    mean_count = (len(touched) + len(gold)) / 2
    return (
        len(touched.keys() & gold) / mean_count,
        len(paired) / mean_count,
        len(together) / len(gold),
    )


def found_in(texts, extractor):
    return [
        (entity.doc, entity.start, entity.end) for entity in extractor.extract_all(texts.items())
    ]


def main(name="references"):
    trained_run = trained(name)
    texts, gold = as_texts(grobid_folder() / f"{name}.xml" for name in HELD_OUT.split())
    test = labelled(TEST)
    test_texts, test_gold = as_texts(labelled_files(TEST))
    set_ups = {"As `extract` runs it": {}}
    if len(members := trained_run.text_readers) > 1:
        set_ups["A vote of all"] = {"taggers": members, "method": "vote"}
        set_ups |= {member: {"taggers": [member]} for member in members}
    print(f"{len(gold)} references in GROBID's patents, {len(test)} in Voskuil and Verberne's\n")
    print("| | GROBID: exact F1 | Overlap F1 | Run together | Voskuil and Verberne: F1 | As text |")
    print("|---|--:|--:|--:|--:|--:|")
    for set_up, choices in set_ups.items():
        extractor = ensemble.load(trained_run, **choices)
        exact, overlap, together = grobid_scores(texts, gold, found_in(texts, extractor))
        on_tokens = ensemble.evaluate(extractor.predict(test.corpus), test).f1
        found = found_in(test_texts, extractor)
        on_text = 2 * len({*found} & {*test_gold}) / (len(found) + len(test_gold))
        print(
            f"| {set_up} | {exact * 100:.2f} | {overlap * 100:.2f} | {together:.1%} "
            f"| {on_tokens * 100:.2f} | {on_text * 100:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ensemble.EnsembleWarning)
    main(*sys.argv[1:])
