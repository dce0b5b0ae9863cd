"""The pictures of the manual's gallery, in out/gallery."""

from pathlib import Path

import numpy as np
import pyvista as pv

import femwalk as fw

files, out = Path(__file__).parent.parent / "meshes", Path("out/gallery")

# A solid, through which a dense channel winds. The walk follows the data.
along = np.linspace(0, 1, 120)
turn = 3 * np.pi * along
middle = np.c_[0.3 + 3.4 * along, 1 + 0.55 * np.cos(turn), 1 + 0.55 * np.sin(turn)]
channel, model = fw.Gaussians(middle, 0.15**2), fw.Model.diffusion_map(alpha=0.5)
block = fw.Walk(fw.Domain.box([0, 0, 0], [4, 2, 2]), channel, model=model)
block.transition(middle[4], [0.25, 1, 5]).plot(out / "shells.png", size=10, dpi=110, axes=False)
result = block.transition(middle[4], 1.5)
result.plot(out / "slices.png", mode="slices", log=True, size=5, dpi=90)
result.plot(out / "volume.png", mode="volume", size=5, dpi=90)

# A surface, with random paths.
torus = pv.ParametricTorus(ringradius=1, crosssectionradius=0.42, u_res=120, v_res=60)
torus = torus.clean(tolerance=1e-6)
ring = fw.Walk(fw.Mesh(torus.points, torus.regular_faces))
start = ring.mesh.points[(ring.mesh.points @ [0.5, -0.7, 1]).argmax()]
paths = ring.sample_paths(start, 0.3, 2, steps=600, seed=1)
ring.transition(start, 0.3).plot(out / "surface.png", paths=paths, size=5, dpi=90)

# A lake: the sightings' density, the kernel, and the data that it has reached. Then a film.
lake = fw.Domain.read(files / "lake.geojson")
sightings = np.loadtxt(files / "sightings.csv", delimiter=",", skiprows=1)
animal = fw.Walk(lake, fw.Samples(sightings), max_nodes=8000)
fields = ["density", "phi", "psi"]
animal.transition([9.92, 46.01], 30).plot(out / "fields.png", field=fields, size=12, dpi=90)
animal.transition([9.92, 46.01], [2, 200]).animate(out / "lake.gif", frames=14, fps=6, size=5)

# The same sightings as a pattern of points: their intensity, and how well that is known.
fw.CoxProcess(lake).fit(sightings).plot(out / "intensity.png", size=10, dpi=90)

# Vector fields: the flow past a cylinder, and that from a source to a sink in a solid.
plate = (fw.Domain.box([-3, -2], [3, 2]) - fw.Domain.ball([0, 0], 1)).mesh()
flow = np.conj(1 - (plate.points @ [1, 1j]) ** -2)
velocity = fw.Field(plate, [flow.real, flow.imag], axes=["component"], name="velocity")
velocity.plot(out / "vectors-plane.png", size=6, dpi=100, axes=False)
offsets = block.mesh.points - np.array([[[1, 1, 1.01]], [[3, 1, 1.01]]])
out_of, into = offsets / np.linalg.norm(offsets, axis=2, keepdims=True) ** 3
flux = fw.Field(block.mesh, (out_of - into).T, axes=["component"], name="flux")
flux.plot(out / "vectors-solid.png", size=6, dpi=100, axes=False)
