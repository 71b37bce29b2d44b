"""Compile every solver, sampler, family and prior now, as for a container or a classroom, so that no fit waits."""

import argparse
import pkgutil
import time
from importlib import import_module

from bayesreg.cli.console import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none. NUMBA_CACHE_DIR says where the code is kept."""


def run(options: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.progress import track

    from bayesreg.compiled.cache import ForgivingCache
    from bayesreg.compiled.decorators import BUILDERS, COMPILED_PACKAGES, NOTICE

    start, NOTICE.shown = time.monotonic(), True
    for package in (import_module(f"bayesreg.{name}") for name in COMPILED_PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    for build in track(BUILDERS, "Compiling", console=Console(stderr=True)):
        build()
        if ForgivingCache.failure_shown:
            raise OSError("the compiled code could not be kept. Set NUMBA_CACHE_DIR to a folder that can be written")
    say(f"Everything is compiled ({time.monotonic() - start:.0f} s). Later runs with this Python reuse it.")
