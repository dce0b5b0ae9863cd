"""The joins to users' own tools, with the real libraries."""

import pickle
import subprocess
import sys

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import scipy.linalg
import shapely
import skfem
import xarray as xr
from matplotlib.figure import Figure
from PIL import Image
from reference import grid
from scipy.stats import multivariate_normal

import femwalk as fw

UTM, CORNER = "EPSG:32632", np.array([5e5, 5e6])
POINTS, CELLS = grid(2, 20, jitter=0.2)
SQUARE, MAP = fw.Mesh(POINTS, CELLS), fw.Mesh(CORNER + 1000 * POINTS, CELLS, crs=UTM)
X, Y = (fw.Field(SQUARE, each) for each in POINTS.T)
EAST = fw.Field(MAP, POINTS[:, 0], name="east")
PLACES = np.array([[0.2, 0.3], [0.7, 0.6], [0.5, 0.9]])


def in_degrees(shapes, **columns):
    """Shapes of the unit square, as a GIS user has them: on the map, but in another CRS."""
    placed = shapely.transform(shapes, lambda xy: CORNER + 1000 * xy)
    return gpd.GeoDataFrame(columns, geometry=placed, crs=UTM).to_crs(4326)


WELLS = in_degrees(shapely.points(PLACES), rate=[1.0, 2.0, 3.0]).set_axis(list("abc"))
ZONES = in_degrees(shapely.box([0, 0.4, 3], 0, [0.4, 1, 4], 1), k=[2.0, 5.0, 5.0])


def test_points_are_reprojected_wherever_they_are_taken():
    plain, walk = CORNER + 1000 * PLACES, fw.Walk(MAP)
    np.testing.assert_allclose(EAST(WELLS), PLACES[:, 0])
    assert EAST(WELLS.geometry[:1]).shape == (1,) and EAST(shapely.Point(plain[0])).shape == ()
    table = EAST.table(WELLS)
    assert table.crs == WELLS.crs and table.loc["b", "east"] == pytest.approx(0.7)
    assert fw.Domain.box(CORNER, CORNER + 650, crs=UTM).contains(WELLS).tolist() == [1, 0, 0]
    assert fw.Domain.around(WELLS).geographic
    for ask in (
        lambda p, w: fw.Samples(p, w, bandwidth=100).on(MAP).values,
        lambda p, w: fw.Gaussians(p, 100.0**2, w).on(MAP).values,
        lambda p, w: walk.evolve(fw.Points(p, w), 1e4).values,
        lambda p, _: walk.transition(p, 1e4).phi.values,
        lambda p, _: walk.kernel(p, t=1e4),
        lambda p, _: fw.Matern(MAP, 500).covariance(p),
    ):
        np.testing.assert_allclose(ask(WELLS, "rate"), ask(plain, [1, 2, 3]), 1e-4, 1e-11)
    track = in_degrees([shapely.LineString(PLACES)])
    np.testing.assert_allclose(
        *(fw.Curves(each, 80).on(MAP).values for each in (track, plain)), atol=1e-11
    )
    with pytest.raises(fw.InputError, match="row 0 is a Polygon"):
        EAST(ZONES)


def test_estimators_take_frames():
    rng = np.random.default_rng(0)
    x, z = rng.random((80, 2)), rng.normal(size=80)
    rows, plain, y = in_degrees(shapely.points(x), z=z), CORNER + 1000 * x, x[:, 0] + z
    fixed = {"domain": MAP, "range": 500, "sigma": 0.5}
    for model, table, more in (
        (fw.SpatialGLM(noise=0.1, **fixed), np.c_[plain, z], [y]),
        (fw.CoxProcess(**fixed), plain, []),
        (fw.WalkRegressor(domain=MAP, t=1e5, nu=1.5, noise=0.1, n_modes=20), plain, [y]),
    ):
        np.testing.assert_allclose(
            model.fit(rows, *more).predict(rows), model.fit(table, *more).predict(table), 1e-4
        )
    free = fw.SpatialGLM(range=0.5, max_nodes=600).fit(rows, y + 0.1 * rng.normal(size=80))
    assert free.prior_.mesh.unit == "km" and free.summary_.loc["z", "estimate"] == pytest.approx(
        1, 0.05
    )
    assert "range" in free._repr_mimebundle_()["text/html"]


