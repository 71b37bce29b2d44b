"""The explorer: one HTML page that needs no network. ``frames`` computes all that its script draws."""

import html
import json
import os
from importlib.resources import files
from string import Template
from typing import Any

from bayesreg.guards.files import replacing
from bayesreg.messages.labels import listing


class Explorer:
    """A page in which a prior, its constraint, the mode, the posterior and the path move together.

    A notebook shows it inline.

    Attributes
    ----------
    html : str
        The whole page, with its style, script and numbers inside it.
    """

    def __init__(self, frames: dict[str, Any]) -> None:
        page, style, script = (
            files(__name__).joinpath(name).read_text(encoding="utf-8") for name in ("page.html", "page.css", "page.js")
        )
        data = json.dumps(frames, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
        self.html, self._names = Template(page).substitute(style=style, script=script, frames=data), frames["names"]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, which any browser opens offline.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> import bayesreg as br
        >>> br.Model([[0, 1], [1, 0], [2, 2], [3, 1], [4, 4]], [1, 3, 4, 8, 7]).explore().save("explorer.html")
        """
        with replacing(path) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return f"Explorer({listing(self._names)}). A notebook shows it; save(path) writes it as a web page."

    def _repr_html_(self) -> str:
        # In a frame of its own, its script and style cannot touch the notebook, or another explorer in it.
        return (
            f'<iframe title="Explorer" sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 760px; border: 0"></iframe>'
        )
