"""The command line's grammar. It imports nothing slow, so that --help is instant."""

import math
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from typing import NoReturn

from femwalk.errors import InputError
from femwalk.version import __version__

MODELS = ("yeang-szummer", "lattice", "diffusion-map", "fick")
DEMOS = ("swiss-roll", "lake", "channel", "surface")
MODES = ("shells", "slices", "clip", "volume", "skin")
AXES, FILMS = ("x", "y", "z", "-x", "-y", "-z"), ("gif", "mp4")
FORMATS, MARKS = ("vtu", "xdmf", "tif"), ("point", "comma")
FAMILIES = ("gaussian", "poisson", "negative-binomial", "binomial", "gamma", "tweedie")
LEARNING = ("embed", "cluster", "classify", "smooth")
DOMAIN_HELP = "an outline (GeoJSON, WKT, shapefile, GeoPackage), a STEP solid, or a mesh"

# A group's `add_argument`.
Adder = Callable[..., object]


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See: {self.prog} --help")


def numbers(text: str) -> list[float]:
    """Finite numbers separated by commas."""
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        raise ArgumentTypeError(f"expected numbers separated by commas; got {text!r}")
    return values


def _add_shape(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("shape").add_argument
    add(
        "--size", type=float, metavar="H",
        help="one length for all mesh edges; in km for longitude and latitude",
    )  # fmt: skip
    add("--fill", action="store_true", help="fill a closed surface with tetrahedra")
    add("--layer", metavar="NAME", help="the layer of a GeoPackage")
    add("--planar", action="store_true", help="coordinates are not longitude and latitude")
    add("--crs", help="the coordinates' CRS, such as EPSG:32632, if the file has none")
    add("--unit", help="the unit to measure in, such as km")


def _add_table(add: Adder) -> None:
    add("--sheet", metavar="NAME", help="the table's sheet or layer, if in doubt")
    add("--decimal", choices=MARKS, help="the tables' decimal mark, if in doubt")


def _add_samples(parser: ArgumentParser) -> Adder:
    add = parser.add_argument_group("density").add_argument
    add("--columns", nargs="+", metavar="X,Y[,Z]", help="the table's coordinate columns")
    _add_table(add)
    add("--weights", metavar="COLUMN", help="the table's column of weights")
    add(
        "--bandwidth", type=float, metavar="B",
        help="one spread for all samples; by default it adapts",
    )  # fmt: skip
    add(
        "--max-nodes", type=int, metavar="N",
        help="the budget of a mesh that is fitted to the density",
    )  # fmt: skip
    return add


def _add_order(add: Adder) -> None:
    add(
        "--order", type=lambda text: int(text) if text.isdecimal() else text, default="auto",
        metavar="P", help="of the cells; default: auto, which is 1 on a given mesh",
    )  # fmt: skip


def _add_errors(add: Adder) -> None:
    add("--tol", type=float, default=1e-6, help="of the time integration; default: 1e-6")
    add(
        "--accuracy", type=float, metavar="ERROR",
        help="refine the mesh until the relative error is below this, such as 1e-4",
    )  # fmt: skip
    add(
        "--estimate-error", action="store_true", default=None,
        help="report the mesh's error on a given mesh too, as on one that is fitted",
    )  # fmt: skip


def _add_medium(parser: ArgumentParser) -> Adder:
    _add_shape(parser)
    add = _add_samples(parser)
    add("--points", metavar="TABLE", help="samples to estimate the density from")
    add(
        "--density", metavar="VALUE",
        help="a number, a raster, a saved density, or the mesh's field:NAME; added to any samples'",
    )  # fmt: skip
    add(
        "--diffusivity", metavar="VALUE",
        help="D itself, in place of a density: in the unit squared for each unit of time",
    )  # fmt: skip
    add(
        "--classes", metavar="TABLE",
        help="the value of each class of the raster or field; alone, the diffusivity of each "
        "region. A file of two columns, or a list such as 1=0.5,2=3",
    )  # fmt: skip
    add = parser.add_argument_group("walk").add_argument
    add("--time-unit", metavar="LABEL", help="a label for times, such as days")
    add("--model", choices=MODELS, help=f"default: {MODELS[0]}")
    _add_order(add)
    add("--rate", type=float, metavar="C", help="default: 1")
    add(
        "--absorbing", nargs="+", action="extend", default=[], metavar="NAME",
        help="walls that absorb; 'boundary' is every wall",
    )  # fmt: skip
    return add


def _add_pictures(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("pictures").add_argument
    add(
        "--field", default="psi", metavar="NAME[,NAME]",
        help="psi (the default), probability, phi or density; several stand side by side",
    )  # fmt: skip
    _add_looks(add, "shells")


def _add_looks(add: Adder, mode: str) -> None:
    add("--log", action="store_true", help="colours on a log scale")
    add("--mode", choices=MODES, help=f"how to show a solid; default: {mode}")
    add("--up", choices=AXES, help="the axis drawn upwards; for depths, --up=-z")
    add("--animate", choices=FILMS, help="add a film through time")
    add("--turntable", choices=FILMS, help="add a film of the picture turning")


def _add_walk(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--source", type=numbers, action="append", required=True, metavar="X,Y[,Z]",
        help="where the walker starts; repeat for more sources",
    )  # fmt: skip
    parser.add_argument(
        "--time", type=numbers, nargs="+", action="extend", metavar="T",
        help="times; by default six, from just resolved to nearly mixed",
    )  # fmt: skip
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="the result folder")
    parser.add_argument("domain", metavar="DOMAIN", help=DOMAIN_HELP)
    add = _add_medium(parser)
    _add_errors(add)
    add("--paths", type=int, metavar="N", help="random paths from each source")
    add("--seed", type=int, default=0, help="of the paths; default: 0")
    add(
        "--target", action="append", default=[], metavar="WHERE",
        help="find how soon walkers get to a named wall or region, a file's shape, or X,Y[,Z],R",
    )  # fmt: skip
    add = parser.add_argument_group("output").add_argument
    add(
        "--format", choices=FORMATS, default="vtu",
        help="xdmf adds the series in that format; tif adds a GeoTIFF and contours in GeoJSON",
    )  # fmt: skip
    add("--resolution", type=float, metavar="R", help="the side of the GeoTIFF's pixels")
    add("--at", metavar="TABLE", help="stations; the probability there goes to stations.csv")
    _add_pictures(parser)


def _add_terms(parser: ArgumentParser) -> None:
    said = (
        "w du/dt + div(w u v) = div(k grad u) - decay w u + supply. A VALUE is a number, a raster, "
        "the mesh's field:NAME, MESH:NAME, a record in time TABLE:COLUMN, or a record such as "
        "'{times=[0,60], values=[10,0], steps=true, repeat=120}'. Repeat a flag for more regions; "
        "with no region it holds for the rest."
    )
    add = partial(
        parser.add_argument_group("equation", said).add_argument, action="append", default=[]
    )
    for flag, purpose in {
        "conductivity": "k; also KX,KY[,KZ] along the axes, or a matrix [[2,1],[1,2]]",
        "capacity": "w for each unit of volume, such as density times specific heat; default: 1",
        "supply": "for each unit of time and of volume",
        "power": "a supply in total, spread evenly",
        "decay": "the share lost in each unit of time",
        "drift": "the velocity v: a VALUE for each axis, as U,V, or a vector field",
        "start": "u at first, or an earlier result folder, whose clock goes on; default: 0",
    }.items():
        add(f"--{flag}", metavar="[REGION=]VALUE", help=purpose)
    add("--point-supply", metavar="X,Y[,Z]=RATE", help="a supply at a point; negative for a sink")
    said = (
        "Nothing passes a wall that is given nothing. 'boundary' is every wall with no condition "
        "of its own. Fluxes, convection, radiation and open add up on one wall."
    )
    add = partial(
        parser.add_argument_group("walls", said).add_argument, action="append", dest="walls"
    )
    parser.set_defaults(walls=[])
    for flag, (metavar, purpose) in {
        "fixed": ("WALL=VALUE", "u is held there"),
        "flux": ("WALL=VALUE", "what comes in, for each unit of time and of wall"),
        "total-flux": ("WALL=VALUE", "the same in total, such as a power"),
        "convection": ("WALL=H,OUTSIDE", "H (u - OUTSIDE) goes out: a Robin wall"),
        "radiation": ("WALL=EMISSIVITY,SURROUNDINGS", "in watts, with all temperatures in kelvin"),
        "open": ("WALL", "the drift carries out what it meets"),
        "insulated": ("WALL", "nothing passes, whatever 'boundary' is given"),
        "periodic": ("WALL=OTHER", "the two walls are one"),
        "contact": ("REGION,REGION=H", "H times the jump in u passes; also WALL=H"),
    }.items():
        names = [f"--{flag}", *["--robin"] * (flag == "convection")]
        add(*names, type=partial(_keyed, flag.replace("-", "_")), metavar=metavar, help=purpose)


def _keyed(key: str, text: str) -> tuple[str, str]:
    return key, text


def _add_simulation(parser: ArgumentParser) -> None:
    parser.add_argument(
        "domain", metavar="SHAPE",
        help=f"{DOMAIN_HELP}; or a .toml case file, which flags override",
    )  # fmt: skip
    parser.add_argument("-o", "--output", metavar="DIR", help="the result folder")
    parser.add_argument(
        "--time", nargs="+", action="extend", metavar="T",
        help="times, a range FIRST:LAST:STEP, or steady, which is the default",
    )  # fmt: skip
    _add_terms(parser)
    _add_shape(parser)
    add = parser.add_argument_group("run").add_argument
    add("--axisymmetric", action="store_true", help="turn a plane shape about x = 0")
    add("--time-unit", metavar="LABEL", help="a label for times, such as days")
    add("--max-nodes", type=int, metavar="N", help="the budget of the mesh")
    _add_order(add)
    _add_errors(add)
    add = parser.add_argument_group("output").add_argument
    add(
        "--probe", action="append", default=[], metavar="[NAME=]X,Y[,Z]",
        help="a point to follow, in probes.csv and the report",
    )  # fmt: skip
    add("--at", metavar="TABLE", help="named stations, as more probes")
    _add_table(add)
    add("--format", choices=FORMATS, help="xdmf adds the series in that format; tif a GeoTIFF")
    add("--resolution", type=float, metavar="R", help="the side of the GeoTIFF's pixels")
    _add_looks(add, "its skin, or clipped at a hidden peak")
    # What is None was not typed, and so may come from a case file.
    parser.set_defaults(order=None, tol=None, columns=None, points=None)


def _add_learning(parser: ArgumentParser, output: str = "FILE.csv") -> Adder:
    parser.add_argument("table", metavar="TABLE", help="one point to a row")
    parser.add_argument(
        "-o", "--output", required=True, metavar=output,
        help="the result folder" if output == "DIR" else "the table, with a .png beside it",
    )  # fmt: skip
    own, add = (parser.add_argument_group(name).add_argument for name in ("task", "walk"))
    add(
        "--columns", nargs="+", metavar="A,B,...",
        help="the features; by default the coordinates, or else all columns of numbers",
    )  # fmt: skip
    _add_table(add)
    add("--standardize", action="store_true", help="give each feature spread 1")
    add("--domain", help=f"{DOMAIN_HELP}; by default one round the points")
    add("--method", choices=("auto", "mesh", "graph"), default="auto")
    add("--prior", metavar="VALUE", help="a raster, a saved density or field:NAME")
    add("--prior-weight", type=float, metavar="SHARE", help="from 0 to 1")
    add("--neighbors", type=int, metavar="K", help="of each row, on a graph")
    add("--max-nodes", type=int, metavar="N", help="the budget of a mesh")
    _add_shape(parser)
    return own


def _tail(text: str) -> tuple[float, ...] | str | None:
    return None if text == "none" else text if text == "auto" else tuple(numbers(text))


def _add_fit(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="one place to a row")
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="the result folder")
    add = parser.add_argument_group("data").add_argument
    add("--domain", help=f"{DOMAIN_HELP}; by default one round the points")
    add("--columns", nargs="+", metavar="X,Y[,Z]", help="the table's coordinate columns")
    _add_table(add)
    add("--value", metavar="COLUMN", help="what to explain; without it, rows are a point pattern")
    add("--family", choices=FAMILIES, help=f"default: {FAMILIES[0]}")
    add(
        "--covariate", action="append", default=[], metavar="COLUMN|NAME=FILE",
        help="a column; or a raster, a saved field or field:NAME. Repeat it for more",
    )  # fmt: skip
    add(
        "--category", action="append", default=[], metavar="NAME",
        help="a covariate whose numbers are classes, as text always is",
    )  # fmt: skip
    add("--exposure", metavar="COLUMN", help="multiplies the mean: an area or a time")
    add("--offset", metavar="COLUMN", help="adds to the link")
    add("--trials", metavar="COLUMN", help="of binomial values; default: 1")
    add("--effort", metavar="VALUE", help="with which points were sought: a number or a raster")
    add = parser.add_argument_group("field").add_argument
    for name, side in (("range", "below"), ("sigma", "above")):
        add(
            f"--{name}", type=lambda text: text if text == "auto" else float(text), default="auto",
            metavar=name[0].upper(), help="by default it is estimated",
        )  # fmt: skip
        add(
            f"--{name}-prior", type=_tail, default="auto", metavar="VALUE,CHANCE",
            help=f"the chance that it is {side} a value, or none; by default a weak prior",
        )  # fmt: skip
    add("--max-nodes", type=int, metavar="N", help="the budget of the mesh")
    _add_shape(parser)
    add = parser.add_argument_group("output").add_argument
    add(
        "--exceed",
        type=lambda text: numbers(text)[0],
        metavar="LEVEL",
        help="map the chance of being above it",
    )
    add("--resolution", type=float, metavar="R", help="the side of the GeoTIFFs' pixels")


