"""CAD files. Only the mesher can read their geometry."""

import re
from pathlib import Path

from femwalk.errors import InputError
from femwalk.files import read_text

SUFFIXES = (".step", ".stp")


def read_step(path: Path) -> tuple[bytes, str]:
    """The bytes of a STEP file, and its unit of length."""
    text = read_text(path)
    if "ISO-10303-21" not in text[:1000] or "END-ISO-10303-21" not in text[-1000:]:
        raise InputError(f"{path} is not a whole STEP file.")
    compact = re.sub(r"\s", "", text).upper()
    for name, unit in (("INCH", "in"), ("FOOT", "ft")):
        if f"CONVERSION_BASED_UNIT('{name}'" in compact:
            return path.read_bytes(), unit
    prefix = re.search(r"SI_UNIT\(([^,]*),\.METRE\.\)", compact)
    units = {"$": "m", ".CENTI.": "cm", ".KILO.": "km", ".MICRO.": "um"}
    return path.read_bytes(), units.get(prefix[1], "mm") if prefix else "mm"
