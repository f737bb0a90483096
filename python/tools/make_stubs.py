"""Prints the stubs of every header and field, from the installed package's field table.

python python/tools/make_stubs.py > python/ibraw/_fields.pyi
"""

import keyword
from collections import defaultdict

import ibraw

PREAMBLE = '''"""The headers and their fields. Written by python/tools/make_stubs.py; only type checkers read this."""

import builtins
from collections.abc import Iterator
from typing import Any, Final, type_check_only

from ._types import Data, Number, Settings, Text

@type_check_only
class _Header:
    def __iter__(self) -> Iterator[tuple[str, Any]]: ...
    def __bytes__(self) -> builtins.bytes: ...
'''

# What a keyword argument takes, by the type that its field is read as.
ARGUMENTS = {"str": "Text", "list[str]": "Text", "bytes": "Data"}


def class_name(path: str) -> str:
    return "_" + "".join(part.capitalize() for part in path.replace(".", "_In_").split("_"))


def attribute(name: str) -> str:
    return name + "_" if keyword.iskeyword(name) else name


def members(fields: list[ibraw.Field]) -> dict[str, dict[str, str]]:
    """The attributes of each header and nested header, with their types; those of a packet under ''."""
    classes: dict[str, dict[str, str]] = defaultdict(dict)
    for field in fields:
        *outer, name = field.name.split(".")
        path = ""
        for part, following in zip(outer, [*outer[1:], name]):
            if not part.isdigit():
                inner = f"{path}.{part}".lstrip(".")
                classes[path][part] = f"list[{class_name(inner)}]" if following.isdigit() else class_name(inner)
                path = inner
        # A field may be called `bytes`, and would then hide the type.
        classes[path].setdefault(attribute(name), field.type.replace("bytes", "builtins.bytes"))
    return classes


def stubs() -> str:
    fields = ibraw.field_table()
    lines = [PREAMBLE]
    for path, attributes in members(fields).items():
        lines += ["@type_check_only", f"class {class_name(path)}(_Header):" if path else "class Headers:"]
        lines += [*(f"    {name}: Final[{kind}]" for name, kind in attributes.items()), ""]
    keywords = {
        field.name.replace(".", "_"): ARGUMENTS.get(field.type, "Number")
        for field in fields
        if not any(part.isdigit() for part in field.name.split("."))
    }
    lines += ["@type_check_only", "class Fields(Settings, total=False):"]
    return "\n".join(lines + [f"    {name}: {kind}" for name, kind in keywords.items()])


if __name__ == "__main__":
    print(stubs())
