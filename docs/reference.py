"""Writes reference.md from the docstrings of the public API: python docs/reference.py."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import femwalk

HEAD = """# API reference

Every public name, from its docstring. `python docs/reference.py` writes this page.
"""


def signature(function):
    """Its arguments and their defaults, without the types."""
    given = inspect.signature(function).parameters.values()
    kept = [
        each.replace(annotation=each.empty) for each in given if each.name not in ("self", "cls")
    ]
    return str(inspect.Signature(kept))


def prose(text):
    """A docstring as Markdown, in which NumPy's sections keep their layout."""
    first, *sections = re.split(r"\n\n(?=\w+\n-{3,}\n)", text)
    return first + ("\n\n```text\n" + "\n\n".join(sections) + "\n```" if sections else "")


def members(kind):
    """What a class has of its own, or from femwalk's bases that are not public themselves."""
    found = {}
    for base in kind.__mro__:
        hidden = base.__module__.startswith("femwalk") and base.__name__ not in femwalk.__all__
        for name, member in vars(base).items() if base is kind or hidden else ():
            if not name.startswith("_") or name == "__call__":
                found.setdefault(name, member)
    for name, member in found.items():
        function = getattr(member, "__func__", member)
        if isinstance(member, property | cached_property):
            yield f".{name}", inspect.cleandoc(member.__doc__)
        elif inspect.isfunction(function) and function.__module__.startswith("femwalk"):
            owner = kind.__name__ * isinstance(member, classmethod)
            yield (
                f"{owner}.{name}{signature(function)}".replace(".__call__", "…"),
                inspect.getdoc(function),
            )


def page():
    parts = [HEAD, " · ".join(f"[{name}](#{name.lower()})" for name in femwalk.__all__) + "\n"]
    for name in femwalk.__all__:
        thing = getattr(femwalk, name)
        parts.append(f"## {name}\n")
        made_by_users = name not in ("Domain", "Density", "Evolution", "Spectrum", "Transition")
        if made_by_users and not (inspect.isclass(thing) and issubclass(thing, Exception)):
            parts.append(f"`{name}{signature(thing)}`\n")
        parts.append(prose(inspect.getdoc(thing)) + "\n")
        for title, text in members(thing) if inspect.isclass(thing) else ():
            parts.append(f"**`{title}`**\n\n{prose(text)}\n")
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
