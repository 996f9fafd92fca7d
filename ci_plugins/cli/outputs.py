"""The files that a command writes."""

import os
from argparse import Namespace
from pathlib import Path

import pandas as pd

import ci_plugins as cp
from ci_plugins.atomic import atomic_write, check_writable
from ci_plugins.errors import OptionError

_PICTURES = (".png", ".pdf", ".svg")
_ENDINGS = {"out": (".csv", ".tsv", ".dot", ".graphml"), "plot": _PICTURES, "balance": _PICTURES, "report": (".html",)}
_BEFORE_A_FORMULA = r"^(?=[=+\-@\t\r])"  # a spreadsheet would run a cell that starts so


def check_outputs(arguments: Namespace) -> None:
    inputs = [path for path in (arguments.table, arguments.target, arguments.cache_path) if path]
    for option, endings in _ENDINGS.items():
        path = getattr(arguments, option, None)
        if path is None:
            continue
        if path.suffix.lower() not in endings:
            raise OptionError(f"--{option} {path} must end in one of {', '.join(endings)}.")
        if any(_is_same_file(path, other) for other in inputs):
            raise OptionError(f"--{option} {path} would overwrite an input. Choose another name.")
        check_writable(path)


def save_edges(found: cp.Discovery, edges: pd.DataFrame, path: Path) -> None:
    ending = path.suffix.lower()
    if ending == ".dot":
        found.to_dot(path)
    elif ending == ".graphml":
        found.to_graphml(path)
    else:
        ends = {
            end: edges[end].astype(str).str.replace(_BEFORE_A_FORMULA, "'", regex=True) for end in ("source", "target")
        }
        with atomic_write(path) as file:
            edges.assign(**ends).to_csv(file, sep="\t" if ending == ".tsv" else ",", index=False)


def _is_same_file(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.samefile(other)  # sees through hard links too
    return os.path.realpath(path) == os.path.realpath(other)  # a cache may be yet to come
