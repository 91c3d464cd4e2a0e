"""Reads files of records as batches, in bounded memory, and writes results to files."""

from streamclust_connectors.files.content import size_of
from streamclust_connectors.files.options import TableOptions
from streamclust_connectors.files.reader import read_files
from streamclust_connectors.files.writer import open_writer

__all__ = ["TableOptions", "open_writer", "read_files", "size_of"]