def test_polygons_are_zones_regions_and_targets():
    with pytest.warns(fw.FemwalkWarning, match="1 of the 3 zones"):
        table = EAST.table(ZONES)
    np.testing.assert_allclose(table["measure"], [4e5, 6e5, 0], 1e-4)
    found = table[["east mean", "east min", "east max"]]
    np.testing.assert_allclose(found, [[0.2, 0, 0.4], [0.7, 0.4, 1], [np.nan] * 3], atol=1e-4)
    assert table["east integral"].sum() == pytest.approx(EAST.integral(ZONES), 1e-4) == 5e5
    assert fw.Region(ZONES[:2], "k").on(MAP).integral() == pytest.approx(3.8e6, 0.01)
    np.testing.assert_array_equal(fw.Region(ZONES, "k")(WELLS), [2, 5, 5])
    west = fw.Domain.box(CORNER, CORNER + 1000, crs=UTM).with_regions(west=ZONES[:1]).mesh(200)
    for mesh, slack in ((west, 1e-3), (MAP.with_regions(west=ZONES[:1]), 0.05)):
        assert fw.Field(mesh, np.ones(len(mesh.points))).integral("west") == pytest.approx(
            4e5, slack
        )
    assert fw.Walk(MAP, order=2).hitting_time(ZONES[:1])(CORNER + 1000) == pytest.approx(
        1.8e5, 0.03
    )


def test_contours_and_paths_go_out_as_frames_and_geopackages(tmp_path):
    walk = fw.Walk(MAP, boundary="absorbing", order=2, time_unit="s")
    field = walk.transition(CORNER + 500, [2e3, 4e3]).probability
    field.save(tmp_path / "range.gpkg", mass=0.5)
    for frame in (field.to_geopandas(0.5), gpd.read_file(tmp_path / "range.gpkg")):
        assert frame.crs == UTM
        np.testing.assert_allclose(frame.area, 4 * np.pi * np.log(2) * frame["time"], 0.03)
    paths = CORNER + np.array([[[0, 0], [3, 4], [3, 9]], [[0, 0], [0, 2], [np.nan] * 2]])
    fw.save_paths(tmp_path / "paths.gpkg", paths, 8, crs=UTM)
    for frame in (walk.to_geopandas(paths, 8), gpd.read_file(tmp_path / "paths.gpkg")):
        assert (frame.crs, frame.length.tolist(), frame["duration"].tolist()) == (
            UTM,
            [10, 2],
            [8, 4],
        )


def test_netcdf_has_times_a_crs_and_cf_names(tmp_path):
    result = fw.Walk(MAP, time_unit="days").transition(CORNER + 400, [1e4, 2e4])
    result.probability.save(tmp_path / "p.nc", resolution=20)
    with xr.open_dataset(tmp_path / "p.nc", decode_coords="all", decode_timedelta=False) as file:
        array = file["probability"].load()
    assert (array.dims, array.attrs["units"], array.time.attrs["units"]) == (
        ("time", "y", "x"),
        "m-2",
        "days",
    )
    assert array.x.attrs["standard_name"] == "projection_x_coordinate"
    np.testing.assert_allclose(array.sum(["x", "y"]) * 400, 1, 2e-3)
    np.testing.assert_allclose(array, result.to_xarray(resolution=20)["probability"])
    with rasterio.open(tmp_path / "p.nc") as file:
        assert file.crs == UTM and tuple(file.bounds) == pytest.approx((*CORNER, *(CORNER + 1000)))
    middles = CORNER + 1000 * PLACES + 10
    np.testing.assert_allclose(fw.Raster(array[0])(middles), result.probability[0](middles), 0.05)


