import doctest
import inspect
import re

import numpy as np
import pytest

import femwalk as fw


def public():
    """Each class, function and method once, by name."""
    found = {}
    for name in fw.__all__:
        thing = getattr(fw, name)
        if inspect.isclass(thing) and issubclass(thing, Exception):
            continue
        found[thing] = name
        for base in getattr(thing, "__mro__", ()):
            for key, member in vars(base).items():
                function = getattr(member, "__func__", member)
                own = inspect.isfunction(function) and function.__module__.startswith("femwalk")
                if own and (key == "__call__" or not key.startswith("_")):
                    found.setdefault(function, f"{base.__name__}.{key}")
    return {name: thing for thing, name in found.items()}


PUBLIC = public()
# Users are given these, and do not build them.
GIVEN = ("Density", "Domain", "Evolution", "Spectrum", "Transition")


def section(text, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w+\n-{{3,}}$|\Z)", text, re.MULTILINE | re.DOTALL)
    return found[1] if found else ""


@pytest.mark.parametrize("name", PUBLIC)
def test_help_is_whole_and_its_example_runs(
    name, tmp_path, monkeypatch, small, blank, no_estimate, one_bandwidth
):
    text, signature = inspect.getdoc(PUBLIC[name]), inspect.signature(PUBLIC[name])
    given = [] if name in GIVEN else list(signature.parameters.values())
    given = [each for each in given if each.name not in ("self", "cls")]
    heads = re.findall(r"^(\S[^:\n]*)", section(text, "Parameters"), re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(heads))) == {each.name for each in given}
    types = {each.name: each.annotation for each in given}
    if not inspect.isclass(PUBLIC[name]):
        types["return"] = signature.return_annotation
        assert bool(section(text, "Returns")) == (types["return"] not in (None, "None"))
    assert not [key for key, hint in types.items() if re.match(r"(typing\.)?Any\b", str(hint))]
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(text, {"fw": fw, "np": np}, name, None, 0)
    found = doctest.DocTestRunner().run(example)
    assert found.attempted and not found.failed
