"""What pictures and pages show, read from their pixels."""

import io
import time

import numpy as np
from PIL import Image
from scipy import ndimage


def pixels(source):
    """The red, green and blue of a file, its bytes or an image, from 0 to 1."""
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    image = source if isinstance(source, Image.Image) else Image.open(source)
    return np.ascontiguousarray(np.asarray(image.convert("RGB")).transpose(2, 0, 1)) / np.float32(
        255
    )


def centres(mask):
    """The column and row of each patch."""
    labels, count = ndimage.label(mask)
    return np.reshape(ndimage.center_of_mass(mask, labels, range(1, count + 1)), (-1, 2))[:, ::-1]


def markers(source):
    red, green, blue = pixels(source)
    return centres((green > red + 0.35) & (blue > red + 0.35))


def hot(source):
    """Where the colours are those of the highest values."""
    red, green, blue = pixels(source)
    return (blue > green + 0.2) & (blue > red)


def hot_spots(source, least=8):
    """The middle of each hot patch that is thicker than a colour bar."""
    if not (mask := hot(source)).any():
        return np.empty((0, 2))
    (box,) = ndimage.find_objects(mask.astype(np.int8))  # which saves time, and nothing else
    whole = ndimage.binary_fill_holes(ndimage.binary_closing(np.pad(mask[box], 4), iterations=3))
    corner = np.array([box[1].start, box[0].start]) - 4
    return centres(ndimage.binary_opening(whole, iterations=least)) + corner


def eventually(check, seconds=30):
    """Repeat a function until its assertions hold: a page draws in its own time."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return check()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.4)
