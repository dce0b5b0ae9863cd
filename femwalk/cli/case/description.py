"""One description of a case, from its TOML file and then its flags. See docs/case-files.md."""

import re
import tomllib
from argparse import Namespace
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from femwalk.cli.case.entries import Entry
from femwalk.cli.parser import AXES, FILMS, FORMATS, MARKS, MODES
from femwalk.errors import InputError, note
from femwalk.files import existing, read_text

# The options that a file may hold, each with its kind or its choices.
SETTINGS: dict[str, Any] = {
    "output": Path, "at": Path, "unit": str, "crs": str, "planar": bool, "fill": bool, "layer": str,
    "axisymmetric": bool, "size": float, "max_nodes": int, "order": int, "accuracy": float,
    "estimate_error": bool, "tol": float, "time_unit": str, "sheet": str, "decimal": MARKS,
    "format": FORMATS, "resolution": float, "log": bool, "mode": MODES, "up": AXES,
    "animate": FILMS, "turntable": FILMS,
}  # fmt: skip
KINDS = {str: "a text", bool: "true or false", float: "a number", int: "a whole number"}
DEFAULTS = {"order": "auto", "tol": 1e-6, "format": "vtu"}
# What the whole shape or a region can be given.
QUANTITIES = ("conductivity", "capacity", "supply", "power", "decay", "drift", "start")
# The conditions whose flows add up, and those that have a wall to themselves.
ADDING = ("flux", "total_flux", "convection", "radiation", "open")
SOLE = ("fixed", "insulated", "periodic", "contact")
PAIRS = {"convection": ("h", "outside"), "radiation": ("emissivity", "surroundings")}
OTHERS = ("shape", "times", "regions", "walls", "point_supply", "probes")

Table = dict[str, Entry]


@dataclass(frozen=True)
class Case:
    """`options` are as `femwalk walk` has them. `whole` has what is said of no region or wall."""

    options: Namespace
    whole: Table
    regions: dict[str, Table] = field(default_factory=dict)
    walls: dict[str, Table] = field(default_factory=dict)
    wells: list[Table] = field(default_factory=list)
    probes: Table = field(default_factory=dict)


def read_case(flags: Namespace) -> Case:
    """The case of SHAPE, if that is a case file, with the `flags` laid over it."""
    case = Case(Namespace(**vars(flags)), {"shape": Entry(flags.domain, "SHAPE")})
    if Path(flags.domain).suffix.lower() == ".toml":
        case = _of_file(case.options, existing(flags.domain))
    for key, default in DEFAULTS.items():
        if getattr(case.options, key) is None:
            setattr(case.options, key, default)
    if case.options.output is None:
        raise InputError("name the result folder, with -o DIR or the case file's key output.")
    _take_quantities(case, flags)
    _take_walls(case, flags)
    if flags.time:
        case.whole["times"] = Entry(",".join(flags.time).split(","), "--time")
    if flags.point_supply:
        case = replace(case, wells=[_well(text) for text in flags.point_supply])
    for text in flags.probe:
        name, entry = _named("probe", text)
        case.probes[name or text.strip()] = entry
    return case


def _of_file(options: Namespace, path: Path) -> Case:
    try:
        top = Entry(tomllib.loads(read_text(path)), str(path), path.parent)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    whole = top.table([*OTHERS, *QUANTITIES, *SETTINGS], ["shape"])
    regions, walls, probes = (
        whole[key].table() if key in whole else {} for key in ("regions", "walls", "probes")
    )
    keys = ["where", "between", *SOLE, *ADDING]
    wells = whole["point_supply"].parts() if "point_supply" in whole else []
    case = Case(
        options,
        whole,
        {name: each.table(["where", *QUANTITIES]) for name, each in regions.items()},
        {name: each.table(keys) for name, each in walls.items()},
        [each.table(("at", "rate"), ("at", "rate")) for each in wells],
        probes,
    )
    typed = {
        key for key in SETTINGS if (v := getattr(case.options, key)) is not None and v is not False
    }
    if typed & {"size", "max_nodes"}:  # they are two ways to say one thing
        typed |= {"size", "max_nodes"}
    for key in (key for key in SETTINGS if key in whole):
        value = _setting(key, whole[key])
        if key not in typed:
            setattr(case.options, key, value)
    return case