def _build() -> ArgumentParser:
    parser = _Parser(
        prog="femwalk",
        description="Random walks and heat kernels on any shape, under any density.",
        allow_abbrev=False,  # an abbreviation would stop working when a later option shares it
    )
    parser.add_argument("--version", action="version", version=f"femwalk {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, purpose: str) -> ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        sub.add_argument("-q", "--quiet", action="store_true", help="show only warnings and errors")
        return sub

    demo = command("demo", "run an example and draw it")
    demo.add_argument("name", nargs="?", choices=DEMOS, default=DEMOS[0])
    demo.add_argument("-o", "--output", default="out/demo", metavar="DIR", help="default: out/demo")
    _add_pictures(demo)
    walk = command("walk", "find where walkers go from a source, and draw it")
    _add_walk(walk)
    _add_simulation(command("simulate", "solve for heat or a solute, with walls and supplies"))
    view = command("view", "explore a result or a domain on a live page")
    view.add_argument("domain", metavar="DIR|DOMAIN", help=f"a result folder, or {DOMAIN_HELP}")
    view.add_argument(
        "--source", type=numbers, action="append", metavar="X,Y[,Z]", help="the start"
    )
    view.add_argument("--port", type=int, default=0, help="on 127.0.0.1; by default a free one")
    view.add_argument("--no-browser", action="store_true", help="only print the page's address")
    view.set_defaults(at=None)
    _add_medium(view)
    mesh = command("mesh", "mesh a domain, and list and draw the names of its walls")
    mesh.add_argument("-o", "--output", required=True, metavar="FILE", help="such as lake.vtu")
    mesh.add_argument("domain", metavar="DOMAIN", help=DOMAIN_HELP)
    _add_shape(mesh)
    density = command("density", "estimate a density from points, and draw it")
    density.add_argument("points", metavar="TABLE", help="the samples")
    density.add_argument("--domain", help=f"{DOMAIN_HELP}; by default one round the points")
    density.add_argument("-o", "--output", required=True, metavar="DIR", help="the result folder")
    _add_shape(density)
    _add_samples(density)
    for shared in (walk, density):
        shared.add_argument(
            "--scheduler", metavar="ADDRESS",
            help="a Dask cluster, to share sources and samples out",
        )  # fmt: skip
    embed = _add_learning(command("embed", "add diffusion-map coordinates to a table"))
    embed("--components", type=int, default=2, metavar="K", help="default: 2")
    embed("--drop-repeats", action="store_true", help="skip coordinates that repeat earlier ones")
    embed("--colour", "--color", metavar="COLUMN", help="colours the picture's dots")
    cluster = _add_learning(command("cluster", "find the clusters in a table"))
    cluster("--clusters", type=int, metavar="K", help="by default they are counted")
    classify = _add_learning(command("classify", "label every row of a table from a few"))
    classify("--label", required=True, metavar="COLUMN", help="the labels; an empty cell has none")
    classify("--unlabelled", metavar="TEXT", help="another mark of no label, as NA")
    smooth = _add_learning(command("smooth", "smooth a table's values, round walls"), "DIR")
    smooth("--value", required=True, metavar="COLUMN", help="what to smooth")
    smooth("--kernel", choices=("matern", "heat"), default="matern")
    smooth("--format", choices=("vtu", "tif"), default="vtu", help="tif adds GeoTIFFs")
    smooth("--resolution", type=float, metavar="R", help="the side of their pixels")
    _add_fit(command("fit", "fit values or a point pattern with covariates and a random field"))
    for timed in (embed, classify, smooth):
        timed("--time", type=float, metavar="T", help="by default it is chosen")
    return parser


def parse(arguments: Sequence[str]) -> Namespace:
    """The parsed arguments; with none, the help is shown."""
    # argparse takes "-82.4,44.8" for an option, but not with a space before it, which float drops.
    spaced = [
        " " * bool(re.fullmatch(r"-[\d.][-+\d.,eE ]*(=.*)?", word)) + word for word in arguments
    ]
    return _build().parse_args(spaced or ["--help"])
