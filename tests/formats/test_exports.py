"""Annotation tools' and shared tasks' files: read whole, and written without losing or lying."""

import json
from pathlib import Path

import pytest
from support import annotated, quietly

import ensemble
from ensemble.common.errors import EnsembleError, EnsembleWarning

TEXT = "Ada left Ayr"
RESULT = annotated("Ada/B-PER left/B-ACT Ayr")
ROW = "{}\t{}\t_\t_\t_\t_\t_\t_\t_\t{}\n".format


@pytest.fixture(autouse=True)
def in_a_folder(here):
    pass


def region(start, end, quote, *labels, to="text"):
    value = {"start": start, "end": end, "text": quote, "labels": list(labels)}
    return {"value": value, "from_name": f"{to}-label", "to_name": to, "type": "labels"}


def task(data, *regions):
    return {"id": 1, "data": data, "annotations": [{"result": list(regions)}]}


def same(content, labels=RESULT, name="in.json", **options):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    ensemble.write(labels, f"out-{name}", like=name, **options)
    written = Path(f"out-{name}").read_text()
    return written if isinstance(content, str) else json.loads(written)


def test_label_studio_s_line_breaks_and_two_labels():
    labels = ensemble.read([task({"text": "La\nPaz"}, region(0, 6, "La\\nPaz", "A", "B"))])
    assert labels.spans() == [(0, 2, "A"), (0, 2, "B")]


def test_label_studio_s_two_texts():
    regions = region(0, 2, "Bo", "X", to="head"), region(9, 12, "Ayr", "Y", to="main")
    full = task({"title": "Bo won", "body": TEXT}, *regions)
    short = full["data"] | {"a": [regions[0]["value"]], "b": [regions[1]["value"]]}
    for export in (short, full):
        labels = ensemble.read([export])
        assert labels.spans() == [(0, 1, "X"), (4, 5, "Y")]
    assert same([full], labels)[0]["predictions"][0]["result"] == list(regions)


def test_label_studio_s_upload_is_not_its_text():
    export = [task({"text": "/data/upload/1/0a1b2c3d-letter.txt"}, region(0, 3, None, "PER"))]
    with pytest.raises(EnsembleError, match=r"(?s)path of an upload.*`text`"):
        ensemble.read(export)
    Path("letter.txt").write_text(TEXT)
    assert ensemble.read(export, text="letter.txt").tags() == [["B-PER", "O", "O"]]


def test_a_dataset_s_two_class_labels():
    datasets = pytest.importorskip("datasets")
    number, names = datasets.Value("int32"), datasets.ClassLabel
    span = {
        "start": number,
        "end": number,
        "kind": names(names=["NAM", "NOM"]),
        "label": names(names=["PER", "LOC"]),
    }
    features = datasets.Features(text=datasets.Value("string"), spans=[span])
    rows = [{"text": TEXT, "spans": [{"start": 9, "end": 12, "kind": 0, "label": 1}]}]
    with pytest.warns(EnsembleWarning, match="in 'spans.label', and left 'spans.kind' unread"):
        assert ensemble.read(datasets.Dataset.from_list(rows, features)).types == ("LOC",)


def test_flair_s_two_layers():
    sentence = pytest.importorskip("flair.data").Sentence(TEXT)
    sentence[2:3].add_label("link", "Q1")
    sentence[2:3].add_label("ner", "LOC")
    assert ensemble.read([sentence], tag_column="link").types == ("Q1",)
    with pytest.warns(EnsembleWarning, match="in 'ner', and left 'link' unread"):
        assert ensemble.read([sentence]).types == ("LOC",)
    with pytest.warns(EnsembleWarning, match="every label of 1 span"):
        assert ensemble.read([sentence.to_dict()]).types == ("LOC", "Q1")


