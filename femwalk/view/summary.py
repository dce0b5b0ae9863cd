"""A few lines about a thing, for a notebook."""

from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np


def summary_html(title: str, entries: Mapping[str, Any]) -> str:
    """A table of texts and numbers. Entries that are None or empty are left out."""
    rows = "".join(
        f'<tr><th>{escape(name)}</th><td style="text-align:left">{escape(_text(value))}</td></tr>'
        for name, value in entries.items()
        if value is not None and np.size(value)
    )
    return f"<strong>{escape(title.strip('<>'))}</strong><table>{rows}</table>"


def _text(value: Any) -> str:
    items = np.ravel(value).tolist()
    texts = [f"{each:.4g}" if isinstance(each, float) else str(each)[:400] for each in items[:8]]
    return ", ".join(texts) + f", … ({len(items):,} in all)" * (len(items) > 8)
