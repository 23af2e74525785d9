"""Builders of the small networks on which the taggers are tested."""

import string
from contextlib import contextmanager

import pytest
from support import TINY, TOY

from ensemble.common import progress
from ensemble.runs.kinds import tagger_class

TAGS = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]


def untrained(kind, **settings):
    return tagger_class(kind)(tagger_class(kind).Settings(**settings))


@contextmanager
def interrupted_at(epoch):
    def interrupt(step):
        if step.note.startswith(epoch):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.listening(interrupt):
        yield


def small_bert(folder):
    """The tiny published BERT with only letters and the toy set's subwords: a tenth of its size."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(TINY), AutoModel.from_pretrained(TINY)
    letters = [before + letter for before in ("", "##") for letter in string.ascii_lowercase]
    needed = tokenizer(" ".join([*TOY.corpus.tokens, "§"]))["input_ids"]
    kept = sorted({*needed, *tokenizer.all_special_ids, *tokenizer.convert_tokens_to_ids(letters)})
    table = model.get_input_embeddings().weight[kept]
    model.set_input_embeddings(torch.nn.Embedding.from_pretrained(table, padding_idx=0))
    model.config.vocab_size = len(kept)
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(tokenizer.convert_ids_to_tokens(kept)), "utf-8")
    return str(folder)


def fine_tuned_bert(folder, bert, labels=TAGS):
    """A tagger as transformers saves one. Its head is untrained."""
    from transformers import AutoModelForTokenClassification, AutoTokenizer

    model = AutoModelForTokenClassification.from_pretrained(bert, id2label=dict(enumerate(labels)))
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(bert).save_pretrained(folder)
    return str(folder)


def flair_tagger(form, bert=TINY, labels=TAGS):
    """A tagger as Flair makes one. It is untrained, so that its tags are many and ill-formed."""
    import torch
    from flair.embeddings import StackedEmbeddings, TransformerWordEmbeddings

    from taggers.flair import library

    torch.manual_seed(1)
    if form == "transformer":
        embeddings = TransformerWordEmbeddings(bert)
    else:
        characters = library.dictionary_of(["<unk>", *"adeinorstw \n"])
        words = library.WordEmbeddings(None, vocab={"to": 0}, embedding_length=3, name="words")
        model = library.LanguageModel(characters, True, 8, 1, 4)
        embeddings = StackedEmbeddings([library.FlairEmbeddings(model), words])
    tags, is_plain = library.dictionary_of(labels), form == "transformer"
    return library.SequenceTagger(
        embeddings, tags, "ner", hidden_size=8, use_crf=not is_plain, use_rnn=not is_plain
    )


def ruler_pipeline(names, **config):
    """A spaCy pipeline that finds these names, given with their types."""
    import spacy

    nlp = spacy.blank("en")
    ruler = nlp.add_pipe("span_ruler" if config else "entity_ruler", config=config)
    ruler.add_patterns([{"label": type, "pattern": name} for name, type in names.items()])
    return nlp


def small_gliner(bert, steps=0):
    """A GLiNER on the small BERT. Some dozens of steps teach it the toy set."""
    import torch
    from gliner import GLiNER

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "max_width": 3, "max_len": 128, "dropout": 0, "num_rnn_layers": 0}
    model = GLiNER.from_config({"model_name": bert, "span_mode": "markerV0", **sizes})
    prompts, examples = {"PER": "person", "LOC": "location"}, []
    for first, last in TOY.corpus.sentence_ranges():
        spans = [
            (a - first, b - first - 1, prompts[t]) for a, b, t in TOY.spans() if first <= a < last
        ]
        examples.append({"tokenized_text": TOY.corpus.tokens[first:last], "ner": spans})
    collate = model.data_collator_class(model.config, data_processor=model.data_processor)
    batch = collate(examples, entity_types=[["location", "person"]] * len(examples))
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-3)
    for _ in range(steps):
        optimiser.zero_grad()
        model(**batch).loss.backward()
        optimiser.step()
    return model.eval()
