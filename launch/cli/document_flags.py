"""The flags that name the documents to search."""

from typing import TYPE_CHECKING

from absl import flags

import qa_models
from qa_models.errors import InputError

if TYPE_CHECKING:
    from qa_models import Index

EXCLUDES = {"index": ["file", "encoding"]}


class DocumentFlags:
    """`--file` and `--encoding`, in their place `--index`, and `--include`."""

    def __init__(self, values: flags.FlagValues, with_index: bool = True) -> None:
        self.files = flags.DEFINE_multi_string(
            "file",
            None,
            "A text, Markdown, HTML, PDF or Word file, or a folder of them. Repeat for several.",
            flag_values=values,
        )
        self.encoding = flags.DEFINE_string(
            "encoding",
            None,
            "That of the text files that are not UTF-8, such as cp1251.",
            flag_values=values,
        )
        if with_index:
            self._index = flags.DEFINE_string(
                "index", None, "Instead of --file: what qa-models index made.", flag_values=values
            )
            self._include = flags.DEFINE_multi_string(
                "include",
                None,
                "Search only the files that match this glob, such as 'hr/**'. Repeat for several.",
                flag_values=values,
            )

    def open(self) -> "Index | None":
        """Returns the named index, or an in-memory one of the files, restricted by `--include`."""
        if self._index.value:
            index = qa_models.Index.open(self._index.value)
        elif self.files.value:
            documents = qa_models.read_documents(self.files.value, self.encoding.value)
            index = qa_models.Index.in_memory(documents, roots=self.files.value)
        elif self._include.value:
            raise InputError("--include needs --index or --file.")
        else:
            return None
        return index.restrict(self._include.value) if self._include.value else index
