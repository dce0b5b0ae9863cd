"""What coordinates mean: planar or geographic, their CRS, and the unit of measurement."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from femwalk.checks import as_points, show
from femwalk.errors import InputError, warn
from femwalk.formats import geoframes
from femwalk.formats.crs import (
    EARTH_RADIUS,
    METRES,
    WGS84,
    Crs,
    describe_crs,
    reprojection,
    stretches,
    unit_of,
)

# National and continental grids keep within this share of true lengths, where they are meant for.
DISTORTED = 0.02
# A projection is tried at about so many of a shape's points.
TRIED = 500


def fits_the_globe(points: np.ndarray) -> np.ndarray:
    """Which rows could start with a longitude and a latitude."""
    if points.shape[1] < 2:
        return np.zeros(len(points), bool)
    return (np.abs(points[:, 0]) <= 360 + 1e-9) & (np.abs(points[:, 1]) <= 90 + 1e-9)


@dataclass(frozen=True)
class Frame:
    """`scale` is the length in `unit` of a unit of the coordinates, or a degree of latitude.

    `up` is the axis that pictures draw upwards.
    """

    geographic: bool = False
    crs: str | None = None
    unit: str | None = None
    scale: float = 1.0
    up: str = field(default="z", compare=False)

    @classmethod
    def from_notes(cls, notes: dict[str, Any]) -> "Frame":
        return cls(**notes.get("frame", {}), up=notes.get("up", "z"))

    def notes(self) -> dict[str, Any]:
        """The inverse of that. What is as by default is left out."""
        plain = asdict(self)
        upward = {"up": self.up} if plain.pop("up") != "z" else {}
        return upward if self == Frame() else {"frame": plain, **upward}

    @classmethod
    def of(
        cls,
        points: np.ndarray,
        geographic: bool | None,
        crs: object,
        unit: str | None,
        *,
        native: str | None = None,
    ) -> "Frame":
        """The frame that a user's arguments give to `points`, whose own unit may be `native`."""
        name, radius, size = None, EARTH_RADIUS, METRES.get(native or "", 1.0)
        if crs is not None:
            system = describe_crs(crs)
            name, angular, native, size, radius, _ = system
            if geographic and not angular:
                raise InputError(f"geographic=True contradicts {name[:80]}, which is projected.")
            if geographic is False and angular:  # degrees taken as plain numbers
                name = native = None
            elif geographic is None:
                geographic = angular
            if not angular:
                _check_distortion(system, points)
        if unit is not None and not isinstance(unit, str):
            raise InputError(f"unit must be a name such as 'km'; got {unit!r}.")
        if geographic:
            fits = fits_the_globe(points)
            if not fits.all():
                raise InputError(
                    f"{show(points[fits.argmin()])} is not a longitude and a latitude in degrees, "
                    "in that order. For other coordinates use geographic=False (--planar)."
                )
            unit = unit or "km"
            return cls(True, name or WGS84, unit, radius * np.pi / 180 / _metres(unit))
        if unit in (None, native) or native is None:
            return cls(False, name, unit or native)
        return cls(False, name, unit, size / _metres(str(unit)))

    def joined(self, other: "Frame", what: str) -> "Frame":
        """The frame of two things used together. One that states nothing takes the other's."""
        up = other.up if self.up == "z" and self.crs is None else self.up
        for plain, stated in ((other, self), (self, other)):
            if plain.crs is None and plain.scale == 1 and plain.unit in (None, stated.unit):
                return replace(stated, up=up)
        if (self.geographic, self.crs) != (other.geographic, other.crs) or self.crs is None:
            raise InputError(
                f"{what} have different coordinates: {self} and {other}. Give both the same."
            )
        return self

    def is_other_than(self, other: "Frame") -> bool:
        """Whether both state a CRS, and not the same."""
        return bool(self.crs and other.crs and self.crs != other.crs)

    @property
    def height(self) -> float | None:
        """The metres in a unit of the third axis, where that is known."""
        if self.crs and not self.geographic:
            return describe_crs(self.crs).metres
        return METRES.get(self.unit or "", 0) * (1 if self.geographic else self.scale) or None

    def taken(self, points: np.ndarray, other: "Frame") -> np.ndarray:
        """`points` of an `other` frame, in this one."""
        if not self.is_other_than(other) or points.shape[1] < 2:
            return points
        points = reprojection(str(other.crs), str(self.crs))(points)
        points[:, 2:] *= (other.height or 1) / (self.height or 1)
        return points

    @classmethod
    def stated_by(cls, given: Any) -> "Frame":
        """That of a GeoDataFrame or a GeoSeries. Anything else states none."""
        if (crs := geoframes.crs_of(given)) is None:
            return cls()
        return cls(True, crs, "m") if describe_crs(crs).geographic else cls(False, crs)

    def points(
        self, given: Any, name: str, width: int | None, *, finite: bool = True
    ) -> np.ndarray:
        """A user's points as rows `(m, width)`, reprojected if they state another CRS."""
        if geoframes.is_geo(given):
            given = self.taken(geoframes.coordinates(given, name, width), Frame.stated_by(given))
        return as_points(given, name, width, finite=finite)

    def __str__(self) -> str:
        return (self.crs or "planar")[:80] + (f" in {self.unit}" if self.unit else "")

    def scales(self, points: np.ndarray) -> np.ndarray:
        """The length of a unit step along each axis, at each of `points` `(..., D)`."""
        scales = np.full(points.shape, self.scale)
        if self.geographic:
            scales[..., 0] *= np.cos(np.radians(points[..., 1]))
            scales[..., 2:] = 1
        return scales

    def wrapped(self, points: np.ndarray, middle: float) -> np.ndarray:
        """`points` with each longitude moved by whole turns to within 180° of `middle`."""
        if not self.geographic:
            return points
        points = points.copy()
        with np.errstate(invalid="ignore"):
            points[:, 0] -= 360 * np.round((points[:, 0] - middle) / 360)
        return points

    def distance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The distance between points, along a great circle where they are geographic."""
        if not self.geographic:
            return self.scale * np.linalg.norm(a - b, axis=-1)
        half = np.sin(np.radians(a - b)[..., :2] / 2) ** 2
        cosines = np.cos(np.radians(a[..., 1])) * np.cos(np.radians(b[..., 1]))
        haversine = np.clip(half[..., 1] + cosines * half[..., 0], 0, 1)
        arc = self.scale * np.degrees(2 * np.arcsin(np.sqrt(haversine)))
        return np.hypot(arc, np.linalg.norm((a - b)[..., 2:], axis=-1))

    def axis_names(self, count: int) -> tuple[str, ...]:
        """Labels for the coordinates, with their own unit."""
        if self.geographic:
            return ("longitude (°)", "latitude (°)", f"z ({self.unit})")[:count]
        unit = self.unit
        if self.scale != 1:
            unit = describe_crs(self.crs).unit if self.crs else unit_of(self.height or np.nan)
        return tuple(axis + (f" ({unit})" if unit else "") for axis in "xyz"[:count])

    def power(self, exponent: int) -> str:
        """The unit of length, area or volume, or "" where none is known."""
        return f"{self.unit}{['', '²', '³'][exponent - 1]}" if self.unit else ""

    def length(self, value: float) -> str:
        """A length as messages print it."""
        return f"{float(f'{value:.3g}'):g}" + (f" {self.unit}" if self.unit else "")


def is_one_point(given: Any) -> bool:
    """Whether points, if there is only one, were given without an axis for many."""
    return np.ndim(given) < 2 and (not geoframes.is_geo(given) or np.ndim(given) == 0)


def plain_points(given: Any, name: str) -> tuple[Any, Frame]:
    """Points that may be geometries as numbers, heights included, and the frame that they state."""
    numbers = geoframes.coordinates(given, name, 3) if geoframes.is_geo(given) else given
    return numbers, Frame.stated_by(given)


def _check_distortion(crs: Crs, points: np.ndarray) -> None:
    found = stretches(crs, points[:: len(points) // TRIED + 1])
    if len(found) and abs((worst := found[np.abs(np.log(found)).argmax()]) - 1) > DISTORTED:
        warn(
            f"the projection of {crs.name[:80]} stretches lengths by {worst:.3g} here, and femwalk "
            "measures them as they stand. Give longitude and latitude for true lengths."
        )


def _metres(unit: str) -> float:
    if unit not in METRES:
        raise InputError(f"cannot convert lengths to {unit!r}. Use one of: {', '.join(METRES)}.")
    return METRES[unit]


@dataclass(frozen=True)
class Chart:
    """An affine map of a bounding box to unit size about the origin, true to shape at its middle.

    Meshing and searching happen here, so they do not depend on the user's origin or unit.
    `length` is the chart's unit, in the frame's.
    """

    origin: np.ndarray
    factors: np.ndarray
    length: float

    @classmethod
    def of(cls, bounds: np.ndarray, frame: Frame) -> "Chart":
        """The chart of the box with corners `bounds`, `(2, D)`."""
        middle = bounds.mean(axis=0)
        scales = frame.scales(middle)
        length = float(((bounds[1] - bounds[0]) * scales).max())
        return cls(middle, scales / length, length)

    def forward(self, points: np.ndarray) -> np.ndarray:
        """From the user's coordinates to the chart."""
        return (points - self.origin) * self.factors

    def back(self, points: np.ndarray) -> np.ndarray:
        """From the chart to the user's coordinates."""
        return points / self.factors + self.origin


class Framed:
    """What a `Domain` and a `Mesh` tell of their coordinates."""

    _inner: Any

    @property
    def geographic(self) -> bool:
        """Whether the first two coordinates are longitude and latitude."""
        return self._inner.frame.geographic

    @property
    def crs(self) -> str | None:
        """The coordinate reference system, such as "EPSG:32632"."""
        return self._inner.frame.crs

    @property
    def unit(self) -> str | None:
        """The unit of lengths measured on it."""
        return self._inner.frame.unit
