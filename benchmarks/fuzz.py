"""Fuzzes one parser: any bytes must give a result that can be written, or an `EnsembleError`.

pip install atheris
python benchmarks/fuzz.py json -max_total_time=120

Options after the target go to libFuzzer. An input that fails is saved as `crash-*`; name that
file after the target to run it again.
"""

import contextlib
import io
import json
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ensemble"]):
    from ensemble.api.data import convert
    from ensemble.common.errors import EnsembleError
    from ensemble.formats import read, render
    from ensemble.formats.base import ReadOptions
    from ensemble.formats.patching import same_files
    from ensemble.references import parse
    from ensemble.references.parsing.labelled import read_labelled
    from ensemble.references.publications import read_publications

BRAT_TEXT = "La Rioja votes.\r\nSoria doesn't, café."
TARGETS = {
    "columns": (
        "in.conll",
        "-DOCSTART- -X- O\n\n# id = 1\nLa DT B-LOC\nRioja NN I-LOC\n\n# SYM O\n",
        "Title\n\nword\ttag\nLa\tU-LOC\n.\tO\n\t\nSoria\tLOC-B\n",
        "a 0\nb 1\n",
        "TOKEN\tNE-COARSE-LIT\tNE-FINE-LIT\tNEL-LIT\nLa\tB-X\tB-X.a\tQ1\nx\t_\t_\t_\n",
    ),
    "conllu": (
        "in.conllu",
        "# newdoc id = a\n1-2\tdel\t_\t_\t_\t_\t_\t_\t_\t_\n1\tde\t_\t_\t_\t_\t_\t_\t_\tNER=O\n"
        "2\tel\tel\tDET\t_\t_\t0\troot\t_\tSpaceAfter=No|NE=B-LOC\n\n",
        "# global.columns = ID FORM MISC A:NE\n1\tLa\t_\tB-LOC\n2\tx\t_\t*\n",
    ),
    "csv": (
        "in.csv",
        'Sentence #,Word,POS,Tag\r\n1,Soria,NN,B-LOC\r\n,",",",",O\r\n2,"""",NN,O\r\n',
        "document\tsentence\ttoken\ttag\na\t1\t'=1\tO\nb\t2\tx\tB\n",
        "sep=;\nLa;B-LOC\n;\nRioja;I-LOC\n",
    ),
    "json": (
        "in.jsonl",
        '{"doc":"a","tokens":["La","x"],"ner_tags":[1,0],"label_names":["O","B-LOC"]}\n',
        '{"text":"La Rioja.","spans":[{"start":0,"end":7,"label":"LOC","text":"La Rioj"}],'
        '"tokens":[{"start":0,"end":2},{"start":3,"end":9}],"sents":[{"start":0,"end":9}]}\n',
        '[\n["La Rioja",{"entities":[[0,8,"LOC"],[3,5,"X"]]}]\n]',
        '{"doc":"text","start":0,"end":2,"type":"LOC","text":"La"}\n',
    ),
    "records": (
        "in.json",
        '[{"data":{"text":"La Paz"},"annotations":[{"result":[{"value":'
        '{"start":0,"end":2,"text":"La","labels":["X"]}}]}],"predictions":[]}]',
        '[{"id":1,"body":"La Paz","ner":[{"start":0,"end":2,"text":"La","labels":["X"]}]}]',
        '[{"data":{"a":"La","b":"Paz"},"annotations":[{"result":[{"to_name":"a","value":'
        '{"start":0,"end":2,"labels":["X","Y"]}},{"to_name":"b","value":'
        '{"start":0,"end":3,"labels":["X"]}}]}]}]',
        '{"tokens":["La","x"],"tags":["B-X",null]}\n',
        '{"tokenized_text":["La","Paz"],"ner":[[0,1,"X",0.5]]}\n',
        '{"text":"La Paz","output":"{\\"X\\":[\\"la paz\\"]}"}\n',
        '{"text":"La Paz","entities":[{"start_pos":0,"end_pos":2,'
        '"labels":[{"value":"X","confidence":0.5}]}]}\n',
        '{"tokens":["La"],"label_names":["O","B-X"],"probabilities":[[0.1,0.9]]}\n',
        '{"tokens":[["La"],["x"]],"tags":[["B-X"],["O"]]}',
    ),
    "answers": (
        "in.jsonl",
        '{"text":"La Paz 9","output":"<think>[1]</think>So: {\'X\': [\'La\', 9, None,],}"}\n',
        '{"text":"La Paz","output":"[{\\"text\\":\\"La\\",\\"type\\":\\"B-X\\"},{\\"te"}\n',
        '{"custom_id":"a","text":"La","response":{"status_code":200,"body":{"choices":'
        '[{"message":{"role":"assistant","content":"[[\\"La\\",\\"X\\"]]"}}]}}}\n',
        '{"text":"وبمصر US","entities":[{"X":["مصر"]},{"type":"Y","mentions":["U.S."]}]}\n',
    ),
    "nearly-json": (
        "in.jsonl",
        "<think>[1]</think>So: ```json\n{'X': ['La', 9, None,], Y: (“Soria”,) // a\n}```",
        '{"entities": [{"text": "La Rioja", "type": "B-X", "start": 1, "end": 4}, {"te',
        '{"tokens": ["La", "Rioja"], "labels": ["B-X", "I-X"]}',
        '<|channel|>final[["La", "X"], ["X", 0, 2, 0.5]]\n{"votes": "O"}',
    ),
    "services": (
        "in.jsonl",
        '{"text":"La Paz","entities":[{"entity":"B-X","index":1,"word":"L","start":0,"end":1},'
        '{"entity":"I-X","index":2,"word":"##a","start":null,"end":null,"score":0.5}]}\n',
        '{"text":"La","entities":[{"text":"La","category":"X","offset":0,"length":2}]}\n',
        '{"text":"La","extractions":[{"extraction_class":"X","extraction_text":"La",'
        '"char_interval":{"start_pos":0,"end_pos":2}}],"covered":[{"start":0,"end":2}]}\n',
        '{"text":"La Paz","annotator":1,"entities":[{"id":1,"start":0,"end":2,"label":"X"}]}\n',
        '{"text":"La Paz","entities":[{"id":1,"start":0,"end":2,"label":"X"}],'
        '"relations":[{"from_id":1,"to_id":1},{"head":0,"tail":0}]}\n',
    ),
    "sentences": (
        "in.csv",
        "id,tokens,tags\n1,\"['La', 'Paz']\",\"['B-X', 'I-X']\"\n2,['a' 'b'],['O' 'O']\n",
        "La Paz\tB-X I-X\na b\tO O\n",
        "La|DT|B-X Paz|NN|I-X\n",
    ),
    "webanno": (
        "in.tsv",
        "#FORMAT=WebAnno TSV 3.3\n#T_SP=webanno.custom.Span|label|id\n\n#Text=La Paz\n"
        "1-1\t0-2\tLa\tX[1]|Y\t*\n1-2\t3-6\tPaz\tX[1]\t_\n1-2.1\t3-4\tP\tZ\t_\n",
    ),
    "pubtator": ("in.pubtator", "7|t|La Paz.\n7|a|Tin.\n7\t0\t2\tLa\tX\tD1\n7\tCID\tD1\tD2\n"),
    "brat": (
        "text.ann",
        "T1\tLOC 0 8\tLa Rioja\nT2\tX 3 5;17 22\tRi Soria\nR1\tIn Arg1:T1 Arg2:T2\nT3\t_ 9 12\n",
    ),
    "references": (
        "in.txt",
        "Ito K, van Dam, J. et al., “A title,” J. Biol. Chem. 12(3):45-7 (1999a); ibid. at 5",
        "Ann Lee and Bo Li. Nets. arXiv:2103.04567v2 [cs.CL], 2021. doi:10.1000/a b",
        "Иванов И.И. Синтез / И. Иванов // Вестник. – 2010. – Т. 8, № 5. – С. 7–9.",
        "[1] 张三, 等. 综述[J]. 学报, 2017, 40(6): 12-15.",
        "Okada N, 1999, J BIOL CHEM, V12, P34\nIn: Li (ed.), Genes, Boston: Wiley, pp. 1-2, supra",
    ),
    "labelled-references": (
        "in.xml",
        '<listBibl><bibl><author>Ito</author>, <title level="j">Gene</title></bibl></listBibl>',
        '{"text":"Gene 12","spans":[[0,4,"journal"],{"start":5,"end":7,"label":"volume"}]}\n',
    ),
    "publications": (
        "in.txt",
        "<PubmedArticleSet><PubmedArticle><MedlineCitation><PMID>5</PMID><DateRevised><Year>2001"
        "</Year><Month>1</Month><Day>2</Day></DateRevised><Article><Pagination><MedlinePgn>10-2"
        "</MedlinePgn></Pagination></Article></MedlineCitation></PubmedArticle></PubmedArticleSet>",
        '{"id":"https://openalex.org/W1","ids":{"pmid":"5"},"updated_date":"2020-01-02",'
        '"biblio":{"volume":"1"},"authorships":[{"author":{"display_name":"K Ito"}}]}\n',
        '{"DOI":"10.1000/a","author":[{"family":"Ito"}],"issued":{"date-parts":[[1999]]}}\n',
        "id,authors,year,journal,first_page\n1,Ito; Lee,1999,Gene,2\n",
        "FN Web of Science\nVR 1.0\nPT J\nAU Ito, K\nSO GENE\nPY 1999\nUT WOS:1\nER\nEF\n",
    ),
}


