import pytest

from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.core.alignment import align
from ensemble.formats import read
from ensemble.formats.base import ReadOptions


@pytest.mark.parametrize(
    ("name", "sentences", "tokens", "entities"),
    [
        ("wnut17/wnut17train.conll", 3394, 62_730, 1975),
        ("wnut17/emerging.dev.conll", 1009, 15_733, 836),
        ("wnut17/emerging.test.annotated", 1287, 23_394, 1079),
        ("conll2002-es/esp.train", 8323, 264_715, 18_798),
        ("conll2002-es/esp.testa", 1915, 52_923, 4352),
        ("conll2002-es/esp.testb", 1517, 51_533, 3559),
        ("patents/labelled", 22, 618_650, 2318 + 1),  # One opens with I, and not with B.
    ],
)
def test_counts(public_data, name, sentences, tokens, entities):
    labels = read(public_data / name, ReadOptions()).tagged()
    counts = labels.corpus.sentence_count, len(labels.corpus), len(labels)
    assert counts == (sentences, tokens, entities)


def test_wnut_s_submissions_line_up_with_its_gold(public_data):
    gold = read(public_data / "wnut17/emerging.test.annotated", ReadOptions())
    systems = [read(file, ReadOptions()) for file in public_data.glob("wnut17/submissions/*")]
    assert (len(systems), sum(len(system.repairs) > 0 for system in systems)) == (7, 2)
    with pytest.warns(EnsembleWarning, match="1,283 tokens, from .*mic-cis") as warned:
        align(gold.corpus, [system.tagged() for system in systems])
    assert len(warned) == 1


def test_the_patents_of_2019_have_rows_with_no_tag(public_data):
    with pytest.raises(EnsembleError, match="`skip_bad_rows`"):
        read(public_data / "patents/labelled-2019", ReadOptions())
    with pytest.warns(EnsembleWarning, match="skipped"):
        reading = read(public_data / "patents/labelled-2019", ReadOptions(skip_bad_rows=True))
    assert (len(reading.skipped), len(reading.corpus.documents)) == (118, 22)
