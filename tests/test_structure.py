"""The habits of the source that no linter checks."""

import ast
from pathlib import Path

import femwalk

SOURCES = {
    path: ast.parse(path.read_text("utf-8")) for path in Path(femwalk.__file__).parent.rglob("*.py")
}


def stored(tree):
    """The attributes that are assigned anywhere in `tree`."""
    nodes = ast.walk(tree)
    return [n for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)]


def test_every_object_is_made_by_its_constructor():
    assert not [path for path, tree in SOURCES.items() if ".__new__" in ast.unparse(tree)]


def test_no_attribute_is_added_after_construction_but_by_an_estimators_fit():
    late = set()
    for path, tree in SOURCES.items():
        for kind in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
            declared = {n.target.id for n in kind.body if isinstance(n, ast.AnnAssign)}
            for method in kind.body:
                if getattr(method, "name", "") in ("__init__", "__new__", "__enter__"):
                    declared |= {node.attr for node in stored(method)}
            own = {node.attr for node in stored(kind) if ast.unparse(node.value) == "self"}
            late |= {(path.parent.name, name) for name in own - declared}
    assert {package for package, _ in late} == {"learn"}


def test_only_the_objects_of_libraries_have_their_attributes_set_from_outside():
    ours = {
        node.target.id if isinstance(node, ast.AnnAssign) else node.attr
        for tree in SOURCES.values()
        for kind in ast.walk(tree)
        if isinstance(kind, ast.ClassDef)
        for node in [*stored(kind), *(n for n in kind.body if isinstance(n, ast.AnnAssign))]
        if isinstance(node, ast.AnnAssign) or ast.unparse(node.value) == "self"
    }
    patched = {
        ast.unparse(node.value)
        for tree in SOURCES.values()
        for node in stored(tree)
        if node.attr in ours and ast.unparse(node.value) != "self"
    }
    # A sparse array, an array in its own `__new__`, a data frame, PyVista's grid and trame's state.
    assert patched <= {"links", "array", "frame", "cloud", "self._state"}
