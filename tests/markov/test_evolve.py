import json
import pickle

import numpy as np
import pytest
import pyvista as pv
from reference import exponentials, grid, matrices, worst
from scipy.special import erfc

import femwalk as fw

Walk = fw.Walk


def named(points, cells):
    tests = {
        f"{axis}{end}": lambda x, i=i, level=level: x[:, i] == level
        for i, axis in enumerate("xyz"[: points.shape[1]])
        for end, level in (("min", 0), ("max", 1))
    }
    return fw.Mesh(points, cells).with_boundaries(**tests)


class Manufactured:
    """φ = steady + exp(−2t) wave on the unit square or cube, with every coefficient varying.

    The wave is zero on xmin and xmax, level at y = 0 and z = 0 and 1, and obeys Robin(0.5) at
    y = 1. The decay is what makes it fade at the rate 2, and the supply what holds the rest.
    """

    root = 0.6532711871  # of k tan k = 0.5

    def capacity(self, x):
        return 8 + x[:, 0] + np.sin(2 * x[:, 1])

    def conductivity(self, x):
        return 1 + 0.5 * (1 - x[:, 1]) ** 2 * np.sin(np.pi * x[:, 0]) ** 2 * x[:, 1] ** 2

    def wave(self, x):
        return np.sin(np.pi * x[:, 0]) * np.cos(self.root * x[:, 1])

    def steady(self, x):
        return x[:, 0] * np.exp(x[:, 1]) * (1 + (x[:, 2:] ** 2).sum(axis=1))

    def slope(self, function, x, axis):
        step = 1e-4 * np.eye(x.shape[1])[axis]
        return (function(x + step) - function(x - step)) / 2e-4

    def conduction(self, function, x):
        return sum(
            self.slope(lambda y, i=i: self.conductivity(y) * self.slope(function, y, i), x, i)
            for i in range(x.shape[1])
        )

    def decay(self, x):
        return 2 + self.conduction(self.wave, x) / (self.capacity(x) * self.wave(x))

    def supply(self, x):
        return self.decay(x) * self.capacity(x) * self.steady(x) - self.conduction(self.steady, x)

    def run(self, mesh, times):
        walls = {
            "xmin": "absorbing",
            "xmax": fw.Fixed(self.steady),
            "ymin": fw.Flux(lambda x: -self.slope(self.steady, x, 1)),
            "ymax": fw.Robin(0.5, lambda x: self.steady(x) + self.slope(self.steady, x, 1) / 0.5),
        }
        if mesh.dim == 3:  # and zmin reflects
            walls["zmax"] = fw.Flux(lambda x: self.conductivity(x) * self.slope(self.steady, x, 2))
        walk = Walk.from_coefficients(
            mesh, conductivity=self.conductivity, capacity=self.capacity, boundary=walls
        )
        return walk.evolve(
            lambda x: self.steady(x) + self.wave(x), times, supply=self.supply, decay=self.decay
        )


@pytest.mark.parametrize(("dim", "sizes"), [(2, [0.1, 0.05, 0.025]), (3, [0.22, 0.15, 0.1])])
def test_a_manufactured_solution_converges_at_order_two(dim, sizes):
    problem, errors, cells = Manufactured(), [], []
    for size in sizes:
        mesh = fw.Domain.box([0] * dim, [1] * dim).mesh(size)
        exact = problem.steady(mesh.points) + np.outer([np.exp(-0.6), 0], problem.wave(mesh.points))
        got = problem.run(mesh, [0.3, np.inf]).values
        errors.append(np.sqrt(fw.Field(mesh, (got - exact) ** 2).integral()))
        cells.append(len(mesh.cells))
    np.testing.assert_allclose(-dim * np.polyfit(np.log(cells), np.log(errors), 1)[0], 2, atol=0.25)


@pytest.mark.parametrize("dim", [2, 3])
def test_the_books_balance_and_sum_the_flows_over_time(dim):
    problem, mesh = Manufactured(), named(*grid(dim, 12 - 2 * dim, jitter=0.15))
    places, weights = np.polynomial.legendre.leggauss(40)
    times = np.r_[0, 0.2 + 0.4 * (places + 1), 0.2, 1]
    result = problem.run(mesh, times)
    change = result.total - result.total[0]
    scale = np.abs(result.outflow["xmax"]).max()
    outflow = result.outflow["boundary"] - result.outflow["boundary"][0]
    np.testing.assert_allclose(
        change, result.supplied - result.decayed - outflow, atol=1e-6 * scale
    )
    np.testing.assert_allclose(
        sum(result.flow[name] for name in mesh.boundaries), result.flow["boundary"]
    )
    for name, flow in result.flow.items():
        summed = result.outflow[name][-1] - result.outflow[name][-2]
        assert 0.4 * weights @ flow[1:-2] == pytest.approx(summed, abs=1e-5 * scale)