def test_conllu_plus_s_star_is_no_entity():
    rows = "# global.columns = ID FORM NE\n1\tAda\t{}\n2\tleft\t{}\n3\tAyr\t{}\n".format
    assert same(rows("*", "*", "B-LOC"), name="in.conllup") == rows("B-PER", "B-ACT", "*")
    assert ensemble.read("in.conllup").spans() == [(2, 3, "LOC")]


HIPE = "TOKEN\tNE-COARSE-LIT\tNE-FINE-LIT\tNE-NESTED\tNEL-LIT\tMISC\n"


def test_hipe_s_columns_that_do_not_apply_or_would_contradict():
    rows = ("Ada\t{}\t_\t_\t_\nleft\t{}\t_\t_\t_\nAyr\t{}\t_\t{}\tEndOfLine\n").format
    with pytest.warns(EnsembleWarning, match="wrote _ in NE-FINE-LIT, NEL-LIT"):
        written = same(HIPE + rows("O\tO", "O\tO", "B-loc\tB-loc.adm", "Q1"), name="in.tsv")
    assert written == HIPE + rows("B-PER\t_", "B-ACT\t_", "O\t_", "_")
    with pytest.warns(EnsembleWarning, match="no vote on 3 tokens with _ in NE-NESTED"):
        assert ensemble.read("in.tsv", tag_column="NE-NESTED").coverage.size == 0


def test_the_same_records_have_our_scores_or_none():
    record = {"text": TEXT, "ents": [{"start": 0, "end": 3, "label": "PER", "score": 0.31}]}
    scored = ensemble.Annotation.from_spans(RESULT.corpus, RESULT.spans(), scores=[1, 0.5])
    assert [span["score"] for span in same(record, scored)["ents"]] == [1, 0.5]
    assert not any("score" in span for span in same(record)["ents"])
    assert same({"text": TEXT, "ents": [[0, 3, "PER", 0.31]]})["ents"][0] == [0, 3, "PER"]
    tagged = {"tokens": TEXT.split(), "label_names": ["O", "B-X"], "probs": [[0.4, 0.6]] * 3}
    assert same(tagged) == tagged | {"probs": None, "ner_tags": RESULT.tags()[0]}


def test_the_same_strings_by_type_get_offsets_only_if_they_need_them():
    record = {"text": TEXT, "entities": {"LOC": ["Ayr"]}}
    assert same(record)["entities"] == {"LOC": [], "PER": ["Ada"], "ACT": ["left"]}
    written = same(record | {"text": "Ayr Ayr"}, annotated("Ayr Ayr/B-LOC"))
    assert written["entities"] == {"LOC": [{"text": "Ayr", "start": 4, "end": 7}]}


ADA, AYR = {"start": 0, "end": 3, "label": "PER"}, {"start": 9, "end": 12, "label": "LOC"}


@pytest.mark.parametrize(
    ("spans", "kept", "gone"),
    [
        (
            [ADA | {"id": 7}, AYR | {"id": 8}],
            {"from_id": 7, "to_id": 7},
            {"from_id": 7, "to_id": 8},
        ),
        ([ADA, AYR], {"head_span": ADA, "child_span": ADA}, {"head_span": ADA, "child_span": AYR}),
        ([ADA, AYR], {"head": 0, "tail": 0}, {"head": 0, "tail": 1}),
    ],
)
def test_no_relation_points_at_nothing(spans, kept, gone):
    with pytest.warns(EnsembleWarning, match="removed 1 of its relations"):
        written = same({"text": TEXT, "entities": spans, "relations": [kept, gone]})
    assert written["relations"] == [kept]


