"""Writes verification.md. Each case is a user's code, which leaves its answers in `found`."""

import inspect
import textwrap
from pathlib import Path

import numpy as np
from scipy.special import erfc, erfcx, exp1

import femwalk as fw

HEAD = """# Verification

Standard cases at the defaults. `python docs/verification.py` runs the code that is shown, and
writes this page. The last column is the result's own `mesh_error`, which is of the whole field.
"""


def t2():
    glow = fw.Varying(lambda u: -0.98 * 5.67e-8 * (u**4 - 300.0**4))
    walls = {"xmin": fw.Fixed(1000), "xmax": fw.Flux(glow)}
    walk = fw.Walk.from_coefficients(fw.Domain.box([0], [0.1]), conductivity=55.6, boundary=walls)
    result = walk.evolve(1000.0, np.inf)
    found = result([0.1])
    return result, found


def t3():
    wave = fw.Varying(lambda t: 100 * np.sin(np.pi * t / 40))
    rod, walls = fw.Domain.box([0], [0.1]), {"xmin": fw.Fixed(0), "xmax": fw.Fixed(wave)}
    walk = fw.Walk.from_coefficients(rod, conductivity=35, capacity=7200 * 440.5, boundary=walls)
    result = walk.evolve(0.0, 32.0)
    found = result([0.08])
    return result, found


def t4():
    walls = {"ymin": fw.Fixed(100), "xmax": fw.Robin(750), "ymax": fw.Robin(750)}
    plate = fw.Domain.box([0, 0], [0.6, 1])
    result = fw.Walk.from_coefficients(plate, conductivity=52, boundary=walls).evolve(0, np.inf)
    found = result([0.6, 0.2])
    return result, found


def iso1():
    walls = {"ymax": fw.Fixed(20), "xmin": fw.Fixed(0), "ymin": fw.Fixed(0)}
    result = fw.Walk(fw.Domain.box([0, 0], [4, 8]), boundary=walls).evolve(0, np.inf)
    found = result([[x, y] for y in range(1, 8) for x in range(1, 5)])
    return result, found


def iso2():
    box = lambda x, y, X, Y: fw.Domain.box(np.array([x, y]) / 1e3, np.array([X, Y]) / 1e3)  # noqa: E731
    roof, concrete, wood = box(0, 0, 500, 47.5), box(0, 41.5, 500, 47.5), box(0, 36.5, 15, 41.5)
    metal = box(0, 0, 500, 1.5) | box(0, 0, 1.5, 36.5) | box(0, 35, 15, 36.5)
    materials = {roof: 0.029, concrete: 1.15, wood: 0.12, metal: 230}
    walls = {"ymax": fw.Robin(1 / 0.06, 0), "ymin": fw.Robin(1 / 0.11, 20)}
    walk = fw.Walk.from_coefficients(roof, conductivity=materials, boundary=walls)
    result = walk.evolve(0, np.inf)
    x, y = [0, 500, 0, 15, 500, 0, 15, 0, 500], [47.5, 47.5, 41.5, 41.5, 41.5, 36.5, 36.5, 0, 0]
    found = result(np.c_[x, y] / 1e3), result.flow["ymax"]
    return result, *found


def iso4():
    layer = fw.Domain.box([0, 0, 0], [1, 0.2, 1])
    bar = fw.Domain.box([0.45, 0, 0.475], [0.55, 0.6, 0.525])
    shape = (layer | bar).with_boundaries(inside=lambda x: x[:, 1] > 0.2 - 1e-9)
    walls = {"ymin": fw.Robin(10, 0), "inside": fw.Robin(10, 1)}
    walk = fw.Walk.from_coefficients(shape, conductivity={layer: 0.1, bar: 50}, boundary=walls)
    result = walk.evolve(0, np.inf)
    found = result.flow["ymin"], result([0.5, 0, 0.5])
    return result, *found


def theis():
    aquifer = fw.Domain.ball([0, 0], 5000)
    walk = fw.Walk.from_coefficients(aquifer, conductivity=500, capacity=1e-4)
    result = walk.evolve(0, 1 / 24, supply=fw.Points([[0, 0]], 1000))
    found = result([[1, 0], [10, 0], [100, 0], [1000, 0]])
    return result, found