def test_a_wall_held_hot_heats_a_rod_as_the_error_function_says():
    rod = fw.Domain.box([0], [1]).mesh(0.001)
    walk = Walk.from_coefficients(rod, conductivity=2, capacity=8, boundary={"xmin": fw.Fixed(393)})
    result = walk.evolve(293, 0.01)
    np.testing.assert_allclose(result.values, 293 + 100 * erfc(rod.points[:, 0] / 0.1), atol=0.01)
    assert result.flow["xmin"] == pytest.approx(-400 / np.sqrt(np.pi * 0.01), rel=1e-3)
    assert result.outflow["xmin"] == pytest.approx(-800 * np.sqrt(0.01 / np.pi), rel=1e-3)
    assert result.total - 8 * 293 == pytest.approx(-result.outflow["boundary"], rel=1e-5)


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("decay", [0, 1e-7, 0.3])
def test_tol_is_met_against_a_dense_exponential(tol, decay):
    points, cells = grid(2, 8, jitter=0.15)
    random, count = np.random.default_rng(0), len(points)
    capacity, initial, supply = (
        random.choice([1.0, 200.0], len(cells)),
        *random.normal(size=(2, count)),
    )
    mass, stiffness = matrices(points, cells, capacity, np.ones(len(cells)))
    load = supply * matrices(points, cells, np.ones(len(cells)), capacity)[0]
    # A last unknown that stays 1 carries the supply.
    grown = np.pad(stiffness + np.diag(decay * mass), (0, 1))
    grown[:-1, -1] = -load
    exact = (exponentials(np.r_[mass, 1], grown, 1e-4, 20) @ np.r_[mass * initial, 1])[:, :-1]
    walk = Walk.from_coefficients(fw.Mesh(points, cells), capacity=capacity)
    got = walk.evolve(
        initial, 1e-4 * 2.0 ** np.arange(21), supply=supply, decay=decay, tol=tol
    ).values
    assert (np.abs(got - exact).max(axis=1) < tol * np.abs(exact).max(axis=1)).all()


def test_tol_holds_where_the_supply_all_but_cancels_the_start(square):
    got = Walk(square).evolve(-1, np.log(2) + 1e-4, supply=1, decay=1, tol=1e-4).values
    np.testing.assert_allclose(got, -np.expm1(-1e-4), rtol=1e-4)


def test_a_steady_state_needs_a_way_out_or_a_balance(square):
    with pytest.raises(fw.InputError, match="no steady state"):
        Walk(square).evolve(0, np.inf, supply=1)
    got = (
        Walk(square)
        .evolve(lambda x: x[:, 0], [1e30, np.inf], supply=lambda x: x[:, 0] - 0.5 + 0 * x[:, 1])
        .values[1]
    )
    x = square.points[:, 0]
    assert worst(got, 0.5 + x**2 / 4 - x**3 / 6 - 1 / 24) < 1e-3
    np.testing.assert_allclose(
        Walk(square).evolve(7, [1e30, np.inf], supply=3, decay=1e-5).values, 3e5, rtol=1e-6
    )


def test_point_releases_have_their_closed_forms():
    rod = fw.Domain.box([-6], [6]).mesh(0.01)
    walk, x = Walk.from_diffusivity(rod, 0.5), rod.points[:, 0]
    plume = walk.evolve(0, np.inf, supply=fw.Points([[0]], 3), decay=2, amounts=True)
    assert worst(plume.values, 1.5 * np.exp(-2 * np.abs(x))) < 1e-3
    puffs = walk.evolve(fw.Points([[-1], [2]], [5, -1]), 0.25, amounts=True)
    assert (
        worst(
            puffs.values,
            (5 * np.exp(-2 * (x + 1) ** 2) - np.exp(-2 * (x - 2) ** 2)) / np.sqrt(np.pi / 2),
        )
        < 1e-3
    )


@pytest.mark.parametrize("amounts", [False, True])
def test_a_result_starts_the_next_run(square, amounts):
    walk = Walk.from_diffusivity(
        square, lambda x: np.where(x[:, 0] < 0.5, 0.01, 1), boundary=fw.Robin(1, -2)
    )
    options = {"supply": lambda x: x[:, 1], "decay": 0.1, "amounts": amounts, "tol": 1e-9}
    first = walk.evolve(lambda x: np.cos(5 * x[:, 0]), [0.1, 0.3, 0.2], **options)
    assert (
        worst(
            walk.evolve(first, 0.4, **options).values, walk.evolve(first[0], 0.6, **options).values
        )
        < 1e-8
    )
    with pytest.warns(fw.FemwalkWarning, match=f"amounts={amounts}"):
        walk.evolve(first, 1, amounts=not amounts)


def test_walkers_take_fixed_walls_as_absorbing_and_flux_as_reflecting():
    mesh = named(*grid(1, 100))
    rate = Walk(mesh, boundary={"xmin": fw.Fixed(9), "xmax": fw.Flux(4)}).spectrum(1).eigenvalues
    assert rate == pytest.approx([np.pi**2 / 4], rel=1e-4)


