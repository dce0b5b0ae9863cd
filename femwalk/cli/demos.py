"""The examples behind `femwalk demo`, written as a user would write them."""

import numpy as np
import shapely

from femwalk.density.gaussians import Gaussians
from femwalk.density.region import Region
from femwalk.density.samples import Samples
from femwalk.fem.problem.conditions import Robin
from femwalk.fem.problem.medium import Model
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.walk.transition import Transition
from femwalk.walk.walk import Walk

IN_SPACE = ("channel", "surface")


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


def lake() -> Transition:
    """A made-up lake with three islands, in km. The walker lingers by two shoals of sightings."""
    turn = np.linspace(0, 2 * np.pi, 360, endpoint=False)

    def shore(x: float, y: float, radius: float, phase: float) -> shapely.Polygon:
        waves = sum(np.cos(n * turn + phase * n**2) / (4 * n) for n in (2, 3, 5, 8, 13))
        ring = radius * (1 + waves) * np.exp(1j * turn)
        return shapely.Polygon(np.c_[x + 1.35 * ring.real, y + ring.imag])

    water = shore(0, 0, 10, 1)
    for island in (shore(-0.5, 0.5, 2.6, 2), shore(6.5, 4, 1.1, 3), shore(-5, -5, 0.9, 4)):
        water -= island
    random = np.random.default_rng(0)
    seen = np.r_[random.normal((-7.5, 1), 1.8, (200, 2)), random.normal((6, -3), 2, (160, 2))]
    sightings = Samples(seen[shapely.contains_xy(water, *seen.T)])
    source = [-7.5, 1.0]
    walk = Walk(Domain.polygon(water, unit="km"), sightings, focus=source, max_nodes=10_000)
    return walk.transition(source, [3, 20, 80, 500])


def channel() -> Transition:
    """A block through which a dense channel winds, and a walk that follows the data."""
    along = np.linspace(0, 1, 120)
    turn = 3 * np.pi * along
    middle = np.c_[0.3 + 3.4 * along, 1 + 0.55 * np.cos(turn), 1 + 0.55 * np.sin(turn)]
    model = Model.diffusion_map(alpha=0.5)
    walk = Walk(Domain.box([0, 0, 0], [4, 2, 2]), Gaussians(middle, 0.15**2), model=model)
    return walk.transition(middle[4], [0.25, 0.8, 2.5, 8])


def surface() -> Transition:
    """A ring with a wavy tube, on which distances are measured along the surface."""
    rounds, across = 240, 72
    i, j = np.indices((rounds, across)).reshape(2, -1)
    u, v = 2 * np.pi * i / rounds, 2 * np.pi * j / across
    tube = 0.36 + 0.1 * np.cos(5 * u)
    reach = 1 + tube * np.cos(v)
    points = np.c_[reach * np.cos(u), reach * np.sin(u), tube * np.sin(v)]
    a, b, d, c = ((i + x) % rounds * across + (j + y) % across for y, x in np.ndindex(2, 2))
    walk = Walk(Mesh(points, np.r_[np.c_[a, b, c], np.c_[a, c, d]]))
    return walk.transition(points[192 * across + 12], [0.01, 0.05, 0.25, 1.2])
