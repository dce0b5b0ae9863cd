import pickle
import sys

import nibabel
import numpy as np
import pytest
import tifffile

import femwalk as fw
from femwalk.cli.main import main
from femwalk.front import unwrap

CENTRE = np.array([0.51, 0.48, 0.5])


def places(count, dim=3):
    """The voxels' centres in a unit cube, x last and y downwards."""
    found = (np.moveaxis(np.indices((count,) * dim), 0, -1)[..., ::-1] + 0.5) / count
    found[..., 1] = 1 - found[..., 1]
    return found


def ball(count, radius, dim=3):
    return np.linalg.norm(places(count, dim) - CENTRE[:dim], axis=-1) < radius


def ones(domain, nodes):
    mesh = fw.Walk(domain, max_nodes=nodes).mesh
    return fw.Field(mesh, np.ones(len(mesh.points)))


@pytest.mark.parametrize(("dim", "root"), [(2, 1.8411838), (3, 2.0815760)])
def test_a_ball_of_voxels_has_a_smooth_wall(dim, root, no_estimate):
    mask = ball(28, 0.4, dim)
    radius = (mask.mean() / (np.pi * (dim + 1) / 3)) ** (1 / dim)
    walk = fw.Walk(fw.Domain.mask(mask, spacing=1 / 28), max_nodes=4000)
    assert walk.spectrum(dim + 1).eigenvalues[1:].mean() == pytest.approx(
        (root / radius) ** 2, 0.005
    )
    # Steps would have 27% more wall in the plane, and 50% in space.
    area = walk.evolve(1, 0).wall_area["wall"]
    assert area == pytest.approx(2 * (dim - 1) * np.pi * radius ** (dim - 1), rel=0.01)


@pytest.mark.parametrize("dim", [2, 3])
def test_labels_are_regions_that_fill_the_shape(dim):
    x = places(24, dim)
    labels = ball(24, 0.45, dim) * (1 + (x[..., 0] + 0.3 * x[..., 1] > 0.6))
    labels[ball(24, 0.2, dim)] = 7
    one = ones(fw.Domain.mask(labels, spacing=1 / 24), 12_000 if dim == 3 else 2000)
    assert sum(map(len, one.mesh.regions.values())) == len(one.mesh.cells)
    for label in (1, 2, 7):
        assert one.integral(str(label)) == pytest.approx((labels == label).mean(), rel=0.04)
    assert fw.Domain.mask(labels, spacing=1 / 24, regions={"a": [0, 7]}).contains(
        [CENTRE[:dim], [0.02] * dim, CENTRE[:dim] + 0.2]
    ).tolist() == [True, True, False]


def test_layers_conduct_in_series(no_estimate):
    labels = np.ones((4, 6, 12), int)
    labels[..., 4:] = 2
    sample = fw.Domain.mask(labels, spacing=(3, 2, 1), regions={"a": 1, "b": 2})
    walls = {"xmin": fw.Fixed(1), "xmax": fw.Fixed(0)}
    walk = fw.Walk.from_coefficients(
        sample, conductivity={"a": 1, "b": 8}, boundary=walls, max_nodes=2000
    )
    assert walk.evolve(0, np.inf).flow["xmax"] == pytest.approx(12 * 12 / (4 + 8 / 8), rel=0.005)


@pytest.mark.parametrize("dim", [2, 3])
def test_every_voxel_keeps_its_side(dim):
    mask = np.random.default_rng(0).random((9,) * dim) < 0.4
    domain = fw.Domain.mask(mask, spacing=1 / 9)
    np.testing.assert_array_equal(domain.contains(places(9, dim).reshape(-1, dim)), mask.ravel())


def test_detail_that_a_mesh_loses_is_told():
    mask = np.random.default_rng(0).random((12, 12, 12)) < 0.6
    with pytest.warns(fw.ResolutionWarning, match="misplaces"):
        unwrap(fw.Domain.mask(mask, spacing=1)).mesh(None, (), 200)


def test_a_scan_is_cut_stored_and_has_a_surface(tmp_path):
    whole = fw.Domain.mask(ball(20, 0.4), spacing=0.05)
    mesh = (whole & fw.Domain.box([0, 0, 0], [1, 1, 0.5])).mesh(0.07)
    assert fw.Field(mesh, np.ones(len(mesh.points))).integral() == pytest.approx(0.134, rel=0.04)
    assert (
        mesh.points[mesh.boundaries["zmax"], 2] == pytest.approx(0.5)
    ) and "wall" in mesh.boundaries
    mesh.save(tmp_path / "half.vtu")
    for again in (fw.Mesh.read(tmp_path / "half.vtu"), pickle.loads(pickle.dumps(mesh))):
        values = fw.Field(again, again.points[:, 2])([[0.51, 0.48, 0.11], [0.1, 0.1, 0.1]])
        np.testing.assert_allclose(values, [0.11, np.nan], atol=0.005)
    rates = fw.Walk(whole.surface().mesh(0.07)).spectrum(4).eigenvalues
    np.testing.assert_allclose(rates[1:], 2 / 0.4**2, rtol=0.04)


