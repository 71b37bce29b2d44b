"""The data frame that results give."""

import html
import textwrap
from typing import Any

import pandas as pd


class NotedFrame(pd.DataFrame):
    """It prints every column, as an interval is no use with one end hidden, and then any ``attrs["note"]``."""

    @property
    def _constructor(self) -> Any:
        return NotedFrame

    def __repr__(self) -> str:
        with pd.option_context("display.max_columns", None, "display.expand_frame_repr", False):
            return "\n".join([super().__repr__(), *textwrap.wrap(self.attrs.get("note", ""), 100)])

    def _repr_html_(self) -> str | None:
        table, note = super()._repr_html_(), self.attrs.get("note")
        return f"{table}<p>{html.escape(note)}</p>" if table and note else table
