"""A text file as numbered lines, or as blocks of them."""

import codecs
from collections.abc import Iterator
from typing import IO, cast

import numpy as np

from fusiongaf.data.errors import fault
from fusiongaf.data.options import File
from fusiongaf.options.messages import Option

BLOCK_BYTES = 1 << 23


def blocks(
    file: File, encoding: str | None, size: int | None = None
) -> Iterator[tuple[int, bytes]]:
    """Yield about `size` bytes of whole lines at a time, each block with its first line's number.

    The lines are in UTF-8, and each ends in a line feed.
    """
    with file.open("rb") as raw:
        stream = cast(IO[bytes], codecs.EncodedFile(raw, "utf-8", encoding)) if encoding else raw
        line = 1
        try:
            while block := stream.read(size or BLOCK_BYTES):
                block += stream.readline()
                if b"\r" in block:
                    block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                block = block.removeprefix(codecs.BOM_UTF8)
                yield line, block if block.endswith(b"\n") else block + b"\n"
                line += count(block, "\n")
        except UnicodeError as error:
            raise fault(file, None, f"the text is not {encoding}: {error}") from error


def lines(file: File, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Yield each line's number and its text, without the line feed."""
    for first, block in blocks(file, encoding, 1 << 14):
        yield from enumerate(decode(file, first, block).split("\n")[:-1], first)


def statements(file: File, encoding: str | None, comment_marks: str) -> Iterator[tuple[int, str]]:
    """As `lines`, but stripped, and without blank lines and comments."""
    for number, line in lines(file, encoding):
        stripped = line.strip()
        if stripped and stripped[0] not in comment_marks:
            yield number, stripped


def decode(file: object, first: int, block: bytes) -> str:
    """The text of a block that starts at line `first`."""
    try:
        return block.decode()
    except UnicodeDecodeError as error:
        line = first + block.count(b"\n", 0, error.start)
        advice = ("Name its ", Option("encoding"), ", such as 'cp1252' or 'utf-16'.")
        raise fault(file, line, "the text is not UTF-8. ", *advice) from error


def count(block: bytes, character: str) -> int:
    """As `bytes.count`, which is several times slower."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))