def test_nor_does_a_line_of_brat_or_webanno():
    Path("in.txt").write_text(TEXT)
    lines = "T1\tPER 0 3\tAda\nA1\tSure T1\n"
    gone = "T2\tLOC 9 12\tAyr\nR1\tIn Arg1:T1 Arg2:T2\n#1\tAnnotatorNotes R1\tok\n"
    with pytest.warns(EnsembleWarning, match="removed 2 of its relations"):
        assert same(lines + gone, name="in.ann") == f"{lines}T3\tACT 4 8\tleft\n"
    rows = (
        "#FORMAT=WebAnno TSV 3.3\n#T_SP=webanno.custom.Span|label\n"
        "#T_RL=webanno.custom.Relation|label|BT_webanno.custom.Span\n\n"
        "1-1\t0-3\tAda\tPER\t{}\n1-2\t4-8\tleft\tACT\t_\t_\n1-3\t9-12\tAyr\t{}\t_\t_\n"
    ).format
    with pytest.warns(EnsembleWarning, match="removed 1 of its relations"):
        assert same(rows("by|in\t1-2|1-3", "LOC"), name="in.tsv") == rows("by\t1-2", "_")


@pytest.mark.parametrize("author", ["annotator", "_annotator_id"])
def test_a_result_never_stands_under_a_person_s_name(author):
    people = [
        {"id": 1, "text": TEXT, "label": [region(9, 12, "Ayr", "X")["value"]], author: name}
        for name in "ab"
    ]
    with quietly():
        *kept, ours = written = same(people)
        assert same(written) == written
    assert (kept, ours[author], len(ours["label"])) == (people, "ensemble", 2)


def converted(content, name, output, **options):
    Path(name).write_text(content)
    ensemble.convert(name, output, **options)
    return Path(output).read_text()


def test_brat_s_other_lines_are_kept_or_named():
    Path("in.txt").write_text(TEXT)
    lines = "T5\tPER 0 3\tAda\nR1\tIs Arg1:T5 Arg2:T5\n#1\tAnnotatorNotes T5\tok\n"
    assert converted(lines, "in.ann", "out.ann") == lines
    with pytest.warns(EnsembleWarning, match="left out 1 relation, 1 note, in writing columns"):
        converted(lines, "in.ann", "out.conll")


def test_conllu_s_other_rows_are_kept_or_named():
    text = (
        "# text = del\n" + ROW("1-2", "del", "_") + ROW(1, "de", "NER=B-X") + ROW(2, "el", "NER=O")
    )
    written = converted(text.replace("\n", "\r\n"), "in.conllu", "out.conllu", scheme="BIOES")
    assert written == text.replace("B-X", "S-X") + "\n"
    with pytest.warns(EnsembleWarning, match="left out 1 comment, 1 multiword or empty row"):
        converted(text, "in.conllu", "out.csv")


def test_records_other_fields_are_kept_or_named():
    spans = [ADA | {"id": 7, "kb": "Q1"}]
    record = {"id": 1, "text": TEXT, "lang": "en", "spans": spans, "relations": [{"from_id": 7}]}
    assert json.loads(converted(json.dumps(record), "in.jsonl", "out.jsonl")) == record
    with pytest.warns(EnsembleWarning, match="the fields 'lang', 'relations', 'kb', in writing"):
        converted(json.dumps(record), "in.jsonl", "out.conll")


def test_a_task_with_no_text_does_not_get_its_annotator_s_name_tagged():
    region = {"to_name": "text", "value": {"start": 0, "end": 3, "labels": ["PER"]}}
    task = {"data": {"text": None}, "annotations": [{"completed_by": "ana", "result": [region]}]}
    with pytest.raises(EnsembleError, match="'text' and its spans"):
        ensemble.read([task])


@pytest.mark.parametrize("damage", [r"\u0000", r"\ud83d"])
def test_a_text_with_a_nul_or_half_an_emoji_is_written_again_as_it_was(here, damage):
    record = '{{"text": "Ada left {}", "spans": [[0, 3, "{}"]]}}'
    Path("in.jsonl").write_text(record.format(damage, "PER"))
    ensemble.write(ensemble.read("in.jsonl").renamed({"PER": "X"}), "out.jsonl", like="in.jsonl")
    assert Path("out.jsonl").read_text() == record.format(damage, "X")
