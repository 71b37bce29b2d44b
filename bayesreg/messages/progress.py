"""A bar for whatever proves long: on standard error, or under a notebook's cell."""

import html
import sys
import threading
from typing import Any, Self

_QUIET_SECONDS = 2.0
_shown = threading.Lock()  # A job within another leaves the display to that one.


def _kernel() -> Any:
    """That of the notebook in which this runs, if any."""
    return getattr(sys.modules["IPython"].get_ipython(), "kernel", None) if "IPython" in sys.modules else None


class _TerminalBar:
    def __init__(self) -> None:
        from rich import console, progress

        columns = *progress.Progress.get_default_columns(), progress.TimeElapsedColumn()
        self._bar = progress.Progress(*columns, console=console.Console(stderr=True), redirect_stdout=False)
        self._task = self._bar.add_task("", total=None)

    def update(self, label: str, done: int, total: int | None) -> None:
        self._bar.update(self._task, description=label, completed=done, total=total)
        self._bar.start()

    def stop(self) -> None:
        self._bar.stop()


class _NotebookBar:
    """Plain HTML, as rich's own bar needs ipywidgets there. It leaves no trace in the notebook."""

    def __init__(self) -> None:
        from IPython.display import display

        self._output, self._text = display({"text/html": ""}, raw=True, display_id=True), ""

    def update(self, label: str, done: int, total: int | None) -> None:
        share = f' value="{done / total:.2f}"' if total else ""
        self._show(f"<progress{share}></progress> {html.escape(label)}")

    def stop(self) -> None:
        self._show("")

    def _show(self, text: str) -> None:
        if text != self._text:
            self._text = text
            self._output.update({"text/html": text}, raw=True)


class Progress:
    """Shown at once if ``wanted``; by default after two seconds, on a terminal or in a notebook.

    Without a ``total`` it shows only that the job goes on, and for how long it has.
    """

    def __init__(self, label: str, total: int | None = None, wanted: bool | None = None) -> None:
        self.label, self.total, self.wanted, self.done = label, total, wanted, 0
        self._timer: threading.Timer | None = None
        self._bar: Any = None

    def __enter__(self) -> Self:
        watched = (sys.stderr is not None and sys.stderr.isatty()) or _kernel() is not None
        if (watched if self.wanted is None else self.wanted) and _shown.acquire(blocking=False):
            self._timer = threading.Timer(_QUIET_SECONDS, self._show)
            if self.wanted:
                self._show()
            else:
                self._timer.start()
        return self

    def _show(self) -> None:
        bar = _TerminalBar() if _kernel() is None else _NotebookBar()
        bar.update(self.label, self.done, self.total)
        self._bar = bar

    def extend(self, label: str, total: int) -> None:
        """For a job that turns out to be longer."""
        self.label, self.total = label, total
        self.advance(0)

    def advance(self, count: int = 1) -> None:
        self.done += count
        if self._bar is not None:
            self._bar.update(self.label, self.done, self.total)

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
