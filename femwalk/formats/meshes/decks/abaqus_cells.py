"""Abaqus's element types, and the faces of each."""

import re
from typing import NamedTuple

# Each family's name, up to its number of nodes, and the kind of cell for each such number.
_FAMILIES = {
    r"(?:C|DC|DCC|AC|Q|QEC|EMC|EC|FC|COH|GK)3D|SC|CSS|F3D(?=[68])": {
        4: "tetra", 10: "tetra", 5: "pyramid", 6: "wedge", 15: "wedge",
        8: "hexahedron", 20: "hexahedron", 27: "hexahedron",
    },
    r"CPS|CPEG?|(?:C|CG|DC|DCC|AC|COH)AX|(?:DC|DCC|AC|COH|EMC|WARP)2D|(?:M|R|SFM)3D|D?S|STRI": {
        3: "triangle", 6: "triangle", 4: "quad", 8: "quad", 9: "quad",
    },
    r"T[23]D|(?:DC|DCC|AC)1D|RB?[23]D|RAX": {2: "line", 3: "line"},
}  # fmt: skip
# Beams and shells of revolution are named for their order.
_LINES = r"(?:B[23]|PIPE[23]|ELBOW3|D?SAX|(?:SF)?MG?AX)([123])[A-Z]*"
# These take up no room.
BODILESS = r"(?:MASS|ROTARYI|SPRING|DASHPOT|CONN|DCOUP|D?GAP|HEATCAP|JOINT|ITS).*"
# The corners of the faces S1, S2, … On a shell they are the edges E1, E2, …
FACES = {
    "line": ["1", "2"],
    "triangle": ["12", "23", "31"],
    "quad": ["12", "23", "34", "41"],
    "tetra": ["123", "142", "243", "341"],
    "pyramid": ["1234", "152", "253", "354", "451"],
    "wedge": ["123", "465", "1452", "2563", "3641"],
    "hexahedron": ["1234", "5876", "1562", "2673", "3784", "4851"],
}


class CellType(NamedTuple):
    """meshio's name for the `kind`, and the `order` of the deck's nodes that has corners first."""

    kind: str
    order: tuple[int, ...]
    shell: bool

    def sides(self, face: str) -> list[str] | None:
        """The corners of the faces with this label; None if the label means the cell itself."""
        sides, flat = FACES[self.kind], self.kind in ("triangle", "quad")
        if face == "FREE":
            return None if self.shell else sides
        if face == "ALL" or (flat and face in ("SP", "SN", "SPOS", "SNEG")):
            return None
        # CalculiX counts a shell's two faces, and then its edges.
        number = int(face.lstrip("SEND")) - 2 * (self.shell and face.startswith("S"))
        return None if number < 1 else [sides[number - 1]]


def cell_type(name: str) -> CellType | None:
    """What an element type is, whatever physics it is for; None if it is unknown."""
    if beam := re.fullmatch(_LINES, name):
        name = "T3D3" if beam[1] == "2" else "T3D2"
    for family, kinds in _FAMILIES.items():
        found = re.fullmatch(rf"(?:{family})(\d+)(?:[A-Z]\w*)?", name.replace("STRI65", "STRI6"))
        if found and (count := int(found[1])) in kinds:
            curved = (kinds[count], count) == ("line", 3)  # whose middle node is in the middle
            return CellType(
                kinds[count],
                (0, 2, 1) if curved else tuple(range(count)),
                bool(re.match(r"(D?S|STRI|(SF)?M3D|R3D)\d", name)),
            )
    return None
