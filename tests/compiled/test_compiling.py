"""A damaged or unwritable cache of compiled code costs only time, and Ctrl-C during compiling is never lost."""

import errno
import signal

import numba
import pytest
from llvmlite.binding import ffi
from numba.core import caching

from bayesreg.compiled.cache import ForgivingCache
from bayesreg.compiled.decorators import compiled_for, entry_point


def fresh():
    """The same function as a new process would see it."""

    def double(x):
        return 2 * x

    return entry_point(double)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(ForgivingCache, "failure_shown", False)
    return tmp_path


def fill_the_disk(monkeypatch, method):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, method, fail)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: bytes(len(b))])
def test_a_damaged_cache_is_rebuilt(cache, suffix, damage):
    fresh()(1.5)
    (file,) = cache.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert fresh()(1.5) == 3
    assert (later := fresh())(1.5) == 3 and later.stats.cache_hits.total() == 1


@pytest.mark.parametrize("damaged", [False, True])
def test_an_unwritable_cache_is_mentioned_once(cache, damaged, monkeypatch, capsys):
    if damaged:
        fresh()(1.5)
        next(cache.rglob("*.nbi")).write_bytes(b"")
    fill_the_disk(monkeypatch, "_open_for_write")
    assert fresh()(1.5) == 3 and fresh()(2) == 4
    assert capsys.readouterr().err.count("NUMBA_CACHE_DIR") == 1


def test_code_for_other_types_is_never_loaded(cache, monkeypatch):
    fresh()(1)
    next(cache.rglob("*.nbi")).write_bytes(b"")
    with monkeypatch.context() as patch:
        fill_the_disk(patch, "_save_data")
        fresh()(1.25)  # The new index names the file that holds the code for integers.
    assert fresh()(1.25) == 2.5


@pytest.mark.parametrize("place", ["a finaliser", "a call from LLVM"])
def test_ctrl_c_is_heard_where_python_would_forget_it(place, monkeypatch, request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts deaf to it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    fresh()(1)  # Loads the compiler.
    function, presses = fresh(), [signal.SIGINT]

    def pressing(original):
        def call(*arguments):
            if presses:
                signal.raise_signal(presses.pop())
            return original(*arguments)

        return call

    if place == "a finaliser":
        monkeypatch.setattr(ffi.ObjectRef, "__del__", pressing(ffi.ObjectRef.__del__))
    else:
        engine = function.targetctx.codegen()._engine._ee
        monkeypatch.setattr(engine, "_object_cache_notify", pressing(engine._object_cache_notify))
    with pytest.raises(KeyboardInterrupt):
        compiled_for(function, numba.float64(numba.float64))
    assert function(1.5) == 3 and signal.getsignal(signal.SIGINT) is signal.default_int_handler
