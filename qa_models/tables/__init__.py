"""Tables of any columns, read and written a row at a time. Imports no TensorFlow."""

from qa_models.tables.reading import read_table
from qa_models.tables.writing import FORMATS, format_for, write_table

__all__ = ["FORMATS", "format_for", "read_table", "write_table"]
