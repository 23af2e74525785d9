from pathlib import Path

import pytest

from ensemble.common.errors import EnsembleError
from ensemble.formats.base import ReadOptions
from ensemble.runs.config import read_config

CONFIG = """\
seed = 3  # Déjà vu.
[data]
train = "a.conll"
dev = ["crf.conll"]
[taggers.first]
kind = "crf"
window = 1
[taggers.crf]
kind = "crf"
window = 2
"""
FLAIR = '[taggers.f]\nkind = "flair"\n'


@pytest.fixture
def load(here):
    def load(text, encoding="utf-8"):
        Path("work").mkdir(exist_ok=True)
        Path("work/my.toml").write_bytes(text.encode(encoding))
        return read_config(Path("work/my.toml"))

    return load


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_however_it_is_saved(load, encoding, end):
    config = load(CONFIG.replace("\n", end), encoding)
    assert config.run == Path("work/runs/my")
    assert config.files() == {"train": [Path("work/a.conll")], "dev": [Path("work/crf.conll")]}
    members = [(m.name, m.settings.seed, m.settings.window) for m in config.members]
    assert members == [("first", 3, 1), ("crf", 3, 2)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed", "sead", ":1: sead: unknown key.*Did you mean 'seed'"),
        ("train", "trian", ":3: data.trian: unknown key.*Did you mean 'train'"),
        ("window = 2", "windw = 2", ":10: taggers.crf.windw: unknown key.*mean 'window'"),
        ("window = 2", 'window = "wide"', ":10: taggers.crf.window: .*integer"),
        ("window = 2", 'scheme = "BIOS"', ":10: .*Did you mean 'BIO"),
        ('kind = "crf"\nwindow = 2', 'kind = "cfr"', ":9: .*unknown kind.*Choose from: crf"),
        ('kind = "crf"\nwindow = 1', "", ":5: taggers.first.kind: this is missing"),
        ('dev = ["crf.conll"]', "", ":2: data.dev: this is missing"),
        ('"a.conll"', '""', ":3: data.train"),
        ('"a.conll"', '"C:\\data"', ":3: this is not TOML.*Windows path"),
        ("train =", "train\xa0=", ":3: this is not TOML.*no-break space"),
        ("taggers.first", 'taggers."../x"', ":5: .*cannot name a folder"),
        ("taggers.first", "taggers.CRF", ":8: .*only in case"),
    ],
)
def test_a_mistake_gets_its_line_and_a_remedy(load, old, new, message):
    with pytest.raises(EnsembleError, match=f"(?s)my.toml{message}"):
        load(CONFIG.replace(old, new))


@pytest.mark.parametrize(
    ("tables", "line"),
    [
        ('embeddings = [\n{kind = "char-lm"},\n{kind = "flair", modl = "x"},\n]', 15),
        (
            '[[taggers.f.embeddings]]\nkind = "char-lm"\n'
            '[[taggers.f.embeddings]]\nkind = "flair"\nmodl = "x"',
            17,
        ),
    ],
)
def test_an_unknown_key_in_nested_embeddings(load, tables, line):
    with pytest.raises(EnsembleError, match=f"(?s):{line}: .*'model'. Choose from: .*kind, model"):
        load(CONFIG + FLAIR + tables)


@pytest.mark.parametrize("source", ['"set"', '"set/*"', '"**/?.bio"', '["set/1.bio", "set/2*"]'])
def test_folders_globs_and_lists(load, source):
    Path("work/set").mkdir(parents=True)
    for name in ("2.bio", "1.bio", "README.md", ".hidden"):
        Path("work/set", name).touch()
    files = load(CONFIG.replace('"a.conll"', source)).files()["train"]
    assert files == [Path("work/set/1.bio"), Path("work/set/2.bio")]


def test_a_glob_that_matches_nothing(load):
    with pytest.raises(EnsembleError, match="there are no files here"):
        load(CONFIG.replace("a.conll", "*.bio")).files()


@pytest.mark.parametrize("labels", ['["O", "B"]', '"O, B"'])
def test_read_options(load, labels):
    config = load(CONFIG.replace("[data]", f"[data]\ntag_column = 2\nlabels = {labels}"))
    assert config.data.read_options == ReadOptions(tag_column=2, labels=("O", "B"))


def test_lists_of_schemes_and_seeds_make_a_tagger_of_each(tmp_path):
    path = tmp_path / "ensemble.toml"
    data = '[data]\ntrain = "t"\ndev = "d"\n[taggers.crf]\nkind = "crf"\n'
    path.write_text(f'{data}scheme = ["bio", "BIOES"]\nseed = [1, 2]')
    members = {m.name: (m.settings.scheme, m.settings.seed) for m in read_config(path).members}
    assert list(members) == ["crf-BIO-1", "crf-BIO-2", "crf-BIOES-1", "crf-BIOES-2"]
    assert members["crf-BIOES-1"] == ("BIOES", 1)
    path.write_text(f"{data}seed = [1, 1]")
    with pytest.raises(EnsembleError, match="repeats 'crf-1'"):
        read_config(path)