@pytest.mark.parametrize(
    "axes", [np.diag([-2, 1, 3.0]), [[0, 1.6, 1.8], [2, 0, 0], [0, -1.2, 2.4]]]
)
def test_nifti_lies_where_its_affine_says(axes, tmp_path):
    affine, values = np.eye(4), np.random.default_rng(0).random((5, 6, 7, 2))
    affine[:3] = np.c_[axes, [10, -20, 5]]
    for name, data in (("grey", values), ("mask", (values[..., 0] > 0.5).astype("u1"))):
        (image := nibabel.Nifti1Image(data, affine)).header.set_xyzt_units("mm")
        image.to_filename(tmp_path / f"{name}.nii.gz")
    centres = nibabel.affines.apply_affine(affine, np.indices((5, 6, 7)).reshape(3, -1).T)
    raster = fw.Raster.read(tmp_path / "grey.nii.gz", band=2)
    np.testing.assert_array_equal(raster(centres), values[..., 1].ravel())
    read = fw.Domain.read(tmp_path / "mask.nii.gz")
    for domain, band in ((read, 0), (fw.Domain.mask(raster > 0.5), 1)):
        np.testing.assert_array_equal(domain.contains(centres), values[..., band].ravel() > 0.5)
        assert domain.unit == "mm"
    with pytest.raises(fw.InputError, match="volumes 1 to 2"):
        fw.Raster.read(tmp_path / "grey.nii.gz")


@pytest.mark.parametrize("kind", ["imagej", "ome", "plain"])
def test_a_stack_has_its_own_spacing(kind, tmp_path, blank):
    values, path = np.arange(1, 211, dtype="u2").reshape(5, 6, 7), tmp_path / "stack.tif"
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2.0}
    about = {"axes": "ZYX"} | (sizes if kind == "ome" else {"spacing": 2.0, "unit": "um"})
    told = {} if kind == "plain" else {kind: True, "metadata": about, "resolution": (2, 4)}
    tifffile.imwrite(path, values, photometric="minisblack", **told)
    given = {} if told else {"spacing": (2, 0.25, 0.5)}
    assert fw.Raster.read(path, **given)([[3.4, 0.1, 3], [0.1, 1.4, 9]]).tolist() == [84, 169]
    tifffile.imwrite(path, np.ones_like(values), photometric="minisblack", **told)
    np.testing.assert_allclose(fw.Domain.mask(path, **given).bounds, [[0, 0, 0], [3.5, 1.5, 10]])
    if kind == "imagej":
        words = f"walk {path} --source 1,1,1 --time 5 --size 1 -o {tmp_path / 'out'}"
        assert main(words.split()) == 0 and fw.load(tmp_path / "out").walk.mesh.unit == "um"


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (np.ones((3, 3)), {"spacing": None}, "Give spacing="),
        (np.ones((3, 3)), {"spacing": (1, 2, 3)}, "one for each of 2 axes"),
        (np.zeros((3, 3, 3)), {}, "is empty"),
        (np.ones(5), {}, "2 or 3 axes"),
        (np.eye(3) / 2, {}, "no labels"),
        (np.random.default_rng(0).integers(256, size=(30, 30)), {}, "no labels"),
        (np.eye(3), {"regions": {"a": 2}}, "but the mask has 0, 1"),
        (np.eye(3), {"regions": {"a": 1, "b": [0, 1]}}, "share a label"),
        (np.eye(3), {"regions": {1: "a"}}, "regions is a dict such as"),
    ],
)
def test_a_bad_mask_is_refused(labels, options, message):
    with pytest.raises(fw.InputError, match=message):
        fw.Domain.mask(labels, **{"spacing": 1} | options)


def test_missing_nibabel_is_named(tmp_path, monkeypatch):
    (tmp_path / "a.nii").write_text("a scan")
    monkeypatch.setitem(sys.modules, "nibabel", None)
    with pytest.raises(fw.InputError, match=r'pip install "femwalk\[scans\]"'):
        fw.Raster.read(tmp_path / "a.nii")


def test_a_small_fast_region_keeps_its_volume(no_estimate):
    labels = ball(30, 0.48) + 1 * ball(30, 0.12)
    walk = fw.Walk.from_diffusivity(
        fw.Domain.mask(labels, spacing=1 / 30), {"1": 1, "2": 50}, max_nodes=9000
    )
    assert walk.evolve(1, 0).integral("2") == pytest.approx((labels == 2).mean(), rel=0.03)


def test_a_field_goes_onto_the_voxels_of_an_oblique_scan(tmp_path):
    affine = np.array([[0, 0.08, 0.06, 0.2], [0.1, 0, 0, 0.3], [0, -0.06, 0.08, 0.5], [0, 0, 0, 1]])
    nibabel.Nifti1Image(np.ones((3, 4, 5), "u1"), affine).to_filename(tmp_path / "a.nii")
    mesh = fw.Domain.box([0, 0, 0], [1, 1, 1], unit="mm").mesh(0.5)
    fw.Field(mesh, mesh.points @ [1, 2, 3]).save(tmp_path / "b.nii.gz", like=tmp_path / "a.nii")
    image = nibabel.load(tmp_path / "b.nii.gz")
    centres = nibabel.affines.apply_affine(image.affine, np.moveaxis(np.indices((3, 4, 5)), 0, -1))
    np.testing.assert_allclose(image.get_fdata(), centres @ [1, 2, 3], atol=1e-6)
    np.testing.assert_allclose(image.affine, affine, atol=1e-6)
