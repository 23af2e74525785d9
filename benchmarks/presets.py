"""A preset's members and each way of combining them, on dev and test.

Name `spanish` or `patents`, which each take hours, or `patent-crfs`, which takes minutes.
"""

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


def show_members(dev, test):
    for member, on_dev in zip(test["others"], dev["others"], strict=True):
        show(member["name"], member, on_dev["f1"])


def on_dev_and_test(*arguments):
    return (ensemble_json("evaluate", *arguments, "--split", split) for split in ("dev", "test"))


def measure(name):
    config = ("-c", preset(name))
    print(run("train-all", *config), run("search-combos", *config), sep="\n")
    for method in ("vote", "span", "soft", "unsupervised", "weighted", "stack", None):
        dev, test = on_dev_and_test(*config, *(("--method", method) if method else ()))
        if method == "vote":
            show_members(dev, test)
        show(f"{method} of all" if method else "chosen on dev", test, dev["f1"])
        print(" " * 24, json.dumps(test["comparison"]))


def patent_crfs():
    """The patents preset's CRF, with each trainer, beside the features of 2019."""
    crfs = {
        "crf": {"kind": "crf", "scheme": "BIOES"},
        "lbfgs": {"kind": "crf", "scheme": "BIOES", "algorithm": "lbfgs"},
        "2019": {"kind": "crf", "algorithm": "lbfgs", "features": ["2019"], "columns": [1]},
    }
    folder = train("patent-crfs", read_config(preset("patents")).files(), crfs)
    show_members(*on_dev_and_test("--run", folder, "--method", "vote"))


if __name__ == "__main__":
    for name in sys.argv[1:] or ("patent-crfs", "spanish"):
        patent_crfs() if name == "patent-crfs" else measure(name)