def try_reading(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    for skip in (False, True):
        with contextlib.suppress(EnsembleError):
            reading = read(path, options := ReadOptions(skip_bad_rows=skip))
            for format in ("columns", "csv", "jsonl", "spans"):
                "".join(render(reading.tagged(), reading.scheme, format)).encode()
            own = reading.format if reading.format in ("conllu", "spans") else None
            convert(path, io.BytesIO(), format=own, skip_bad_rows=skip)
            labels = reading.tagged()
            same_files(labels.renamed(dict.fromkeys(labels.types[:1], "NEW")), path, options)
            return


def try_answer(path: Path, content: bytes) -> None:
    record = {"text": BRAT_TEXT, "output": content.decode(errors="ignore")}
    try_reading(path, json.dumps(record).encode())


def try_reference(path: Path, content: bytes) -> None:
    with contextlib.suppress(EnsembleError):
        json.dumps(list(parse(content.decode(errors="ignore").splitlines())))


def try_labelled(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    with contextlib.suppress(EnsembleError):
        list(read_labelled(path, None))


def try_publications(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    with contextlib.suppress(EnsembleError):
        list(read_publications(path))


TRIALS = {
    "nearly-json": try_answer,
    "references": try_reference,
    "labelled-references": try_labelled,
    "publications": try_publications,
}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nTargets: {', '.join(TARGETS)}")
    name, *seeds = TARGETS[sys.argv[1]]
    warnings.simplefilter("ignore")
    # libFuzzer ends the process itself, so one folder a target is reused and never removed.
    folder = Path(tempfile.gettempdir(), "ensemble-fuzz", sys.argv[1])
    (found := folder / "corpus").mkdir(parents=True, exist_ok=True)
    (folder / "text.txt").write_bytes(BRAT_TEXT.encode())
    for number, seed in enumerate(seeds):
        (found / f"seed-{number}").write_bytes(seed.encode())
    arguments = sys.argv[2:]
    if all(argument.startswith("-") for argument in arguments):
        arguments = ["-max_len=600", *arguments, str(found)]
    trial = TRIALS.get(sys.argv[1], try_reading)
    atheris.Setup([sys.argv[0], *arguments], lambda content: trial(folder / name, content))
    atheris.Fuzz()


if __name__ == "__main__":
    main()
