"""A steel bracket with a copper bar, held at 100 °C at one end and cooled by air at 20 °C."""

from pathlib import Path

import numpy as np

import femwalk as fw

bracket = fw.Mesh.read(Path(__file__).parent.parent / "meshes" / "bracket.vtu")
walk = fw.Walk.from_coefficients(
    bracket,
    conductivity={"steel": 15, "copper": 400},  # W / (m K)
    capacity={"steel": 3.9e6, "copper": 3.4e6},  # J / (m³ K)
    boundary={"xmin": fw.Fixed(100), "boundary": fw.Robin(25, outside=20)},
    time_unit="s",
)
result = walk.evolve(20, [20, 100, 500, np.inf])
result.save("out/bracket")

print(f"in the end {-result.flow['xmin'][-1]:.1f} W enter through the hot wall")
print(result.table([[0.19, 0.09, 0.01]]).round(2).T)
