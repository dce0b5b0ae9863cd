"""A metric in which a walker crosses each class about equally fast in all directions."""

import numpy as np

from femwalk.markov.neighbours import Stretch

# The share of the plain metric in it, without which the least varied column would decide.
PLAIN = 0.5


def within_classes(rows: np.ndarray, codes: np.ndarray) -> Stretch:
    """From the rows' spread round the means of their classes."""
    codes = np.unique(codes, return_inverse=True)[1]
    offsets = (
        rows - np.array([rows[codes == code].mean(0) for code in range(codes.max() + 1)])[codes]
    )
    variances, axes = np.linalg.eigh(offsets.T @ offsets)
    shares = variances / (variances.mean() or 1)
    return Stretch(axes / np.sqrt((1 - PLAIN) * shares + PLAIN))
