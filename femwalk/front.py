"""The way from a public class to the internal value that does its work.

A public class checks input and wraps results. What other modules need of it has plain names on its
`_inner` value, so that the public class shows only what is released.
"""

from typing import Protocol, TypeVar

Inner = TypeVar("Inner", covariant=True)
Kind = TypeVar("Kind")


class Front(Protocol[Inner]):
    """A public class."""

    @property
    def _inner(self) -> Inner: ...


def unwrap(front: Front[Inner]) -> Inner:
    """The internal value behind `front`."""
    return front._inner  # noqa: SLF001


def inner_of(given: object, kind: type[Kind]) -> Kind | None:
    """The internal value behind whatever a user has `given`, if it is of this `kind`."""
    inner = getattr(given, "_inner", None)
    return inner if isinstance(inner, kind) else None
