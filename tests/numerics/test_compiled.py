import os
import subprocess
import sys
from pathlib import Path

import pytest

KERNELS = """
from ci_plugins.numerics.compiled import Kernel

@Kernel
def double(x):
    return 2 * x

@Kernel
def quadruple(x):
    return double(double(x))

{fault}
print(quadruple(3))
"""
FAULTS = {
    "none": "",
    "no writable folder": """
import tempfile
def refuse(*arguments, **keywords):
    raise PermissionError(13, "Permission denied")
tempfile.TemporaryFile = refuse  # numba's trial of a folder, which root would always pass
""",
    "full disk": "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_kernel_runs_and_is_cached_where_it_can_be(fault, tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS.format(fault=FAULTS[fault]))
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, tmp_path / "kernels.py"], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "12\n"), done.stderr
    assert len(list(tmp_path.rglob("*.nbc"))) == (2 if fault == "none" else 0)
