"""What a domain's first mesh is made from."""

from dataclasses import dataclass, replace

from femwalk.errors import warn
from femwalk.fem.fitting.sizes import SizeField
from femwalk.geometry.exact import Geometry
from femwalk.geometry.mesh.mapped import MappedCells
from femwalk.geometry.mesh.metric import Metric
from femwalk.geometry.mesher.process import MesherError
from femwalk.geometry.meshing.sizing import Following

# gmsh overlooks a narrow dip in the sizes, so edges there are halved down to this × the size.
LAX = 2.0


@dataclass(frozen=True, eq=False)
class Mesher:
    """Cells for about so many `nodes` of an `order`, `following` a `domain` and some `borders`.

    With no `sizes` they are all alike.
    """

    domain: Geometry
    metric: Metric | None
    nodes: float
    order: int
    following: Following
    borders: tuple[Geometry, ...] = ()
    sizes: SizeField | None = None
    revolved: bool = False

    def along(self, borders: list[Geometry]) -> "Mesher":
        """With those of some more `borders` that a mesh can follow."""
        more = [b for b in borders if self.domain.can_follow(b.shape) and b not in self.borders]
        return replace(self, borders=(*self.borders, *dict.fromkeys(more))) if more else self

    def cells(self) -> MappedCells:
        size = None if self.sizes is None else self.sizes.function(self.nodes, self.order)
        corners = self.nodes / self.order**self.domain.dim
        try:
            mesh = self.domain.mesh(size, self.borders, corners, self.following)
        except MesherError as error:
            if not self.borders:
                raise
            warn(f"the mesh cannot follow the regions' borders, so they cut through cells: {error}")
            return replace(self, borders=()).cells()
        cells = MappedCells.of(mesh := mesh.under(self.metric).turned(self.revolved))
        if cells.rough:  # so that no cell is wholly on one side of a border
            cells = replace(cells, first=replace(mesh, zones={}))
        if self.sizes is None or self.order == 1:
            return cells
        most = self.nodes + cells.nodes(self.order)
        points, sizes = self.sizes.dips(self.nodes)
        return cells.towards(
            points, LAX * self.order * sizes, 1, lambda c: c.nodes(self.order) < most
        )
