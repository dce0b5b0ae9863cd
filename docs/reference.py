"""Writes reference.md from the docstrings of the public API: python docs/reference.py."""

import inspect
import re
from functools import cached_property
from pathlib import Path
from textwrap import dedent, indent

import femwalk

HEAD = """# API reference

Every public name, from its docstring. `python docs/reference.py` writes this page.
The examples assume `import femwalk as fw` and `import numpy as np`.
"""
# The sections that are lists: of names, and of types that may have names.
NAMED, TYPED = ("Parameters", "Attributes"), ("Returns", "Yields", "Raises", "Warns")


def signature(function):
    """Its arguments and their defaults, without the types."""
    given = inspect.signature(function).parameters.values()
    kept = [
        each.replace(annotation=each.empty) for each in given if each.name not in ("self", "cls")
    ]
    return str(inspect.Signature(kept))


def escaped(text):
    """Prose in which, outside code, a `*` or a `<` is no markup."""
    return re.sub(r"(`[^`]*`)|[*<]", lambda found: found[1] or f"\\{found[0]}", text)


def paragraphs(text):
    """Prose, in which doctests and indented formulas are code, and `name : type` is a list."""
    blocks = []
    for block in text.strip("\n").split("\n\n"):
        words, prompt, code = block.partition(">>> ")
        if re.match(r"\w[\w, ]* : ", words):
            blocks.append(entries(words, True))
        elif words.strip():
            blocks.append(block if words.startswith("    ") else escaped(words.rstrip()))
        if prompt and not words.startswith("    "):
            blocks.append(f"```pycon\n{prompt}{code}\n```")
    return "\n\n".join(blocks).replace("\n```\n\n```pycon\n", "\n\n")


def entries(text, named):
    """A list of `names : type` and what is indented below. Unless `named`, a type may be alone."""
    items = []
    for entry in re.split(r"\n+(?=\S)", text.strip()):
        head, _, body = entry.partition("\n")
        names, colon, kind = head.partition(" : ")
        if colon or (named and re.fullmatch(r"[\w*, ]+", names)):
            names = ", ".join(f"`{name.strip()}`" for name in names.split(","))
            head = names + f": {escaped(kind)}" * bool(kind)
        else:
            head = escaped(head)
        body = indent(paragraphs(dedent(body)), "  ")
        items.append(f"- {head}" + f"\\\n{body}" * bool(body))
    return "\n".join(items)


def prose(text):
    """A docstring as Markdown."""
    first, *sections = re.split(r"\n\n(\w[\w ]*)\n-{3,}\n", text)
    parts = [paragraphs(first)]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        shown = entries(body, title in NAMED) if title in NAMED + TYPED else paragraphs(body)
        parts.append(f"**{title}**\n\n{shown}")
    return "\n\n".join(parts)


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
            yield name, "", inspect.cleandoc(member.__doc__)
        elif inspect.isfunction(function) and function.__module__.startswith("femwalk"):
            owner = kind.__name__ * isinstance(member, classmethod)
            call = f"{owner}.{name}{signature(function)}".replace(".__call__", "…")
            yield name, f"`{call}`\n\n", inspect.getdoc(function)


def page():
    parts = [HEAD, " · ".join(f"[{name}](#{name.lower()})" for name in femwalk.__all__) + "\n"]
    for name in femwalk.__all__:
        thing = getattr(femwalk, name)
        parts.append(f"## {name}\n")
        made_by_users = name not in ("Domain", "Density", "Evolution", "Spectrum", "Transition")
        if made_by_users and not (inspect.isclass(thing) and issubclass(thing, Exception)):
            parts.append(f"`{name}{signature(thing)}`\n")
        parts.append(prose(inspect.getdoc(thing)) + "\n")
        for member, call, text in members(thing) if inspect.isclass(thing) else ():
            parts.append(f"### `{name}.{member}`\n\n{call}{prose(text)}\n")
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
