"""Writes the package's type stub, with a function for each operator of the loaded plugins."""

import argparse
import ast
import inspect
import keyword
import textwrap
from pathlib import Path

import tenon
from tenon._core import write_file
from tenon._operators import ALIASES, docstring_of, signature_of

_IMPORTS = "import builtins\nfrom collections.abc import Sequence\nfrom typing import Any\n"


def _declarations(prefix: str, names: list[str]) -> str:
    """Functions for the operators in a namespace, and a class for each namespace within it."""
    text = ""
    for name in sorted({name.partition(".")[0] for name in names}):
        inner = [other.partition(".")[2] for other in names if other.startswith(name + ".")]
        identifier = name + "_" if keyword.iskeyword(name) else name
        if inner:
            members = _declarations(f"{prefix}{name}.", inner)
            text += f"\nclass {identifier}:{textwrap.indent(members, '    ')}"
        else:
            schema = tenon.operator(prefix + name).schema
            text += "\n@staticmethod" if prefix else ""
            text += f"\ndef {identifier}{signature_of(schema)}:\n    {docstring_of(schema)!r}\n"
    return text


def _stub_text() -> str:
    """The package's own source without its functions and loops, and then the operators."""
    source = ast.parse(Path(tenon.__file__).read_text())
    source.body = [node for node in source.body if not isinstance(node, ast.FunctionDef | ast.For)]
    functions = {name for name, value in vars(tenon).items() if inspect.isfunction(value)}
    names = [name for name in tenon.operators() if name not in {*functions, *tenon.__all__}]
    declarations = _declarations("", names).replace(": bool", ": builtins.bool")
    aliases = "".join(f"{alias} = {name}\n" for alias, name in ALIASES.items() if name in names)
    return f"{ast.unparse(source)}\n{_IMPORTS}{declarations}\n{aliases}"


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tenon.stubs", description=__doc__)
    parser.add_argument("plugins", nargs="*", type=Path, help="more plugins to load")
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("__init__.pyi"))
    arguments = parser.parse_args()

    for plugin in arguments.plugins:
        tenon.load_plugin(plugin)
    write_file(arguments.output, _stub_text())


if __name__ == "__main__":
    _main()
