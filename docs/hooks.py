"""MkDocs hooks for the manual."""

import re
from typing import Any

_DEFAULT = re.compile(r",\s*default:\s*<code>.*?</code>\s*", re.DOTALL)


def on_page_content(html: str, *, page: Any, **_: Any) -> str:
    """Leave defaults to the signatures: parameters documented together would all be given the first one's."""
    return _DEFAULT.sub("", html) if page.file.src_uri == "api.md" else html
