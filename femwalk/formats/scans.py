"""Volumes as scanners and microscopes save them, and the sizes of their voxels."""

import gzip
import re
from pathlib import Path
from typing import Any

import numpy as np

from femwalk.checks import as_numbers
from femwalk.errors import InputError
from femwalk.files import PathLike, write_bytes
from femwalk.formats.extras import require
from femwalk.limits import require_memory

NIFTI = (".nii", ".nii.gz")
UNITS = {
    "meter": "m",
    "micron": "um",
    "microns": "um",
    "µm": "um",
    "μm": "um",
    "\\u00B5m": "um",
    "inch": "in",
}
# A file in single precision turns its axes by up to this angle, where none is meant.
TILT = 1e-6


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(NIFTI)


def spaced(shape: tuple[int, ...], spacing: Any, upper: bool) -> np.ndarray:
    """The transform of a grid from the origin, with a `spacing` along each of the array's axes."""
    steps = as_numbers(spacing, "spacing")
    if steps.shape not in ((), (len(shape),)) or not (np.isfinite(steps) & (steps > 0)).all():
        raise InputError(
            f"spacing is a positive length, or one for each of {len(shape)} axes; got {spacing!r}."
        )
    transform = np.eye(len(shape), len(shape) + 1) * np.resize(steps, len(shape))[::-1, None]
    if upper and len(shape) > 1:
        transform[1, [1, -1]] = transform[1, 1] * np.array([-1, shape[-2]])
    return transform


def read_nifti(
    path: Path, band: int | None, voxel_bytes: float
) -> tuple[np.ndarray, np.ndarray, str | None]:
    """The values, transform and unit of a NIfTI file, or of one volume in it."""
    image = require("nibabel", "scans", "reading NIfTI").load(path)
    counts, volumes = (*image.shape, 1, 1)[:3], int(np.prod(image.shape[3:]))
    if (band is None and volumes > 1) or not 1 <= (1 if band is None else band) <= volumes:
        raise InputError(f"{path} has volumes 1 to {volumes}. Choose one with band=.")
    if image.get_data_dtype().kind not in "biuf":
        raise InputError(
            f"{path} holds colours or complex numbers, and not one value in each voxel."
        )
    require_memory(voxel_bytes * np.prod(counts, dtype=float), str(path), "Take a part of it.")
    chosen = np.unravel_index((band or 1) - 1, image.shape[3:], order="F") if image.ndim > 3 else ()
    values = np.asarray(image.dataobj[(..., *map(int, chosen))], float).reshape(counts).T
    axes = image.affine[:3, :3] * (
        np.abs(image.affine[:3, :3]) > TILT * np.abs(image.affine[:3, :3]).max(0)
    )
    if not (np.isfinite(image.affine).all() and np.linalg.matrix_rank(axes) == 3):
        raise InputError(f"{path} has voxels of no size, so it has no place.")
    # NIfTI places the voxels' centres.
    transform, unit = (
        np.c_[axes, image.affine[:3, 3] - axes.sum(axis=1) / 2],
        image.header.get_xyzt_units()[0],
    )
    if image.ndim == 2 and not axes[2, :2].any():
        values, transform = values[0], transform[:2, [0, 1, 3]]
    return values, transform, None if unit == "unknown" else UNITS.get(unit, unit)


def write_nifti(
    path: PathLike, volumes: np.ndarray, transform: np.ndarray, unit: str | None
) -> None:
    """Write some `volumes` with x last, whole or not at all."""
    affine = np.vstack([transform, [0, 0, 0, 1]])
    affine[:3, 3] += affine[:3, :3].sum(axis=1) / 2
    values = volumes.T if len(volumes) > 1 else volumes[0].T
    image = require("nibabel", "scans", "writing NIfTI").Nifti1Image(values, affine)
    image.header.set_xyzt_units(
        {"m": "meter", "mm": "mm", "um": "micron"}.get(unit or "", "unknown")
    )
    packed = str(path).lower().endswith(".gz")
    write_bytes(
        Path(path).expanduser(), gzip.compress(image.to_bytes(), 3) if packed else image.to_bytes()
    )


def stack_spacing(tags: dict[str, str]) -> tuple[list[float], str | None] | None:
    """The lengths of a TIFF stack's voxels, z first, and their unit, if ImageJ or OME says."""
    about = tags.get("TIFFTAG_IMAGEDESCRIPTION", "")
    said = dict(re.findall(r'(\w+)="?([^"\n]*)', about))
    if about.startswith("ImageJ") and "unit" in said:
        steps = [float(said.get("spacing", 1))]
        steps += [1 / float(tags.get(f"TIFFTAG_{axis}RESOLUTION", 1)) for axis in "YX"]
        units = [said.get(f"{axis}unit", said["unit"]) for axis in ("z", "y", "")]
    elif all(f"PhysicalSize{axis}" in said for axis in "XYZ"):
        steps = [float(said[f"PhysicalSize{axis}"]) for axis in "ZYX"]
        units = [said.get(f"PhysicalSize{axis}Unit", "um") for axis in "ZYX"]
    else:
        return None
    known = {UNITS.get(each, each) for each in units}
    return (np.abs(steps).tolist(), known.pop()) if len(known) == 1 else None
