"""Optional dependencies."""

from importlib import import_module
from types import ModuleType

from femwalk.errors import InputError


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {module.partition('.')[0]}, from femwalk's '{extra}' extra. "
            f'Install it with: pip install "femwalk[{extra}]"'
        ) from error


def hdf5_library() -> ModuleType:
    """h5py, which from Python 3.15 on is not installed with femwalk."""
    try:
        return import_module("h5py")
    except ImportError:
        raise InputError("XDMF and MED need h5py. Install it with: pip install h5py") from None