@pytest.mark.parametrize("dim", [1, 3])
def test_lines_and_solids_have_grids_too(dim):
    mesh = fw.Mesh(*grid(dim, 4))
    array = fw.Field(mesh, mesh.points @ [1, 10, 100][:dim]).to_xarray(resolution=0.1)
    exact = sum(10**n * array[name] for n, name in enumerate("xyz"[:dim]))
    np.testing.assert_allclose(array, exact.transpose(*array.dims))


def test_like_gives_the_users_own_pixels(tmp_path):
    lon, lat = np.linspace(9.002, 9.02, 9), np.linspace(45.155, 45.161, 7)
    theirs = xr.DataArray(np.zeros((9, 2, 7)), {"longitude": lon, "band": [1, 2], "latitude": lat})
    ours = EAST.to_xarray(like=theirs)
    assert ours.dims == ("longitude", "latitude") and (ours + theirs).size == theirs.size
    centres = gpd.GeoSeries.from_xy(lon, [lat[3]] * 9, crs=4326)
    np.testing.assert_allclose(ours[:, 3], EAST(centres), atol=1e-4)
    place = rasterio.Affine(70, 10, 500_100, 5, -60, 5_000_800)
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 6, 5, 1, UTM, place, "uint8") as file:
        file.write(np.ones((1, 5, 6), np.uint8))
    for like in (tmp_path / "a.tif", fw.Raster.read(tmp_path / "a.tif")):
        EAST.save(tmp_path / "b.tif", like=like)
        with rasterio.open(tmp_path / "b.tif") as file:
            assert (file.transform, file.shape, file.crs) == (place, (5, 6), UTM)
            assert file.read(1)[2, 3] == pytest.approx(0.1 + 0.07 * 3.5 + 0.01 * 2.5)


def test_fields_take_operators_and_know_their_slopes_and_extremes():
    plane = 3 - (2 * X - Y / 4)
    assert isinstance(plane, fw.Field) and plane([0.5, 0.4]) == pytest.approx(2.1)
    assert (plane.min(), plane.max(), plane.mean()) == pytest.approx((1, 3.25, 2.125))
    assert X.mean(fw.Domain.box([0, 0], [0.3, 1])) == pytest.approx(0.15)
    np.testing.assert_allclose(plane.gradient()([0.3, 0.3]), [-2, 0.25])
    np.testing.assert_allclose(
        (abs(-X) ** 2 + 2**Y / (1 + X)).values,
        POINTS[:, 0] ** 2 + 2 ** POINTS[:, 1] / (1 + POINTS[:, 0]),
    )
    halves = fw.Field(SQUARE, POINTS[CELLS].mean(axis=1)[:, 1] > 0.5, location="cell")
    np.testing.assert_allclose((X * halves)([[0.3, 0.2], [0.3, 0.8]]), [0, 0.3])
    coarse = fw.Mesh(*grid(2, 3))
    assert (fw.Field(coarse, coarse.points[:, 0]) - X).max() == pytest.approx(0, abs=1e-12)


def test_high_order_weights_and_axes_survive_arithmetic():
    walk = fw.Walk(SQUARE, 1 + fw.Region.half_space([1, 0], 0.5, 9), order=3)
    p = walk.transition([[0.3, 0.5], [0.6, 0.5]], [0.05, 0.1]).probability
    change = p[:, 1] - p[:, 0]
    np.testing.assert_allclose(change.integral(), 0, atol=1e-9)
    np.testing.assert_allclose(change(PLACES), np.diff(p(PLACES), axis=1)[:, 0], atol=1e-3)
    assert (p - p[0]).axes == ("source", "time") and (2 * p).times.tolist() == [0.05, 0.1]
    np.testing.assert_allclose((p / p.max()).max(), 1)
    bowl = fw.Walk(SQUARE, order=2).evolve(lambda x: (x[:, 0] - 0.313) ** 2 - x[:, 1], 0)
    assert bowl.min() == pytest.approx(-1, abs=1e-7)
    np.testing.assert_allclose(bowl.gradient()([0.5, 0.5]), [0.374, -1])


