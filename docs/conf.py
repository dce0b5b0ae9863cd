"""Settings of Sphinx for `make docs`. The source is the whole clone, so that links hold."""

import re
import shutil
from pathlib import Path

project = html_title = "femwalk"
extensions = ["myst_parser"]
root_doc = "README"
include_patterns = ["README.md", "docs/*.md"]
exclude_patterns = [".*", "out", "build"]
myst_heading_anchors = 3
smartquotes = False  # they would turn --flag into a dash
highlight_language = "text"

html_theme = "furo"
html_copy_source = html_show_copyright = html_use_index = False


def add_contents(app, name, source):
    """The sidebar has the pages of the README's table, in its order."""
    if name == root_doc:
        pages = re.findall(r"^\| \[(.+?)\]\((docs/\S+)\.md\)", source[0], re.MULTILINE)
        lines = "".join(f"{title} <{page}>\n" for title, page in pages)
        source[0] += f"\n```{{toctree}}\n:hidden:\n\n{lines}```\n"


def add_index(app, error):
    if error is None:
        shutil.copy(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("build-finished", add_index)
