"""Weka's .arff format: plain, which is a table, and relational, which has several channels on a line."""

import re
from collections.abc import Iterator
from itertools import chain

from fusiongaf.data import text
from fusiongaf.data.dataset import Split
from fusiongaf.data.formats.cases import read_cases
from fusiongaf.data.options import File, Options, fault
from fusiongaf.data.tables.delimited import Delimited, head
from fusiongaf.data.tables.layout import Layout, split_rows
from fusiongaf.data.tables.reading import read_table

_ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\S.*)""", re.IGNORECASE)
_RELATIONAL_LINE = re.compile(r"""(?:[^,'"]*,\s*)?(['"])(.*?)\1\s*(?:,(.*))?""")


def read_arff(file: File, options: Options) -> Split:
    lines = text.statements(file, options.encoding, "%")
    names, types = [], []
    for number, line in lines:
        if line.lower() == "@data":
            break
        if attribute := _ATTRIBUTE.fullmatch(line):
            names.append(attribute[1].strip("'\""))
            types.append(attribute[2].lower())
        elif not line.lower().startswith(("@relation", "@end")):
            raise fault(file, number, f"expected @attribute or @data, found {line[:40]!r}.")
    first = head(lines)
    if not names or not first:
        raise fault(file, None, "there are no attributes, or no rows after @data.")
    if first[0][1].startswith("{"):
        raise fault(file, first[0][0], "sparse ARFF is not supported. Save the file with every value written out.")
    nominal = types[-1].startswith(("{", "string"))

    if "relational" in types:
        options.allow(file, "encoding")
        classes = [label.strip(" '\"") for label in types[-1].strip("{}").split(",")] if "{" in types[-1] else []
        return options.narrow(read_cases(file, chain(first, lines), _parse_relational, classes=classes))

    options.allow(file, "label", "window", "step", "group", "time", "max_gap", "dayfirst", "encoding")
    quote = '"' if any('"' in line for line in chain(types, (line for _, line in first))) else "'"
    layout = Layout(",", names, split_rows(first, ",", quote), [], quote)
    table = Delimited(file, _without_comments(text.blocks(file, options.encoding)), layout, ".")
    return read_table(table, options, -1 if nominal else None)


def _parse_relational(line: str) -> tuple[list[str], str | None]:
    if not (match := _RELATIONAL_LINE.fullmatch(line)):
        raise ValueError("expected the channels in quotes, and then a label.")
    return match[2].split("\\n"), (match[3] or "").strip(" '\"")


def _without_comments(blocks: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    for first, block in blocks:
        yield first, re.sub(rb"(?m)^[ \t]*%.*", b"", block) if b"%" in block else block