def test_what_numpy_makes_of_a_field_is_still_an_array_and_a_field_too():
    found, plain = np.exp(-X / 10), np.exp(-POINTS[:, 0] / 10)
    assert isinstance(found, np.ndarray) and isinstance(found, fw.Field)
    assert (found[5], found.mean(), np.mean(X), np.max(X)) == (
        plain[5],
        plain.mean(),
        POINTS[:, 0].mean(),
        1,
    )
    assert (2 * found).integral() == pytest.approx(20 * -np.expm1(-0.1), 1e-5)
    assert type(found[:3]) is type(np.isnan(X)) is type(X @ POINTS) is np.ndarray
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(found)), plain)
    found[:] = 2
    found += 1
    assert found([0.5, 0.5]) == pytest.approx(3)
    for density in (found, found[None].reshape(-1), found.reshape(1, -1).ravel()):
        assert fw.Walk(SQUARE, density).density.integral() == pytest.approx(3)
    assert fw.Walk(fw.Mesh(*grid(2, 7)), found).density.integral() == pytest.approx(3)


def test_densities_take_arithmetic_and_are_refused_only_where_they_must_be_positive():
    height = fw.Raster([[1600, 1900], [np.nan, 1700]], [[0, 0], [1, 1]])
    places = [[0.2, 0.8], [0.8, 0.8], [0.2, 0.2], [2, 2]]
    low = height - 1700
    assert isinstance(low, fw.Raster)
    np.testing.assert_array_equal(low(places), [-100, 200, np.nan, np.nan])
    np.testing.assert_allclose(np.exp(-low / 100)(places[:2]), np.exp([1, -2]))
    bell = fw.Gaussians([[0.5, 0.5]], [[0.02, 0.01], [0.01, 0.03]], 2)
    exact = 2 * multivariate_normal([0.5, 0.5], [[0.02, 0.01], [0.01, 0.03]]).pdf(PLACES)
    mixed = np.sqrt(bell) / (X + 1) - fw.Region(lambda x: x[:, 0] > 0.6) ** 2
    np.testing.assert_allclose(mixed(PLACES), np.sqrt(exact) / (PLACES[:, 0] + 1) - [0, 1, 0])
    assert fw.Samples([[0, 0], [4, 4]], bandwidth=0.5)([0, 0]) == pytest.approx(2 / np.pi, 0.03)
    step = fw.Region.half_space([1, 0], 0.5, 3) + (X - 1)
    assert step.on(SQUARE).integral() == pytest.approx(1, 0.01)
    assert fw.Walk(SQUARE, step + 2).density.integral() == pytest.approx(3, 0.01)
    with pytest.raises(fw.InputError, match="negative"):
        fw.Walk(SQUARE, step)
    moved = fw.Walk(SQUARE).evolve(0, 1, supply=-fw.Points(PLACES) - fw.Varying(lambda t: t))
    assert moved.total == pytest.approx(-3.5)
    with pytest.raises(fw.InputError, match="Put that inside"):
        np.exp(fw.Varying(lambda t: t))


def test_a_field_moves_to_another_mesh_with_its_integral():
    disk = fw.Domain.ball([0, 0], 1)
    spike = fw.Walk(disk, max_nodes=3000).transition([0.3, 0], [0.01, 1]).probability
    there = spike.on(disk.mesh(0.2))
    np.testing.assert_allclose(there.integral(), 1)
    assert there.times.tolist() == [0.01, 1] and there[1]([0, 0]) == pytest.approx(1 / np.pi, 0.02)
    assert X.on(fw.Mesh(POINTS / 2, CELLS)).integral() == pytest.approx(1 / 16)
    with pytest.raises(fw.InputError, match="does not cover"):
        X.on(fw.Mesh(POINTS * 2, CELLS))


