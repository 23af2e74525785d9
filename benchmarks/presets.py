"""The patents and Spanish presets: each member and each way of combining them, on dev and test."""

import json
import sys

from common import ensemble_json, preset, run, train

from ensemble.runs.config import read_config


def show(name, scored, dev_f1):
    low, high = scored["f1_interval"]
    line = f"{name:24} dev {dev_f1:.2%}  test {scored['f1']:.2%} ({low:.1%} to {high:.1%})"
    line += f"  overlap {scored['overlap']['f1']:.2%}"
    if "B" in scored["by_tag"]:
        tags = (scored["by_tag"][tag][key] for tag in "BI" for key in ("precision", "recall"))
        line += "  B and I, P and R: " + " ".join(f"{share:.1%}" for share in tags)
    print(line, flush=True)


def on_dev_and_test(*arguments):
    return (ensemble_json("evaluate", *arguments, "--split", split) for split in ("dev", "test"))


def measure(name):
    config = ("-c", preset(name))
    print(run("train-all", *config), run("search-combos", *config), sep="\n")
    for method in ("vote", "span", "soft", "weighted", "stack", None):
        dev, test = on_dev_and_test(*config, *(("--method", method) if method else ()))
        if method == "vote":
            for member, on_dev in zip(test["others"], dev["others"], strict=True):
                show(member["name"], member, on_dev["f1"])
        show(f"{method} of all" if method else "chosen on dev", test, dev["f1"])
        print(" " * 24, json.dumps(test["comparison"]))


def crf_of_2019():
    crf = {"kind": "crf", "algorithm": "lbfgs", "features": ["2019"], "columns": [1]}
    folder = train("patents-2019", read_config(preset("patents")).files(), {"crf": crf})
    dev, test = on_dev_and_test("--run", folder)
    show("crf of 2019", test, dev["f1"])


if __name__ == "__main__":
    for name in sys.argv[1:] or ("patents", "spanish"):
        measure(name)
        if name == "patents":
            crf_of_2019()
