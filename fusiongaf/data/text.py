"""A text file as numbered lines, or as blocks of them."""

import codecs
from collections.abc import Iterator
from typing import IO, cast

import numpy as np

from fusiongaf.data.options import File, fault

BLOCK_BYTES = 1 << 23


def blocks(file: File, encoding: str | None, size: int | None = None) -> Iterator[tuple[int, bytes]]:
    """Yield whole lines of UTF-8 that end in a line feed, about `size` bytes at a time, with the first's number."""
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
    """Yield each line, without its end, and its number."""
    for first, block in blocks(file, encoding, 1 << 14):
        yield from enumerate(decode(file, first, block).split("\n")[:-1], first)


def decode(file: object, first: int, block: bytes) -> str:
    """The text of a block that starts at line `first`."""
    try:
        return block.decode()
    except UnicodeDecodeError as error:
        line = first + block.count(b"\n", 0, error.start)
        raise fault(file, line, "the text is not UTF-8. Name its encoding=, such as 'cp1252' or 'utf-16'.") from error


def count(block: bytes, character: str) -> int:
    """As `bytes.count`, which is several times slower."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def statements(file: File, encoding: str | None, comment_marks: str) -> Iterator[tuple[int, str]]:
    """Yield each line that is neither blank nor a comment, stripped, and its number."""
    for number, line in lines(file, encoding):
        if (line := line.strip()) and line[0] not in comment_marks:
            yield number, line