@pytest.mark.parametrize("order", [1, 2])
def test_the_matrices_give_the_walks_rates_and_the_basis_its_integrals(order):
    mesh = fw.Mesh(*grid(2, 6)).with_boundaries(left=lambda x: x[:, 0] == 0)
    walk = fw.Walk(mesh, 2, boundary={"boundary": fw.Robin(3), "left": "absorbing"}, order=order)
    K, M = (
        each.toarray()[walk.free_nodes][:, walk.free_nodes]
        for each in (walk.stiffness_matrix, walk.mass_matrix)
    )
    np.testing.assert_allclose(scipy.linalg.eigvalsh(K, M)[:3], walk.spectrum(3).eigenvalues, 1e-6)
    slope = skfem.Functional(lambda w: w.u.grad[1]).assemble(
        walk.basis, u=walk.basis.interpolate(3 * walk.mesh.points[:, 1])
    )
    assert slope == pytest.approx(3)


def test_a_map_stacks_with_geopandas_and_saves_as_a_small_vector_file(tmp_path):
    figure = Figure((4, 3))
    left, right = figure.subplots(1, 2)
    assert EAST.plot(ax=left, cmap="gray", colorbar=False) is left
    WELLS.to_crs(UTM).plot(ax=left, color="red")
    rod = fw.Walk(fw.Mesh(*grid(1, 50))).transition([0.5], [0.01, 0.1])
    assert rod.plot(ax=right) is right and len(right.get_legend().get_texts()) > 1
    figure.savefig(tmp_path / "a.svg")
    assert (tmp_path / "a.svg").stat().st_size < 150_000
    figure.savefig(tmp_path / "a.png")
    image = np.asarray(Image.open(tmp_path / "a.png"))[::-1]
    x, y = (
        left.transData.transform(CORNER + 1000 * np.array([[0.8, 0.2], PLACES[0]]))
        .round()
        .astype(int)
        .T
    )
    np.testing.assert_allclose(image[y, x, :3], [[204] * 3, [255, 0, 0]], atol=8)
    with pytest.raises(fw.InputError, match="2 panels, and ax has 1"):
        fw.Field(MAP, POINTS.T).plot(ax=left)


def test_summaries_are_short_and_keep_text_as_text():
    mesh = SQUARE.with_regions({"<i>": lambda x: x[:, 0] > 0.5})
    assert "&lt;i&gt;" in mesh._repr_html_() and "441 nodes" in mesh._repr_html_()
    result = fw.Walk(mesh).transition([0.5, 0.5], np.linspace(0.1, 1, 50))
    assert all(
        "50 in all" in (page := each._repr_html_()) and len(page) < 1500
        for each in (result, result.phi)
    )


@pytest.mark.parametrize(
    ("module", "extra", "ask"),
    [
        ("geopandas", "geo", lambda _: EAST.to_geopandas()),
        ("xarray", "grids", lambda _: EAST.to_xarray()),
        ("netCDF4", "grids", lambda folder: EAST.save(folder / "a.nc", resolution=100)),
    ],
)
def test_a_missing_library_is_named_with_its_install_command(
    module, extra, ask, monkeypatch, tmp_path
):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(fw.InputError, match=rf'{module}.*pip install "femwalk\[{extra}\]"'):
        ask(tmp_path)


def test_a_walk_imports_no_optional_library():
    code = "import sys, femwalk; femwalk.Walk, femwalk.Raster, femwalk.Samples; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"geopandas", "xarray", "netCDF4", "pyogrio", "pandas", "matplotlib"}