def test_a_raster_is_mapped_before_it_is_averaged():
    """Half of each cell has D = 1 and half 0.01, so the walk has the harmonic mean."""
    classes = fw.Raster(np.tile([3, 7], 20))
    walk = Walk.from_diffusivity(fw.Mesh(*grid(1, 20)), classes.map({3: 1, 7: 0.01}))
    assert walk.spectrum(2).eigenvalues[1] == pytest.approx(np.pi**2 / 50.5, rel=5e-3)
    with pytest.raises(fw.InputError, match="class 7"):
        classes.map({3: 1})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda m: Walk.from_diffusivity(m, lambda x: x[:, 0] > 0.5), "diffusivity is zero near"),
        (lambda m: Walk.from_diffusivity(m, 1, model="lattice"), "'fick'"),
        (lambda m: Walk.from_coefficients(m, capacity=-1), "capacity is negative"),
        (lambda m: Walk(m).evolve(0, -1), "0, positive or inf"),
        (lambda m: Walk(m).evolve(np.nan, 1), "initial field is not finite"),
        (lambda m: Walk(m).evolve(0, 1, decay=-1), "decay is negative"),
        (lambda m: Walk(m).evolve(0, 1, supply=fw.Points([[3, 0]])), "outside"),
        (lambda m: fw.Fixed("hot"), "Fixed's value"),
    ],
)
def test_bad_arguments_are_named(square, make, message):
    with pytest.raises(fw.InputError, match=message):
        make(square)


def test_a_series_is_saved_with_its_units_its_books_and_its_walls(tmp_path, small):
    mesh = fw.Domain.box([0, 0], [2, 1], unit="m").mesh(0.1)
    walls = {
        "xmin": fw.Fixed(lambda x: x[:, 1]),
        "xmax": fw.Flux(-1),
        "ymin": fw.Robin(2, lambda x: x[:, 0]),
    }
    result = Walk.from_coefficients(mesh, capacity=3, boundary=walls, time_unit="s").evolve(
        1, [0, 2, np.inf]
    )
    result.save(tmp_path / "out")
    json.loads((tmp_path / "out/summary.json").read_text(), parse_constant=pytest.fail)
    assert pv.get_reader(tmp_path / "out/walk.pvd").time_values == [0, 2, 4]
    for back in (fw.load(tmp_path / "out"), pickle.loads(pickle.dumps(result))):
        assert (back.time_unit, back.mesh.unit, back.times.tolist()) == ("s", "m", [0, 2, np.inf])
        np.testing.assert_array_equal(back.values, result.values)
        np.testing.assert_allclose(back.outflow["xmax"], [0, 2, np.nan])
        assert worst(back.walk.evolve(1, 2).values, result.values[1]) < 1e-6
    result.plot(tmp_path / "a.svg")
    assert all(
        words in (tmp_path / "a.svg").read_text() for words in ("t = 2 s", "steady state", "x (m)")
    )


def test_flows_do_not_depend_on_where_the_scale_of_temperature_starts():
    mesh = fw.Domain.box([0], [1]).mesh(0.002)
    for zero in (0, 1e4):
        walk = Walk.from_coefficients(mesh, boundary={"xmin": fw.Fixed(zero + 1)})
        flow = walk.evolve(zero, 0.01, tol=1e-3).flow["xmin"]
        assert flow == pytest.approx(-1 / np.sqrt(np.pi * 0.01), rel=1e-3)


@pytest.mark.parametrize("slow", [1e-4, 1e-8])
def test_a_slow_leak_or_decay_has_a_steady_state(slow):
    mesh = fw.Domain.box([0, 0], [1, 1]).mesh(0.1)
    leaking = Walk(mesh, boundary=fw.Robin(slow)).evolve(0, np.inf, supply=1)
    decaying = Walk(mesh).evolve(0, np.inf, supply=1, decay=slow)
    np.testing.assert_allclose(leaking.values, 1 / (4 * slow), rtol=1e-4)
    np.testing.assert_allclose(decaying.values, 1 / slow, rtol=1e-5)


def test_each_habitat_holds_its_own_share_up_to_the_border():
    slow = fw.Domain.box([0, 0], [0.5, 1])
    mesh = fw.Domain.box([0, 0], [1, 1]).mesh(0.1, conform=[slow])
    walk = Walk.from_diffusivity(mesh, lambda x: np.where(x[:, 0] < 0.5, 1.0, 9.0))
    assert walk.evolve(1, np.inf, amounts=True).integral(slow) == pytest.approx(0.9, rel=1e-5)
    assert walk.transition([0.7, 0.5], 50).probability.integral(slow) == pytest.approx(0.9)


def test_slips_are_reported(tmp_path):
    mesh = fw.Domain.box([0, 0], [1, 1]).mesh(0.1).with_boundaries(left=lambda x: x[:, 0] == 0)
    with pytest.warns(fw.FemwalkWarning, match="'xmin' has no effect"):
        walk = Walk(mesh, boundary={"xmin": fw.Fixed(1), "left": fw.Fixed(2)})
    with pytest.warns(fw.ResolutionWarning):
        result = walk.evolve(fw.Points([0.5, 0.5]), 1e-6)
    with pytest.warns(fw.FemwalkWarning, match="holds nothing"):
        assert result.integral(fw.Domain.box([5, 5], [6, 6])) == 0
    with pytest.raises(fw.InputError, match="use plot"):
        result.save(tmp_path / "result.png")
