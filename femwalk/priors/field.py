"""The Matérn field on a mesh, after Lindgren, Rue and Lindström (2011).

With A = M + K / k², the covariance is (A⁻¹M)^α M⁻¹, scaled to the same variance at every node. A
fractional α is a sum of independent fields, after Bolin, Simas and Xiong (2024).
"""

from dataclasses import dataclass, fields
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from femwalk.errors import InputError, progress
from femwalk.numerics.linear.cholesky import Cholesky
from femwalk.numerics.linear.factor import SingularError
from femwalk.numerics.rational import fractions
from femwalk.priors.ground import Ground

# A precision that reaches over more rings of cells is dearer to factor than to do without.
MOST_RINGS = 5
# The variances from a precision are checked by solves at so many nodes, to this relative error.
CHECKED, SOUND = 8, 1e-4
# The numbers in a block of columns that are worked on at once.
BLOCK = 1 << 22


class Term(NamedTuple):
    """An independent part, with the covariance  weight · Π (A + p M)⁻¹M · M⁻¹  over its `poles`."""

    weight: float
    poles: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class MaternField:
    """See `Matern`."""

    ground: Ground
    range: float
    sigma: float
    nu: float

    def __reduce__(self) -> tuple[Any, ...]:
        return MaternField, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def _roughness(self) -> sp.csr_array:
        """K / k²."""
        return self.ground.stiffness * (self.range**2 / (8 * self.nu))

    @cached_property
    def terms(self) -> list[Term]:
        whole, part = divmod(round(self.nu + self.ground.mesh.dim / 2, 9), 1)
        plain = (0.0,) * int(whole)
        if not part:
            return [Term(1.0, plain)]
        largest = 1 + 2 * (self._roughness.diagonal() / self.ground.mass).max()
        weights, poles, rest = fractions(part, self.nu, int(np.log10(largest)) + 1)
        parts = zip(weights.tolist(), poles.tolist(), strict=True)
        return [Term(rest, plain), *(Term(weight, (*plain, pole)) for weight, pole in parts)]

    def _product(self, poles: tuple[float, ...]) -> sp.csr_array:
        """The precision of a term of weight 1."""
        mass = sp.diags_array(self.ground.mass)
        steps = sp.diags_array(1 / self.ground.mass) @ self._roughness
        factors = (steps + (1 + pole) * sp.eye_array(mass.shape[0]) for pole in poles)
        product = reduce(lambda first, second: first @ second, factors, sp.csr_array(mass))
        return sp.csr_array((product + product.T) / 2)

    def factor(self, poles: tuple[float, ...]) -> tuple[Cholesky, np.ndarray]:
        """The factor of that precision, and its values."""
        pattern = self.ground.pattern(len(poles))
        return Cholesky(pattern, values := pattern.values(self._product(poles))), values

    @cached_property
    def _steps(self) -> dict[float, Cholesky]:
        poles = {pole for term in self.terms for pole in term.poles}
        return {pole: self.factor((pole,))[0] for pole in poles}

    def _applied(self, term: Term, columns: np.ndarray) -> np.ndarray:
        """A term's covariance times `columns`."""
        mass = self.ground.mass[:, None]
        for pole in term.poles:
            columns = mass * self._steps[pole].solve(columns)
        return term.weight * columns / mass

    def _solved_variances(self, term: Term, nodes: np.ndarray) -> np.ndarray:
        size, found = self.ground.space.size, []
        for part in np.array_split(nodes, -(-len(nodes) * size // BLOCK)):
            if len(nodes) == size:
                progress("Finding variances", part[0] / size)
            units = np.zeros((size, len(part)))
            units[part, np.arange(len(part))] = 1
            found.append(self._applied(term, units)[part].diagonal())
        return np.hstack(found)

    def _variances(self, term: Term) -> tuple[np.ndarray, bool]:
        """Those of a term, and whether its precision is known to be spoilt by rounding."""
        every, rings = np.arange(self.ground.space.size), len(term.poles)
        if rings > MOST_RINGS:
            return self._solved_variances(term, every), False
        tried = np.argsort(self.ground.mass)[np.linspace(0, every[-1], CHECKED).astype(int)]
        try:
            found = term.weight * self.factor(term.poles)[0].inverse
            found = found[self.ground.pattern(rings).find(every, every)]
            if np.allclose(found[tried], self._solved_variances(term, tried), SOUND, 0):
                return found, False
        except SingularError:
            pass
        return self._solved_variances(term, every), True

    @cached_property
    def _scaling(self) -> tuple[np.ndarray, bool]:
        try:
            variances, spoilt = zip(*map(self._variances, self.terms), strict=True)
        except SingularError:
            raise InputError(
                f"a range of {self.range:.3g} is so much longer than the mesh's edges that "
                "rounding hides the field. Is it in the mesh's unit?"
            ) from None
        return self.sigma / np.sqrt(sum(variances)), any(spoilt)

    @property
    def precision(self) -> tuple[sp.csr_array, bool]:
        """That of all the terms' values, one term after another; and whether rounding spoils it."""
        scales, spoilt = self._scaling
        both = sp.diags_array(1 / scales)
        blocks = [both @ self._product(poles) @ both / weight for weight, poles in self.terms]
        whole = sp.block_diag(blocks, "csr")
        return sp.csr_array((whole + whole.T) / 2), spoilt

    def covariance(self, first: sp.csr_array, second: sp.csr_array) -> np.ndarray:
        """That between two sets of points, given by their projectors."""
        if second.shape[0] > first.shape[0]:
            return self.covariance(second, first).T
        scales, width = self._scaling[0][:, None], max(1, BLOCK // self.ground.space.size)
        found = np.empty((first.shape[0], second.shape[0]))
        for start in range(0, second.shape[0], width):
            columns = scales * second[start : start + width].T.toarray()
            spread = sum(self._applied(term, columns) for term in self.terms)
            found[:, start : start + width] = first @ (scales * spread)
        return found

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """`(count, nodes)`. Each pair of poles at 0 is one solve, which keeps rounding small."""
        scales, mass = self._scaling[0], self.ground.mass[:, None]
        found, width = np.zeros((count, len(scales))), max(1, BLOCK // len(scales))
        for weight, poles in self.terms:
            pairs = poles.count(0) // 2
            core = self.factor(poles[2 * pairs :])[0]
            for start in range(0, count, width):
                columns = core.draws(min(width, count - start), rng)
                for _ in range(pairs):
                    columns = self._steps[0].solve(mass * columns)
                found[start : start + width] += np.sqrt(weight) * scales * columns.T
        return found
