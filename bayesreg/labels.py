"""Users' column names, made fit for one line of a table or figure."""


def printable(text: str) -> str:
    """With line breaks and terminal control characters spelled out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def short_label(name: str, most: int = 32) -> str:
    """Cut in the middle, because long names tend to differ at either end."""
    text, half = printable(name), (most - 3) // 2
    return text if len(text) <= most else f"{text[:half]}...{text[-half:]}"
