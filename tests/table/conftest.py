import pytest

import ci_plugins as cp
from ci_plugins.cli.inputs import Inputs
from ci_plugins.table import Table
from ci_plugins_command import parser


def in_python(path, **options):
    frame = cp.read_table(path, **options)
    Table.of(frame, {name: kind for name, kind in options.get("types", {}).items() if name in frame})
    return frame


def on_the_command_line(path, **options):
    words = []
    for option, value in options.items():
        if isinstance(value, dict):
            value = [f"{name}={','.join(v) if isinstance(v, list) else v}" for name, v in value.items()]
        words += [f"--{option.replace('_', '-')}", *map(str, value if isinstance(value, list) else [value])]
    return Inputs.read(parser().parse_args(["discover", str(path), *words])).frame


@pytest.fixture(params=[in_python, on_the_command_line])
def load(request, tmp_path, monkeypatch):
    """Read a file of a scratch folder and type its columns, in each of the two ways."""
    monkeypatch.chdir(tmp_path)
    return request.param
