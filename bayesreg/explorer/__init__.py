"""The explorer: one HTML page that needs no network. ``frames`` computes all that its script draws."""

import json
from importlib.resources import files
from string import Template
from typing import Any


def render(frames: dict[str, Any]) -> str:
    """The page, with its style, script and the result of ``compute_frames`` inside it."""
    page, style, script = (
        files(__name__).joinpath(name).read_text(encoding="utf-8") for name in ("page.html", "page.css", "page.js")
    )
    data = json.dumps(frames, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return Template(page).substitute(style=style, script=script, frames=data)
