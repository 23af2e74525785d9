"""Finding references in patents from two sources: F1 on each, and speed.

Give a preset's name, `references` by default, or a config's path. It is trained unless that is
done. GROBID's 34 held-out patents are scored as raw text, through `extract_all`.
"""

import re
import sys
import tarfile
import time
import warnings
from pathlib import Path

from common import RUNS, public_data, run

import ensemble

HELD_OUT = """
EP-1117214-B1 EP-1120864-B1 EP-1125979-B1 EP-1127500-B1 EP-1127550-B1 EP-1130050-B1 EP-1130889-B1
EP-1130893-B1 EP-1510230-A1 EP-1510596-A2 EP-1511044-A2 EP2287299 US-20030000428-A1
US-20030000447-A1 US-20030000528-A1 US-20030005625-A1 US-20050000125-A1 WO-1995010060-A1
WO-1995010192-A1 WO-1995010324-A1 WO-1995010353-A1 WO-1995010646-A1 WO-1995010724-A1
WO-2008070112-A1 WO-2008070484-A2 WO0158956A2 WO0232953A2 WO03025214A1 WO2005049027A2
WO2006099747A1 WO2009058030A2 WO2011069676A2 WO2011069953A1 WO2011070324A1
"""
TEST = ("US8058419B2", "US8124829B2", "US8148089B2", "US8158424B2", "US8293506B2")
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
    """Returns the config of a trained preset, with its combination chosen on dev."""
    if name.endswith(".toml"):
        return Path(name)
    folder = RUNS / name
    run("init", folder, "--preset", name)
    data = {"patents": public_data() / "patents/labelled", "grobid-patents": grobid_folder()}
    for link, target in data.items():
        if not (folder / link).exists():
            (folder / link).symlink_to(target)
    config = folder / "ensemble.toml"
    print(run("train-all", "-c", config))
    if len(ensemble.Run.of_config(config).taggers) > 1:
        print(run("search-combos", "-c", config))
    return config


def held_out():
    """Returns each held-out patent's text, and the character ranges of its references."""
    texts, gold = {}, []
    for name in HELD_OUT.split():
        labels = ensemble.read(grobid_folder() / f"{name}.xml")
        offsets, tokens = labels.corpus.offsets.tolist(), labels.corpus.tokens
        texts[name] = labels.corpus.documents[0].text
        gold += [(name, offsets[a], offsets[b - 1] + len(tokens[b - 1])) for a, b, _ in labels.spans()]
    return texts, gold


def grobid_scores(texts, gold, found):
    """Returns exact F1, overlap F1, and the share of references in one span with another.

    Punctuation at a span's edges is ignored, and so is a bare citation that touches no label.
    """

    def trimmed(spans):
        inked = ((doc, re.compile(r"(?s)\w(?:.*\w)?").search(texts[doc], a, b)) for doc, a, b in spans)
        return sorted((doc, *match.span()) for doc, match in inked if match)

    gold = trimmed(gold)
    touched = {
        (doc, a, b): [g for g in gold if g[0] == doc and g[1] < b and a < g[2]]
        for doc, a, b in trimmed(found)
    }
    touched = {s: own for s, own in touched.items() if own or not BARE.fullmatch(texts[s[0]], *s[1:])}
    paired = set()
    for own in touched.values():
        paired.update([reference for reference in own if reference not in paired][:1])
    together = {reference for own in touched.values() if len(own) > 1 for reference in own}
    mean_count = (len(touched) + len(gold)) / 2
    return len(touched.keys() & gold) / mean_count, len(paired) / mean_count, len(together) / len(gold)


def measure(config, name, **options):
    """Prints a set-up's scores on both sources. Its rate is in CPU time, with the models loaded."""
    extractor, (texts, gold) = ensemble.load(ensemble.Run.of_config(config), **options), held_out()
    found = [(e.doc, e.start, e.end) for e in extractor.extract_all(texts.items())]
    exact, overlap, together = grobid_scores(texts, gold, found)
    test = ensemble.read([public_data() / f"patents/labelled/{patent}.bio" for patent in TEST])
    started = time.process_time()
    predicted = extractor.predict(test.corpus)
    rate = len(test.corpus) / (time.process_time() - started)
    print(
        f"{name:24} GROBID ({len(gold)}): exact {exact:.2%}, overlap {overlap:.2%}, run together "
        f"{together:.1%};  Voskuil and Verberne: {ensemble.evaluate(predicted, test).f1:.2%}, "
        f"{rate:,.0f} words a second\n  {extractor}",
        flush=True,
    )
    return rate


if __name__ == "__main__":
    warnings.simplefilter("ignore", ensemble.EnsembleWarning)
    measure(trained(sys.argv[1] if sys.argv[1:] else "references"), "as extract runs it")
