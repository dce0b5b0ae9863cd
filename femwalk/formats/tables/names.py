"""Which of a table's columns are its coordinates."""

import re
from collections.abc import Sequence

ANGLES = (("lon", "long", "lng", "longitude"), ("lat", "latitude"))
LENGTHS = (("x", "easting", "east"), ("y", "northing", "north"))
HEIGHTS = ("z", "depth", "height", "elevation", "elev", "altitude", "alt")
# Words that often stand beside those, as in "x_coord", "Lat (deg)" or "decimalLongitude".
FILLERS = (
    "coord", "coords", "coordinate", "pos", "position", "location", "point", "utm", "gps", "wgs",
    "wgs84", "decimal", "dd", "deg", "degree", "degrees", "m", "km", "cm", "mm", "ft",
)  # fmt: skip
# Columns with these names number the rows.
INDEX_NAMES = ("id", "index", "row", "fid", "objectid", "#", "no", "no.", "nr")


def stem(name: str) -> str:
    """A name in lower case, without its unit and the words that add nothing."""
    bare = re.sub(r"\(.*?\)|\[.*?\]", " ", name).lower()
    bare = re.sub(r"^decimal(?=l)|(?<=[xyz])(?=coord)", " ", bare)
    return " ".join(word for word in re.findall(r"[^\W_]+", bare) if word not in FILLERS)


def is_coordinate(name: str) -> bool:
    """Whether it is a usual name for one of the first two coordinates."""
    return any(stem(name) in names for names in (*ANGLES, *LENGTHS))


def with_stem(columns: Sequence[str], stems: Sequence[str]) -> list[str]:
    """The columns that are named just so, or else those that are with more words."""
    exact = [name for name in columns if name.lower() in stems]
    return exact or [name for name in columns if stem(name) in stems]


def are_angles(names: Sequence[str]) -> bool:
    """Whether the first two columns are named as a longitude and a latitude."""
    return len(names) > 1 and stem(names[0]) in ANGLES[0] and stem(names[1]) in ANGLES[1]


def is_reversed(name: str, unit: str = "") -> bool:
    """Whether a column's name or unit says that it counts degrees to the west or the south."""
    units = [unit, *(a or b for a, b in re.findall(r"\((.*?)\)|\[(.*?)\]", name))]
    # Outside brackets, a small s is as likely to stand for "start".
    units.append(re.sub(r"(?i:longitude|long?|lng|latitude|lat)|_s$", "", name))
    for stems, way in zip(ANGLES, ("w(est(ward)?)?", "s(outh(ward)?)?"), strict=True):
        named = re.search(rf"(?i)(\b|_|decimal)({'|'.join(stems)})", name)
        degrees = f"(decimal)?(°|º|deg(rees?)?|dd){'?' * bool(named)}"
        said = rf"(?i){degrees}(positive|\+)?{way}(positive|\+)?"
        if any(re.fullmatch(said, re.sub(r"[\s_,.（）]", "", each)) for each in units):
            return True
    return False


def usual(columns: Sequence[str], dim: int, geographic: bool) -> list[list[str]]:
    """For each axis, the columns that may be meant. There must be one for each, to be of use."""
    heights = with_stem(columns, HEIGHTS[:1]) or with_stem(columns, HEIGHTS)
    choices = [
        [with_stem(columns, axes[0]), with_stem(columns, axes[1]), heights][:dim]
        for axes in ((ANGLES, LENGTHS) if geographic else (LENGTHS, ANGLES))
    ]
    return next((found for found in choices if all(found)), [[]] * dim)


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names for a message; of many, a few."""
    names = [name[:40] or "(no name)" for name in names]
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[:3])}, …, {names[-1]} ({len(names):,} in all)"


def is_index(name: str, whole: bool) -> bool:
    """Whether a column of this name numbers the rows. With decimals, "NO" is a measurement."""
    if not name or name.lower().startswith("unnamed: "):
        return True
    return whole and bool(name.lower() in INDEX_NAMES or re.search("([_. ][iI]|[a-z]I)[dD]$", name))
