"""XDMF files with several grids: series, pieces, and tags. meshio reads one grid at a time."""

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from meshio.xdmf.main import XdmfReader

from femwalk.formats.meshes.cells import Block, Contents, first_at_place, welded


def read_grids(path: str) -> Contents:
    """One body, at the last time of each series.

    A grid with no geometry or cells of its own includes those of the one before it that has.
    """
    root = ElementTree.parse(path).getroot()
    holders: dict[Element, dict[Element, list[Element]]] = {}
    grids = list(_grids(root.find("Domain"), True))
    # The mesh of a series may come after it.
    latest = {child.tag: child for child in next(g for g, _ in grids if g.findall("Geometry"))}
    for grid, last in grids:
        own = {child.tag: child for child in grid}
        latest |= own if "Geometry" in own else {}
        if last:
            listed = holders.setdefault(latest["Geometry"], {latest["Topology"]: []})
            listed.setdefault((latest | own)["Topology"], []).extend(grid.findall("Attribute"))
    points, blocks, fields = list[np.ndarray](), list[Block](), []
    for geometry, topologies in holders.items():
        for number, (topology, attributes) in enumerate(topologies.items()):
            mesh = _read(path, root, [geometry, topology, *attributes])
            if not number:
                start = sum(map(len, points))
                points.append(np.asarray(mesh.points, float))
                fields.append(mesh.point_data)
            for index, cells in enumerate(mesh.cells):
                data = {name: np.asarray(each[index]) for name, each in mesh.cell_data.items()}
                block = Block(cells.type, cells.data.astype(np.int64) + start, data, {})
                blocks.append(_tagged(block) if number else block)
    pieces = np.arange(len(points)).repeat(list(map(len, points)))
    whole = np.vstack(points)
    return welded(whole, blocks, fields, first_at_place(whole, pieces))


def _grids(parent: Any, last: bool) -> Iterator[tuple[Element, bool]]:
    """Each plain grid, and whether it is of the `last` time."""
    children = parent.findall("Grid")
    for child in children:
        current = last and (parent.get("CollectionType") != "Temporal" or child is children[-1])
        yield from [(child, current)] if child.find("Grid") is None else _grids(child, current)


def _read(path: str, root: Element, children: list[Element]) -> Any:
    document, reader = Element("Xdmf"), XdmfReader(path)
    ElementTree.SubElement(ElementTree.SubElement(document, "Domain"), "Grid").extend(children)
    for cells in document.iterfind(".//Topology[@TopologyType='PolyLine']"):  # as FEniCS spells it
        cells.set("TopologyType", "Polyline")
    newer = root.get("Version", "2").startswith("3")
    return reader.read_xdmf3(document) if newer else reader.read_xdmf2(document)


def _tagged(block: Block) -> Block:
    """Cells or facets that are listed only for their tags, in a group for each."""
    tags = [each.ravel().astype(int) for each in block.data.values() if not (each % 1).any()]
    groups = {str(tag): np.flatnonzero(each == tag) for each in tags for tag in np.unique(each)}
    return block._replace(data={}, groups=groups)
