"""From a mask, or an image of labels, to a shape with its names."""

import os
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage

from femwalk.checks import as_numbers
from femwalk.errors import InputError
from femwalk.files import existing
from femwalk.formats.labelled import is_labelled, labelled_pixels
from femwalk.formats.rasters import Band, Pixels, read_grid
from femwalk.formats.scans import spaced
from femwalk.front import inner_of
from femwalk.geometry.exact import Geometry
from femwalk.geometry.frame import Frame
from femwalk.geometry.naming.names import Names, Wall
from femwalk.geometry.naming.picks import Inside, NoneOf, OnSide
from femwalk.geometry.shapes.scanned import Scanned, outlines_of
from femwalk.geometry.shapes.shape import Shape, box_sides
from femwalk.geometry.shapes.voxels import REACH, Voxels, grown
from femwalk.limits import require_memory

# The name of all the border that is no side of the grid.
WALL = "wall"
# More labels are surely grey values, as are over the second number if most neighbours differ.
MOST_LABELS, FEW_LABELS = 1000, 20
# While its borders are smoothed, a voxel takes about so many bytes.
VOXEL_BYTES = 60.0


def pixels_of(given: Any, spacing: Any) -> Pixels:
    """Those of an array, a raster or a file, which know their place."""
    if isinstance(given, str | os.PathLike):
        path = existing(given)
        pixels = read_grid(path, None, spacing is None)._replace(name=str(path))
    elif is_labelled(given):
        pixels = labelled_pixels(given, spacing is None)
    elif (pixels := getattr(inner_of(given, object), "pixels", None)) is None:  # type: ignore[assignment]
        plain = type(given) is np.ndarray and given.dtype.kind in "biu"
        pixels = Pixels(given if plain else as_numbers(given, "the mask"), name="the mask")
    if isinstance(pixels.values, Band):
        pixels = pixels._replace(values=pixels.values.whole())
    if pixels.values.ndim not in (2, 3) or not pixels.values.size:
        raise InputError(f"{pixels.name} must have 2 or 3 axes; got shape {pixels.values.shape}.")
    if spacing is not None:
        return pixels._replace(transform=spaced(pixels.values.shape, spacing, True), unit=None)
    if pixels.transform is None:
        raise InputError(f"{pixels.name} does not say how large its voxels are. Give spacing=.")
    return pixels


def masked(
    pixels: Pixels, regions: Any, geographic: bool | None, crs: object, unit: str | None
) -> Geometry:
    """The shape of the labels in `regions`, or else of all but 0."""
    assert pixels.transform is not None
    numbers, members = _numbered(pixels, regions)
    whole = Voxels(numbers, pixels.transform)
    box = grown(ndimage.find_objects((numbers > 0).view(np.uint8))[0], REACH)
    numbers, corner = numbers[box].copy(), whole.placed(np.array([s.start for s in box[::-1]]))
    require_memory(VOXEL_BYTES * numbers.size, f"smoothing {pixels.name}", "Take a part of it.")
    transform = np.c_[pixels.transform[:, :-1], corner]
    (shape,) = _shapes(Voxels((numbers > 0).view(np.uint8), transform))
    parts = _shapes(Voxels(numbers, transform, True)) if len(members) > 1 else [shape]
    corners = whole.placed(np.array(list(product((0, 1), repeat=numbers.ndim))) * whole.counts)
    upright = np.count_nonzero(transform[:, :-1]) == numbers.ndim
    sides = box_sides(corners.min(axis=0), corners.max(axis=0)) if upright else ()
    names = Names(
        {WALL: Wall((NoneOf(tuple(map(OnSide, sides))),))},
        {name: Inside(part) for name, part in zip(members, parts, strict=False)},
    )
    crs = pixels.crs if crs is None else crs
    return Geometry(
        shape, Frame.of(corners, geographic, crs, unit, native=pixels.unit), sides, names
    )


def _shapes(voxels: Voxels) -> list[Shape]:
    if voxels.labels.ndim == 2:
        return list(outlines_of(voxels).values())
    return [Scanned(voxels, label) for label in range(1, int(voxels.labels.max()) + 1)]


def _numbered(pixels: Pixels, regions: Any) -> tuple[np.ndarray, list[str]]:
    """For each voxel the number of its region from 1, or 0; and the regions' names."""
    values, name = pixels.values, pixels.name
    present = np.unique(values)
    present = present[~np.isnan(present)] * 1
    _check_labels(present, values, name)
    if regions is None:
        regions = {f"{label:.0f}": label for label in present[present != 0]}
        if not regions:
            raise InputError(f"{name} is empty: all its values are 0.")
        members = list(regions) if len(regions) > 1 else []
    elif not (
        isinstance(regions, Mapping) and regions and all(isinstance(k, str) for k in regions)
    ):
        raise InputError(
            f"regions is a dict such as {{'bone': 1, 'soft': [2, 3]}}; got {regions!r}."
        )
    else:
        members = list(regions)
    table = np.zeros(len(present) + 1, np.uint16)
    for number, (region, given) in enumerate(regions.items(), 1):
        labels = as_numbers(given, f"the labels of {region!r}").ravel()
        if not (len(labels) and np.isin(labels, present).all()):
            known = ", ".join(f"{each:.0f}" for each in present[:20]) + ", …" * (len(present) > 20)
            raise InputError(
                f"the region {region!r} has the label {given!r}, but {name} has {known}."
            )
        if table[rows := np.searchsorted(present, labels)].any():
            other = members[table[rows].max() - 1]
            raise InputError(f"the regions {other!r} and {region!r} share a label.")
        table[rows] = number
    layers = [table[np.searchsorted(present, layer)] for layer in values]
    return np.array(layers), members


def _check_labels(present: np.ndarray, values: np.ndarray, name: str) -> None:
    grey = len(present) > MOST_LABELS or not np.isfinite(present).all() or (present % 1).any()
    if not grey and len(present) > FEW_LABELS:
        grey = (values[..., 1:] != values[..., :-1]).sum() > np.count_nonzero(values) / 2
    if grey:
        raise InputError(
            f"{name} has {len(present):,} values from {present[0]:g} to {present[-1]:g}, which "
            "are no labels. Make a mask of it, as Raster.read(path) > 300 does."
        )
