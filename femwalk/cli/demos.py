"""The examples behind `femwalk demo`, written as a user would write them."""

import numpy as np
import shapely

from femwalk.density.region import Region
from femwalk.fem.walls import Robin
from femwalk.geometry.domain import Domain
from femwalk.walk.transition import Transition
from femwalk.walk.walk import Walk


def swiss_roll() -> Transition:
    """Figures 4 and 5 of Yeang and Szummer (2003): two spiral bands, 200 times denser.

    The paper gives D = 3e-3 outside the bands, but no coordinates; these give its picture.
    """
    angles = np.linspace(0.5 * np.pi, 2.6 * np.pi, 1500)
    arm = 0.52 * angles[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    bands = Domain.polygon(shapely.MultiLineString([arm, -arm]).buffer(0.35, quad_segs=128))
    rate, source = 3e-3, [3.267, 0]
    walk = Walk(
        Domain.box([-4.5, -5.5], [4.5, 5.5]),
        1 + Region(bands, 199),
        rate=rate,
        boundary=Robin(rate),  # φ falls off over a length of 1 beyond the wall
        focus=source,
    )
    return walk.transition(source, [3333, 20_000])