def test_a_raster_gives_masks_and_summaries():
    values = np.array([[1.0, 2, 3], [4, 5, np.nan]])
    raster = fw.Raster(values, spacing=1)
    for found, expected in [
        (1 + 9 * (raster == 4), 1 + 9 * (values == 4)),
        (np.where(raster > 3, 10, 1), np.where(values > 3, 10, 1)),
        (np.isin(raster, [1, 5]), np.isin(values, [1, 5])),
        ((raster > 1) & ~(raster >= 4), (values > 1) & (values < 4)),
    ]:
        np.testing.assert_array_equal(found.values, expected + 0 * values)
    assert np.nanmean(raster) == 3 and raster not in (4, None) and {raster: 1}[raster]
    with pytest.raises(fw.InputError, match="Join masks"):
        assert 2 < raster < 5


def test_a_data_array_is_a_density_and_a_field_stays_one_over_its_peak():
    grid = xr.DataArray([[1.0, 3], [5, 7]], {"y": [0.25, 0.75], "x": [0.25, 0.75]})
    density = fw.Walk(fw.Domain.box([0, 0], [1, 1]).mesh(0.1), grid).density
    assert density([[0.9, 0.1], [0.1, 0.9]]) == pytest.approx([3, 5])
    assert (density / density.max()).mean() == pytest.approx(4 / 7, rel=1e-3)
    assert (density / density.integral()).mean(fw.Domain.box([0, 0], [1, 0.3])) == pytest.approx(
        0.5, rel=1e-2
    )


def test_a_netcdf_like_a_bare_array_or_many_bands_has_its_place(tmp_path):
    x, y = CORNER[:, None] + np.arange(50, 1000, 100)
    bare = xr.DataArray(np.ones((10, 10)), {"northing": y[::-1], "easting": x})
    fw.Field(MAP, POINTS.T, axes=["part"]).save(tmp_path / "two.tif", resolution=100)
    for like in (bare, tmp_path / "two.tif"):
        EAST.save(tmp_path / "a.nc", like=like)
        with rasterio.open(tmp_path / "a.nc") as file:
            assert file.crs == UTM
            np.testing.assert_allclose(file.bounds, [*CORNER, *CORNER + 1000])
    assert not bare.easting.attrs


def test_a_mesh_follows_each_row_of_a_frame_and_zones_take_no_extremes_from_next_door():
    zones = in_degrees(shapely.box([0.2, 0.5], 0.3, [0.5, 0.8], 0.6), k=[2.0, 5.0]).to_crs(UTM)
    domain = fw.Domain.box(CORNER, CORNER + 1000, crs=UTM)
    table = (1 + fw.Region(zones, "k")).on(domain.mesh(170, conform=zones)).table(zones)
    np.testing.assert_allclose(table.filter(regex="min|max|mean"), [[3] * 3, [6] * 3], 1e-6)
    with pytest.raises(fw.InputError, match="a Domain or polygons"):
        domain.mesh(170, conform="lake")


@pytest.mark.parametrize(
    "function",
    [
        lambda v: np.clip(v, 5, 30),
        lambda v: np.clip(12, v / 2, a_max=v),
        lambda v: np.round(v, decimals=-1),
        lambda v: np.interp(v, [0, 45], [1, 0]),
        lambda v: np.digitize(v, [10, 25]),
        lambda v: np.select([np.greater(v, 35), np.greater(v, 10)], [0.1, v], 1),
    ],
)
def test_densities_take_the_functions_that_work_value_by_value(function):
    values = np.array([[1.0, 22], [31, 44]])
    raster = fw.Raster(values, bounds=[[0, 0], [1, 1]])
    np.testing.assert_allclose(function(raster).values, function(values))
    bump = 10 * fw.Gaussians([[0.2, 0.3]], 0.04)
    np.testing.assert_allclose(function(bump)(PLACES), function(bump(PLACES)))


