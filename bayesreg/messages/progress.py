"""A bar on standard error for whatever proves long."""

import sys
import threading
from typing import Any, Self

_QUIET_SECONDS = 2.0
_shown = threading.Lock()  # A job within another leaves the display to that one.


class Progress:
    """Shown at once if ``wanted``; by default after two seconds, on a terminal or in a notebook.

    Without a ``total`` it shows only that the job goes on, and for how long it has.
    """

    def __init__(self, label: str, total: int | None = None, wanted: bool | None = None) -> None:
        self.label, self.total, self.wanted, self.done = label, total, wanted, 0
        self._timer: threading.Timer | None = None
        self._bar: Any = None

    def __enter__(self) -> Self:
        watched = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
        if (watched if self.wanted is None else self.wanted) and _shown.acquire(blocking=False):
            self._timer = threading.Timer(_QUIET_SECONDS, self._show)
            if self.wanted:
                self._show()
            else:
                self._timer.start()
        return self

    def _show(self) -> None:
        from rich import console, progress

        columns = *progress.Progress.get_default_columns(), progress.TimeElapsedColumn()
        bar = progress.Progress(*columns, console=console.Console(stderr=True), redirect_stdout=False)
        self._task = bar.add_task(self.label, total=self.total, completed=self.done)
        bar.start()
        self._bar = bar

    def extend(self, label: str, total: int) -> None:
        """For a job that turns out to be longer."""
        self.label, self.total = label, total
        if self._bar is not None:
            self._bar.update(self._task, description=label, total=total)

    def advance(self, count: int = 1) -> None:
        self.done += count
        if self._bar is not None:
            self._bar.update(self._task, completed=self.done)

    def __exit__(self, *error: Any) -> None:
        if self._timer is None:
            return
        try:
            self._timer.cancel()
            if self._timer.is_alive():
                self._timer.join()
            if self._bar is not None:
                self._bar.stop()
        finally:
            _shown.release()
