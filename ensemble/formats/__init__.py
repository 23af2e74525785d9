"""Labelled data and predictions in files: a module for each format, and the table of them."""

from ensemble.formats.files import FORMATS, read, read_all
from ensemble.formats.writing import write
from ensemble.storage.paths import expand as data_files
from ensemble.storage.paths import files_behind, without_companions

__all__ = ["data_files", "files_behind", "read", "read_all", "without_companions", "write"]
FORMATS_BY_NAME = {name: format for format in FORMATS for name in format.names}