def test_every_operand_of_such_a_function_is_placed_and_no_density_is_a_table():
    raster = fw.Raster([[1.0, 20], [30, 40]], bounds=[[0, 0], [1, 1]])  # north is up
    top = xr.DataArray([[5.0, 5], [35, 35]], {"y": [0.25, 0.75], "x": [0.25, 0.75]})
    places = [[0.25, 0.25], [0.25, 0.75], [0.75, 0.25], [0.75, 0.75]]
    np.testing.assert_allclose(np.clip(raster, 0, top)(places), [5, 1, 5, 20])
    chosen = np.select(condlist=[raster > 25], choicelist=[top], default=lambda p: p[:, 0])
    np.testing.assert_allclose(chosen(places), [5, 0.25, 5, 0.75])
    for wrong in (lambda: np.isin(20, raster), lambda: np.interp(0.5, [0, 1], fp=raster)):
        with pytest.raises(TypeError, match="first argument alone"):
            wrong()


def test_no_share_is_known_where_the_field_is_not():
    field = fw.Field(fw.Mesh(*grid(1, 4)), [1, 1, np.nan, 1, 1])
    np.testing.assert_array_equal(field.above(0).values, [1, np.nan, np.nan, 1])


def test_what_a_density_cannot_do_is_said_with_the_way_to_do_it():
    raster = fw.Raster([[1.0, np.nan], [3, 4]], bounds=[[0, 0], [1, 1]])
    assert np.nan_to_num(raster, nan=7).values.tolist() == [[1, 7], [3, 4]]
    with pytest.raises(AttributeError, match=r"on\(mesh\).integral"):
        raster.integral()
    with pytest.raises(TypeError, match=r"np\.convolve does not work on a density"):
        np.convolve(fw.Gaussians([[0.5]], 1), "a")
    with pytest.raises(fw.InputError, match=r"density\.on\(field\.mesh\)"):
        fw.Field(SQUARE, POINTS.T) * raster


def test_the_part_above_a_level_has_the_gaussians_area():
    times, level = np.array([0.3, 0.5]), 0.02
    walk = fw.Walk.from_diffusivity(fw.Domain.ball([0, 0], 5), 1.0, max_nodes=2000)
    puff = walk.transition([0, 0], times).probability
    areas = 4 * np.pi * times * np.log(1 / (4 * np.pi * times * level))
    np.testing.assert_allclose(puff.above(level).integral(), areas, 2e-3)
    np.testing.assert_allclose(shapely.area(puff.contour(level=level)), areas, 0.02)
    assert puff[0].contour(level=9).is_empty and puff[0].above(9).integral() == 0
    with pytest.raises(TypeError, match="above"):
        puff > level  # noqa: B015
    with pytest.raises(fw.InputError, match="not both"):
        puff.contour(0.5, level=level)


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_a_level_may_be_zero_or_negative(dim):
    mesh = fw.Mesh(*grid(dim, 4))
    for level in (0, -0.25):
        field = fw.Field(mesh, mesh.points[:, 0] - 0.6)
        part = field.contour(level=level)
        assert (part[0] if dim == 1 else part.bounds)[0] == pytest.approx(0.6 + level)
        assert field.above(level).integral() == pytest.approx(0.4 - level, abs=5e-3)


@pytest.mark.parametrize("rate", [1, -1])
def test_an_extreme_at_a_point_supply_warns_and_takes_no_colours(rate, tmp_path, no_estimate):
    run = fw.Walk(SQUARE).evolve(20.0, [0.01, 0.1], supply=fw.Points([[0.3, 0.6]], rate))
    run.save(tmp_path / "run", picture=False)
    for each in (run, fw.load(tmp_path / "run")):
        spike, other = (each.max, each.min)[::rate]
        assert np.abs(other() - 20).max() < 0.1
        with pytest.warns(fw.FemwalkWarning, match="point supply"):
            reach = abs(spike()[-1] - 20)
    with pytest.warns(fw.FemwalkWarning, match="point supply"):
        run.table([shapely.box(0, 0, 1, 1)])
    axes = Figure().subplots(1, 2)
    run.plot(ax=axes)
    first, last = (bar.get_ylim() for bar in axes[0].figure.axes[2:])
    assert first == last and np.ptp(last) < 0.8 * reach
