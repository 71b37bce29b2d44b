"""How much memory this process may use: the machine's, or less in a container or under ``ulimit``."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROCESS, _GROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")


def usable_memory() -> float:
    """In bytes."""
    if sys.platform == "win32":
        return math.inf
    return min(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_group_limits(), *_room_under_caps())


def _read(path: Path) -> str:
    """Empty where the system has no such file."""
    try:
        return path.read_text()
    except OSError:
        return ""


def _group_limits() -> Iterator[int]:
    """Of the process's control group and each one above it, in version 2 or 1 of Linux's layout."""
    for line in _read(_PROCESS / "cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        place, name = PurePosixPath(group.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in (place, *place.parents):
            if (text := _read(_GROUPS / controllers / folder / name).strip()).isdigit():
                yield int(text)


def _room_under_caps() -> Iterator[float]:
    """These caps count address space, of which the loaded libraries already take much."""
    import resource

    pages = _read(_PROCESS / "statm").split() or ["0"] * 7
    for kind, used in ((resource.RLIMIT_AS, pages[0]), (resource.RLIMIT_DATA, pages[5])):
        cap = resource.getrlimit(kind)[0]
        yield math.inf if cap == resource.RLIM_INFINITY else max(cap - int(used) * resource.getpagesize(), 0)
