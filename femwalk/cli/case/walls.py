"""The conditions on a case's walls."""

from typing import Any

from femwalk.cli.case.description import ADDING, PAIRS, SOLE, Case, Table
from femwalk.cli.case.entries import Entry
from femwalk.cli.case.values import Values
from femwalk.density.varying import Varying
from femwalk.errors import InputError, note, warn
from femwalk.fem.problem.conditions import (
    Contact,
    Fixed,
    Flux,
    Joint,
    Open,
    Periodic,
    Robin,
    as_conditions,
)
from femwalk.formats.crs import METRES

# In W/(m² K⁴).
STEFAN_BOLTZMANN = 5.670374419e-8
SECONDS = ("s", "sec", "second", "seconds")
# Beside radiation, a lower temperature is more likely to be in °C than in kelvin.
COLD = 150.0


def read_walls(case: Case, values: Values) -> dict[str, Any]:
    """`boundary`, as `Walk` takes it."""
    walls = {}
    for name, own in case.walls.items():
        switches = (key for key in ("open", "insulated") if key in own)
        off = [key for key in switches if not own[key].of(bool, "true or false")]
        kinds = [key for key in own if key in SOLE + ADDING and key not in off]
        if len(kinds) > 1 and (sole := [key for key in kinds if key in SOLE]):
            raise InputError(
                f"the wall {name!r} has {' and '.join(kinds)}, but {sole[0]} stands alone. Only "
                f"these add up: {', '.join(ADDING)}."
            )
        if "between" in own and ("where" in own or kinds != ["contact"]):
            raise InputError(f"{own['between'].place} goes with contact, and with nothing else.")
        if kinds:
            walls[name] = [_condition(key, own, values) for key in kinds]
    as_conditions(walls)  # which refuses what does not go together, before any meshing
    return walls


def _condition(key: str, own: Table, values: Values) -> Any:
    entry = own[key]
    pair = entry.table(PAIRS[key], PAIRS[key]) if key in PAIRS else {}
    match key:
        case "fixed":
            return Fixed(values.scalar(entry))
        case "flux":
            return Flux(values.scalar(entry))
        case "total_flux":
            return Flux(total=values.even(entry))
        case "convection":
            return Robin(values.scalar(pair["h"], low=0), values.scalar(pair["outside"]))
        case "radiation":
            return _radiation(entry, pair, values)
        case "periodic":
            return Periodic(entry.name())
        case "contact" if "between" in own:
            return Joint(values.scalar(entry, low=0), [p.name() for p in own["between"].parts()])
        case "contact":
            return Contact(values.scalar(entry, low=0))
    return Open() if key == "open" else "reflecting"


def _radiation(entry: Entry, pair: Table, values: Values) -> Flux:
    unit, clock = values.shape.unit, values.options.time_unit
    if (unit or "m") not in METRES or (clock or "s").lower() not in SECONDS:
        raise InputError(
            f"{entry.place} is in watts, so times must be in seconds, and lengths in one of: "
            f"{', '.join(METRES)}."
        )
    if unit is None:
        note("radiation takes lengths to be in metres; --unit names another")
    emissivity = values.scalar(pair["emissivity"], 0, 1)
    far = values.scalar(pair["surroundings"], low=0)
    sigma = STEFAN_BOLTZMANN * METRES[unit or "m"] ** 2
    # The sign is kept, so that a trial step below zero is drawn back.
    own = Varying(lambda u: -u * abs(u) ** 3)
    return Flux((own + far * far * far * far) * emissivity * sigma)


def radiant_start(case: Case, finite: bool) -> float | None:
    """With radiation, a temperature to seek a steady state from. Degrees Celsius are warned of."""
    pairs = {key: [own[key].table() for own in case.walls.values() if key in own] for key in PAIRS}
    if not pairs["radiation"]:
        return None
    starts = [own["start"] for own in (case.whole, *case.regions.values()) if "start" in own]
    if finite and "start" not in case.whole:
        raise InputError("radiation needs a start in kelvin: give --start, or the key start.")
    levels = [*starts, *(own["fixed"] for own in case.walls.values() if "fixed" in own)]
    levels += [pair[names[1]] for key, names in PAIRS.items() for pair in pairs[key]]
    numbers = [each for each in levels if isinstance(each.value, int | float)]
    if cold := next((each for each in numbers if each.value < COLD), None):
        warn(f"with radiation, temperatures are in kelvin. {cold.place} is {cold.value:g} K.")
    return max([COLD, *(each.value for each in numbers)])
