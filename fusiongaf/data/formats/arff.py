"""Weka's .arff format: plain, which is a table, and relational, with several channels on a line."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from fusiongaf.data import text
from fusiongaf.data.dataset import Split
from fusiongaf.data.errors import fault
from fusiongaf.data.formats.series_lines import read_series_lines
from fusiongaf.data.options import TABLE_OPTIONS, File, Options, names_column
from fusiongaf.data.tables.delimited import head, read_delimited
from fusiongaf.data.tables.layout import Layout, split_rows
from fusiongaf.data.tables.reading import read_table

_ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\S.*)""", re.IGNORECASE)
_RELATIONAL_LINE = re.compile(r"""(?:[^,'"]*,\s*)?(['"])(.*?)\1\s*(?:,(.*))?""")


def read_arff(file: File, options: Options) -> Split:
    lines = text.statements(file, options.encoding, "%")
    names, types = _read_attributes(file, lines)
    first = head(lines)
    if not names or not first:
        raise fault(file, None, "there are no attributes, or no rows after @data.")
    if first[0][1].startswith("{"):
        problem = "sparse ARFF is not supported. Save the file with every value written out."
        raise fault(file, first[0][0], problem)

    if "relational" in types:
        options.allow(file, "encoding")
        classes = []
        if "{" in types[-1]:
            classes = [label.strip(" '\"") for label in types[-1].strip("{}").split(",")]
        split = read_series_lines(file, chain(first, lines), _parse_relational, classes=classes)
        return options.narrow(split, file)

    options.allow(file, *TABLE_OPTIONS, "encoding")
    quote = '"' if any('"' in line for line in chain(types, (line for _, line in first))) else "'"
    layout = Layout(names, split_rows(first, ",", quote))
    source = _without_comments(text.blocks(file, options.encoding))
    options = replace(options, decimal=".")
    table = read_delimited(file, source, layout, options, separator=",", quote=quote)
    options = table.options
    is_nominal = types[-1].startswith(("{", "string"))
    if is_nominal and options.label is None and options.target is None and options.labels is None:
        given = (options.group, options.series, options.channel, *(options.columns or ()))
        taken = [table.header.matches(wanted) for wanted in given if names_column(wanted)]  # type: ignore[arg-type]
        if [len(names) - 1] not in taken:
            table.options = replace(options, label=len(names) - 1)
    return read_table(table)


def _read_attributes(file: File, lines: Iterator[tuple[int, str]]) -> tuple[list[str], list[str]]:
    """Read up to @data, and return the attributes' names and types."""
    names = []
    types = []
    for number, line in lines:
        if line.lower() == "@data":
            break
        attribute = _ATTRIBUTE.fullmatch(line)
        if attribute:
            names.append(attribute[1].strip("'\""))
            types.append(attribute[2].lower())
        elif not line.lower().startswith(("@relation", "@end")):
            raise fault(file, number, f"expected @attribute or @data, found {line[:40]!r}.")
    return names, types


def _parse_relational(line: str) -> tuple[list[str], str | None]:
    match = _RELATIONAL_LINE.fullmatch(line)
    if not match:
        raise ValueError("expected the channels in quotes, and then a label.")
    return match[2].split("\\n"), (match[3] or "").strip(" '\"")


def _without_comments(blocks: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    for first, block in blocks:
        yield first, re.sub(rb"(?m)^[ \t]*%.*", b"", block) if b"%" in block else block
