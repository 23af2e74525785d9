"""The data model: corpora, annotations, predictions, tag schemes, and what a tagger is."""
