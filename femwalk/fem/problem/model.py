"""How a density becomes the coefficients of the heat equation."""

from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from femwalk.errors import InputError

MODELS = ("yeang-szummer", "lattice", "diffusion-map", "fick")


@dataclass(frozen=True)
class Model:
    """The equation ρᵃ ∂φ/∂t = c ∇·(ρᵇ ∇φ), whose local diffusivity is D = c ρ^(b − a)."""

    a: float
    b: float
    name: str = field(default="custom", compare=False, kw_only=True)

    def __post_init__(self) -> None:
        if not all(isinstance(x, Real) and np.isfinite(float(x)) for x in (self.a, self.b)):
            raise InputError(f"a model's exponents must be finite numbers: {self.a!r}, {self.b!r}.")

    @classmethod
    def diffusion_map(cls, alpha: float = 0.0) -> "Model":
        """The limit of Coifman and Lafon's walk. At `alpha` = 1 the density has no effect."""
        if not isinstance(alpha, Real):
            raise InputError(f"alpha must be a number; got {alpha!r}.")
        return cls(2 - 2 * float(alpha), 2 - 2 * float(alpha), name="diffusion-map")


def as_model(model: str | Model, dim: int) -> Model:
    """The model that a name stands for in `dim` dimensions."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str) or model not in MODELS:
        raise InputError(
            f"unknown model {model!r}. Use one of: {', '.join(MODELS)}; or Model(a, b)."
        )
    exponents = ((2 / dim, 0.0), (1.0, 1 - 2 / dim), (2.0, 2.0), (0.0, -2 / dim))
    return Model(*exponents[MODELS.index(model)], name=model)
