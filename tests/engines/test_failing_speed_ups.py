"""A speed-up never ends a run: not numba, not its cache, and not the allocator's settings."""

import ctypes
import errno
import runpy
import subprocess
import sys
import types

import pytest
from filelock import FileLock, Timeout

from mce_envs.arrays import numpy_engine
from mce_envs.arrays.numpy_engine import compiled


@pytest.fixture
def caching(monkeypatch, tmp_path):
    module = pytest.importorskip("numba.core.caching")
    monkeypatch.setattr(module.config, "CACHE_DIR", str(tmp_path / "cache"))
    return module


@pytest.fixture
def program(caching, tmp_path, monkeypatch):
    """Return a function that compiles x + `step` as a fresh process would."""

    def compile_afresh(step=1):
        file, source = tmp_path / "loops.py", f"def add(x):\n    return x + {step}\n"
        if not file.exists() or file.read_text() != source:
            file.write_text(source)
        monkeypatch.setitem(sys.modules, "loops", types.ModuleType("loops"))
        return compiled(runpy.run_path(str(file), run_name="loops")["add"], (1,))

    return compile_afresh


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("content", [b"", b"\x80\x05damaged"])
def test_a_damaged_cache_is_written_again(program, tmp_path, pattern, content):
    program()
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(content)
    assert program()(1) == 2
    assert program().stats.cache_hits


def test_a_full_disk_ends_nothing_and_leaves_no_older_program_in_use(program, caching, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    program(step=1)
    with monkeypatch.context() as patch:
        patch.setattr(caching.IndexDataCacheFile, "_save_data", refuse)  # the index still fitted
        assert program(step=10)(1) == 11
    assert program(step=10)(1) == 11


def test_the_cache_is_locked_while_it_is_read_and_written(program, caching, monkeypatch, tmp_path):
    is_locked = []

    def try_the_lock(*arguments):
        (folder,) = (tmp_path / "cache").iterdir()
        try:
            with FileLock(folder / "numba.lock", timeout=0):
                is_locked.append(False)
        except Timeout:
            is_locked.append(True)

    for name in ("load", "save"):
        monkeypatch.setattr(caching.IndexDataCacheFile, name, try_the_lock)
    program()
    assert is_locked == [True, True]


def test_a_loop_is_compiled_where_no_folder_can_hold_a_cache(caching):
    without_a_file = eval("lambda x: x + 1")
    assert compiled(without_a_file, (1,))(1) == 2


def test_a_loop_that_numba_cannot_compile_is_reported_and_left_out(caching, caplog):
    assert compiled(eval("lambda x: x.no_such_attribute"), (1,)) is None
    assert "without compiled loops" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault",
    ["sys.modules['numba'] = None", "numpy.__version__ = '99.0.0'"],
    ids=["absent", "refuses"],
)
def test_long_runs_give_the_same_numbers_without_numba(fault):
    script = """
import sys, numpy, mce_envs
{}
for game, rounds in [("parallel_roads", 25_000), ("beach", 20), ("gaussian_squeeze", 20)]:
    env = mce_envs.parallel_env(game, n_players=40, max_cycles=rounds)
    env.reset(seed=0)
    for t in range(rounds):
        env.step({{agent: (i * t) % 5 for i, agent in enumerate(env.agents)}})
    print(*env.final_metrics.values())
"""
    usual, without = (
        subprocess.run([sys.executable, "-c", script.format(line)], capture_output=True, text=True)
        for line in ("", fault)
    )
    assert without.returncode == 0, without.stderr
    assert without.stderr.count("without compiled loops") == 1
    expected = [float(number) for number in usual.stdout.split()]
    assert len(expected) == 15
    assert [float(number) for number in without.stdout.split()] == pytest.approx(expected, 1e-9)


@pytest.mark.parametrize(("accepts", "settings"), [(1, [-3, -1]), (0, [-3])])
def test_the_trim_threshold_is_set_only_after_the_mmap_threshold(accepts, settings, monkeypatch):
    calls = []
    libc = types.SimpleNamespace(mallopt=lambda setting, value: calls.append(setting) or accepts)
    monkeypatch.setattr(ctypes, "CDLL", lambda name: libc)
    monkeypatch.setattr(sys, "platform", "linux")
    numpy_engine._keep_arrays_up_to.__wrapped__(256 << 20)
    assert calls == settings
