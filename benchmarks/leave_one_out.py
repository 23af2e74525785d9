"""Voskuil and Verberne's evaluation: each patent is tagged by a CRF that never saw it."""

import statistics

from common import RUNS, ensemble_json, public_data, train

NAME = "patents-leave-one-out"


def main():
    files = sorted((public_data() / "patents/labelled").iterdir())
    crf = {"kind": "crf", "scheme": "BIOES"}
    train(NAME, {"train": files[:-1], "dev": files[-1:]}, {"crf": crf})
    config = ("-c", RUNS / f"{NAME}.toml")
    (tagger,) = ensemble_json("cross-validate", "--leave-one-out", "--jobs", 2, *config)["taggers"]
    pooled, folds = tagger["out_of_fold"], [fold for fold in tagger["folds"] if fold["gold"]]
    print(f"exact F1 {pooled['f1']:.2%}, overlap F1 {pooled['overlap']['f1']:.2%}")
    for tag in "BI":
        for key in ("precision", "recall"):
            each = [fold["by_tag"][tag][key] for fold in folds]
            mean, deviation = statistics.fmean(each), statistics.stdev(each)
            share = pooled["by_tag"][tag][key]
            print(f"{tag} {key}: pooled {share:.1%}, by patent {mean:.1%} ± {deviation:.1%}")
    print(f"{len(folds)} patents with references, {tagger['training_seconds']:.0f} seconds")


if __name__ == "__main__":
    main()