def ogata_banks():
    column, walls = fw.Domain.box([0], [1]), {"xmin": fw.Fixed(1), "xmax": fw.Open()}
    walk = fw.Walk.from_coefficients(column, conductivity=0.002, drift=[1], boundary=walls)
    result = walk.evolve(0, 0.5)
    found = result(np.linspace(0, 1, 101))
    return result, found


def hill():
    disk, turning = fw.Domain.ball([0, 0], 1), lambda x: np.c_[-x[:, 1], x[:, 0]]
    walk = fw.Walk.from_coefficients(disk, conductivity=1e-4, drift=turning)
    result = walk.evolve(lambda x: np.exp(-((x - [0.5, 0]) ** 2).sum(axis=1) / 0.02), 2 * np.pi)
    found = result.peak, result.peak_at
    return result, *found


def column_series():
    (y, x), n = np.mgrid[1:8, 1:5].reshape(2, -1, 1) * np.pi / 8, np.arange(1, 200, 2)
    return (80 / np.pi * np.sin(n * x) * np.sinh(n * y) / np.sinh(n * np.pi) / n).sum(axis=1)


def front():
    behind, ahead = (np.linspace(0, 1, 101) + np.array([[-0.5], [0.5]])) / np.sqrt(0.004)
    return (erfc(behind) + np.exp(-(behind**2)) * erfcx(ahead)) / 2


# For each answer: what it is, its reference, and the difference that is allowed.
ROOF = [7.1, 0.8, 7.9, 6.3, 0.8, 16.4, 16.3, 16.8, 18.3]
DRAWDOWNS = exp1(np.array([1, 10, 100, 1000]) ** 2 * 24 / 2e7) / (2 * np.pi)
CASES = {
    "NAFEMS T2, radiation": (t2, [("the hot rod's end, K", 927.0, 0.05)]),
    "NAFEMS T3, a wall that follows the clock": (t3, [("at 0.08 m after 32 s, °C", 36.6, 0.05)]),
    "NAFEMS T4, convection": (t4, [("the point E, °C", 18.3, 0.05)]),
    "ISO 10211, case 1": (iso1, [("28 temperatures, °C", column_series(), 0.1)]),
    "ISO 10211, case 2": (iso2, [("9 temperatures, °C", ROOF, 0.1), ("the flow, W/m", 9.5, 0.1)]),
    "ISO 10211, case 4": (
        iso4,
        [("the flow, W", 0.54, 0.0054), ("the bar's end, °C", 0.805, 0.005)],
    ),
    "Theis, a pumped well": (theis, [("drawdowns from 1 m to 1 km, m", DRAWDOWNS, 1e-3)]),
    "Ogata and Banks, a front": (ogata_banks, [("101 concentrations", front(), 1e-3)]),
    "The rotating hill": (
        hill,
        [("its height", 1 / (1 + 0.04 * np.pi), 1e-3), ("its place", [0.5, 0], 1e-3)],
    ),
}


def compared(name):
    """For each answer: its words, reference, value, difference, allowance and result."""
    case, references = CASES[name]
    result, *answers = case()
    for (what, exact, allowed), found in zip(references, answers, strict=True):
        worst = np.abs(np.subtract(found, exact)).argmax()
        exact, found = np.ravel(exact)[worst], np.ravel(found)[worst]
        yield what, exact, found, abs(found - exact), allowed, result


def code_of(case):
    code = textwrap.dedent("".join(inspect.getsourcelines(case)[0][1:-1]))
    return code.replace("  # noqa: E731", "")


def page():
    lines = [HEAD, "Of several values, the table has the one that differs most.\n"]
    lines += ["| Case | Answer | Reference | femwalk | Difference | Allowed | Mesh's error |"]
    lines += ["|---" * 7 + "|"]
    for name in CASES:
        for what, exact, found, gap, allowed, result in compared(name):
            numbers = (
                f"{exact:.6g} | {found:.6g} | {gap:.1g} | {allowed:g} | {result.mesh_error:.1g}"
            )
            lines.append(f"| {name} | {what} | {numbers} |")
    lines += [
        "",
        "NAFEMS and ISO publish the digits shown. The rest are closed forms.",
    ]
    for name, (case, _) in CASES.items():
        lines += ["", f"## {name}", "", textwrap.indent(code_of(case), "    ")[:-1]]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
