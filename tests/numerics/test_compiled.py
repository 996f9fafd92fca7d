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


INTERRUPTED = """
import os, signal, sys, threading
import numpy as np
from llvmlite.binding import ExecutionEngine
from numba.core import event

import ci_plugins.cli.commands
from ci_plugins.numerics.compiled import Kernel
from ci_plugins_command import main

@Kernel
def spin(n):
    total = np.zeros(1)
    for k in range(n):
        total[0] = np.sin(total[0] + k)
    return total, total.copy()

def in_a_callback(name):
    plain = getattr(ExecutionEngine, name)
    def interrupted(*arguments):
        setattr(ExecutionEngine, name, plain)
        signal.raise_signal(signal.SIGINT)
        return plain(*arguments)
    setattr(ExecutionEngine, name, interrupted)

def first_compile():
    in_a_callback("_find_module_ptr")
    spin(1)

def compile_for_new_types():
    spin(1)
    in_a_callback("_find_module_ptr")
    spin(np.int8(1))

def early_in_a_compile():
    class Early(event.Listener):
        on_start = on_end = lambda *_: signal.raise_signal(signal.SIGINT)
    fresh = Kernel(spin.function, boundscheck=True)
    with event.install_listener("numba:compile", Early()):
        try:
            fresh(np.int16(1))
        finally:
            assert not fresh.compiled.signatures, "the compiler went on to its end"

def inside_a_loop():
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    spin(30_000_000)

signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts with Ctrl-C ignored
for case in (first_compile, compile_for_new_types, early_in_a_compile, inside_a_loop):
    ci_plugins.cli.commands.run = lambda arguments: case()
    print(main(["discover", "table.csv"]), spin(2)[0].round(2), signal.getsignal(signal.SIGINT).__name__)
"""


def test_ctrl_c_is_a_keyboard_interrupt_wherever_it_strikes(tmp_path):
    """The command catches nothing else. Afterwards the loop still works, and Ctrl-C has its own handler again."""
    (tmp_path / "kernels.py").write_text(INTERRUPTED)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, tmp_path / "kernels.py"], env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["130 [0.84] default_int_handler"] * 4, done.stderr
    assert [line.partition(".")[0] for line in done.stderr.splitlines()] == ["ci-plugins: interrupted"] * 4
