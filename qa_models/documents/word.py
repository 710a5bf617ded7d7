"""Renders a Word file as HTML."""

import io
import re
import zipfile
import zlib
from xml.parsers.expat import ExpatError

import mammoth

from qa_models.errors import InputError

_STYLES = """
p[style-name='Title'] => h1:fresh
p[style-name^='toc '] => nav:fresh
p[style-name^='TOC '] => nav:fresh
"""
# Mammoth knows single strikethrough alone, so hidden and doubly struck text is made that.
_NOT_STRUCK = re.compile(rb'<w:(?:strike|dstrike|vanish) w:val="(?:0|false|off)" ?/>')
_STRUCK = re.compile(rb"<(/?)w:(?:dstrike|vanish)\b")


def render_word(data: bytes, most_bytes: int) -> str:
    """The text as it stands with all changes accepted, and its notes. Pictures are not opened."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as packed:
            wanted = [i for i in packed.infolist() if i.filename.endswith((".xml", ".rels"))]
            if sum(item.file_size for item in wanted) > most_bytes:
                raise InputError(f"it unpacks to over {most_bytes:,} bytes")
            mended = io.BytesIO()
            with zipfile.ZipFile(mended, "w") as copy:
                for item in wanted:
                    with packed.open(item) as stream:
                        xml = _NOT_STRUCK.sub(b"", stream.read(item.file_size))
                    copy.writestr(item.filename, _STRUCK.sub(rb"<\1w:strike", xml))
        options = {"style_map": _STYLES, "convert_image": lambda image: []}
        return str(mammoth.convert_to_html(mended, **options).value)
    except InputError:
        raise
    except (
        *(zipfile.BadZipFile, zlib.error, ExpatError, EOFError),
        *(OSError, LookupError, ValueError, RuntimeError),  # The last is for a password.
    ) as error:
        raise InputError(f"it cannot be read as a Word file ({error})") from error
