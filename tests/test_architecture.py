import re
import subprocess
import sys
from pathlib import Path

import ci_plugins

PACKAGE = Path(ci_plugins.__file__).parent
ROOMS = "errors numerics table models inference independence graphs search effects hosts report cli".split()


def test_imports_go_one_way():
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = ROOMS.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        for room in re.findall(r"^\s*(?:from|import) ci_plugins\.(\w+)", path.read_text(), re.MULTILINE):
            assert ROOMS.index(room) <= own, (path, room)


def test_importing_loads_nothing_heavy():
    code = "import sys, ci_plugins; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=PACKAGE.parent, text=True).split()
    assert not {"numba", "statsmodels", "pgmpy", "tigramite", "dowhy", "dask"} & set(loaded)
