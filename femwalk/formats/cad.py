"""CAD files. gmsh reads their geometry in any unit, but does not tell which is theirs."""

import re
from collections import Counter
from pathlib import Path

from femwalk.errors import InputError
from femwalk.files import read_text
from femwalk.formats.crs import unit_of

SUFFIXES = (".step", ".stp")
PREFIXES = {"$": 1.0, "KILO": 1e3, "DECI": 0.1, "CENTI": 0.01, "MILLI": 1e-3, "MICRO": 1e-6}
# The units that gmsh can give a solid in.
UNITS = ("um", "mm", "cm", "m", "km", "in", "ft", "mi")
# A unit is defined by another at most so many times over.
DEPTH = 8


def read_step(path: Path) -> tuple[bytes, str]:
    """The bytes of a STEP file, and the unit of length of its solids' context; else mm."""
    text = read_text(path)
    if "ISO-10303-21" not in text[:1000] or "END-ISO-10303-21" not in text[-1000:]:
        raise InputError(f"{path} is not a whole STEP file.")
    bare = re.sub(r"'[^']*'|/\*.*?\*/|\s+", "", text, flags=re.DOTALL).upper()
    entities = dict(re.findall(r"(#\d+)=([^;]*(?:UNIT|SHAPE_REPRESENTATION)[^;]*);", bare))
    solids = set(re.findall(r"(#\d+)=(?:MANIFOLD_SOLID_BREP|BREP_WITH_VOIDS|FACETED_BREP)\(", bare))
    shapes = [_references(each) for each in entities.values() if "SHAPE_REPRESENTATION(" in each]
    contexts = [entities.get(each[-1], "") for each in shapes if solids.intersection(each)]
    lengths = Counter(
        unit_of(_metres(entities, unit))
        for context in contexts
        for unit in _references(context)
        if "LENGTH_UNIT(" in entities.get(unit, "")
    )
    return path.read_bytes(), next((str(u) for u, _ in lengths.most_common() if u in UNITS), "mm")


def _references(entity: str) -> list[str]:
    return re.findall(r"#\d+", entity)


def _metres(entities: dict[str, str], unit: str) -> float:
    """The size of a unit, by its definition and not its name; NaN if that is not understood."""
    size = 1.0
    for _ in range(DEPTH):
        entity = entities.get(unit, "")
        if prefix := re.search(r"SI_UNIT\(\.?([$A-Z]+)\.?,\.METRE\.\)", entity):
            return size * PREFIXES.get(prefix[1], float("nan"))
        if measure := re.search(r"MEASURE\((\d+\.?\d*(?:E[-+]?\d+)?)\),(#\d+)", entity):
            size, unit = size * float(measure[1]), measure[2]
        elif based := re.search(r"CONVERSION_BASED_UNIT\(,(#\d+)", entity):
            unit = based[1]
    return float("nan")
