"""The way from a public class to the internal value that does its work.

A public class checks input and wraps results. What other modules need of it has plain names on its
`_inner` value, so that the public class shows only what is released.
"""

from typing import Protocol, TypeVar

Inner = TypeVar("Inner", covariant=True)


class Front(Protocol[Inner]):
    """A public class."""

    @property
    def _inner(self) -> Inner: ...


def unwrap(front: Front[Inner]) -> Inner:
    """The internal value behind `front`."""
    return front._inner  # noqa: SLF001