def _setting(key: str, entry: Entry) -> Any:
    if (kind := SETTINGS[key]) is Path:
        return str(entry.path())
    if isinstance(kind, tuple):
        if entry.value not in kind:
            raise entry.fault(f"one of {', '.join(kind)}")
        return entry.value
    return "auto" if (key, entry.value) == ("order", "auto") else entry.of(kind, KINDS[kind])


def _take_quantities(case: Case, flags: Namespace) -> None:
    for key in QUANTITIES:
        given = _by_name(key, getattr(flags, key))
        kept = [name for name, own in case.regions.items() if key in own and name not in given]
        if "" in given and kept:
            note(f"{given[''].place} leaves {', '.join(kept)} as the case file has it")
        for name, entry in given.items():
            (case.regions.setdefault(name, {}) if name else case.whole)[key] = entry


def _take_walls(case: Case, flags: Namespace) -> None:
    """A flag takes the place of the same key, and of those that it cannot stand beside."""
    typed: dict[str, Table] = {}
    for key, text in flags.walls:  # in their order, as the later of two walls holds
        if key in ("open", "insulated"):
            name, entry = text, Entry(True, f"--{key} {text}")
        else:
            name, entry = _named(key, text)
        if not name:
            raise InputError(f"{entry.place} needs a wall: WALL={text.strip()}.")
        if key == "periodic":
            entry = replace(entry, value=text.partition("=")[2].strip())
        if key in PAIRS:
            if len(parts := entry.parts()) != len(PAIRS[key]):
                raise InputError(f"{entry.place} needs {name}={','.join(PAIRS[key]).upper()}.")
            entry = replace(
                entry, value={k: p.value for k, p in zip(PAIRS[key], parts, strict=True)}
            )
        if key == "contact" and "," in name and name not in case.walls:
            name = _joint(case, replace(entry, value=[each.strip() for each in name.split(",")]))
        if key in typed.setdefault(name, {}):
            raise InputError(f"{entry.place} is the second such flag for {name}. Give one.")
        typed[name][key] = entry
    for name, own in typed.items():
        dropped: tuple[str, ...] = SOLE + ADDING if own.keys() & set(SOLE) else SOLE
        dropped += ("flux", "total_flux") if own.keys() & {"flux", "total_flux"} else ()
        case.walls[name] = {k: v for k, v in case.walls.get(name, {}).items() if k not in dropped}
        case.walls[name] |= own


def _joint(case: Case, between: Entry) -> str:
    """The name of the wall `between` two regions, which is added unless the file has it."""
    for name, own in case.walls.items():
        if "between" in own and {p.name() for p in own["between"].parts()} == set(between.value):
            return name
    case.walls[name := " to ".join(between.value)] = {"between": between}
    return name


def _well(text: str) -> Table:
    place, rate = _named("point_supply", text)
    if not place:
        raise InputError(f"{rate.place} needs a place and a rate: X,Y[,Z]=RATE.")
    return {"at": replace(rate, value=_value(place, rate.place)), "rate": rate}


def _by_name(key: str, texts: list[str]) -> Table:
    found: Table = {}
    for name, entry in (_named(key, text) for text in texts):
        if found.setdefault(name, entry) is not entry:
            raise InputError(f"{entry.place} and {found[name].place} are of one thing. Give one.")
    return found


def _named(key: str, text: str) -> tuple[str, Entry]:
    """The parts of [NAME=]VALUE."""
    place, named = f"--{key.replace('_', '-')} {text.strip()}", re.match(r"([^=\[{]*)=(.*)", text)
    name, value = named.groups() if named else ("", text)
    return name.strip(), Entry(_value(value, place), place)


def _value(text: str, place: str) -> Any:
    """A number, a text, TOML in brackets or braces, or a list of those parted by commas."""
    parts, depth = [""], 0
    for sign in text:
        depth += (sign in "[{") - (sign in "]}")
        if sign == "," and not depth:
            parts.append("")
        else:
            parts[-1] += sign
    values = [_item(part.strip(), place) for part in parts]
    return values if len(values) > 1 else values[0]


def _item(text: str, place: str) -> Any:
    try:
        return tomllib.loads(f"v={text}")["v"] if text.startswith(("[", "{")) else float(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{place}: {text} is not valid TOML: {error}.") from None
    except ValueError:
        return text
