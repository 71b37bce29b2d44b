"""Figures as images, made without a display."""

import io
import warnings
from typing import Any


def draw_off_screen() -> None:
    from matplotlib import pyplot

    pyplot.switch_backend("agg")


def png(ax: Any, dpi: int = 130) -> bytes:
    from matplotlib import pyplot

    figure, image = ax.figure, io.BytesIO()
    with warnings.catch_warnings():  # One for each letter that the font lacks; the tables have the names.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(image, format="png", dpi=dpi)
    pyplot.close(figure)
    return image.getvalue()
