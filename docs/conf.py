"""Sphinx's settings for the manual. `make docs` builds it."""

import re
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.ext import napoleon

import unilab
from unilab.config import Cfg

project, release = "UniLab", unilab.__version__
html_title, html_theme, html_show_copyright = project, "furo", False
extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 4
default_role = "code"
add_module_names = False
autodoc_member_order = "groupwise"
autodoc_preserve_defaults = True
ALIASES = "AxisRanges Finite Limits NonNegative Pair Positive Range Ranges Rows TimeRange"
autodoc_type_aliases = {name: name for name in ALIASES.split()}
autodoc_default_options = {"members": True, "undoc-members": True, "inherited-members": True}

ROOT = Path(__file__).parents[1]
SURFACE = (ROOT / "unilab/tests/release/public-surface.txt").read_text()
# The surface names a manager as terms reach it: `env.action_manager` is an `ActionManager`.
SURFACE = re.sub(r"^env\.(\w+)_manager", lambda m: f".{m[1].title()}Manager", SURFACE, flags=re.M)
MEMBERS = set(re.findall(r"^[\w.]*\.([A-Z]\w*|[a-z_]+(?=\.__call__))\.(\w+)", SURFACE, re.M))


def skip_member(app: Sphinx, kind: str, name: str, member: Any, *_: Any) -> bool | None:
    """Shows the public surface and no more. Config classes have a page of their own."""
    if kind == "module":
        return True if isinstance(member, type) and issubclass(member, Cfg) else None
    return (app.env.current_document.autodoc_class, name) not in MEMBERS


def read_sections(app: Sphinx, kind: str, name: str, item: Any, _: Any, lines: list[str]) -> None:
    """Reads `Args:` and the like. Napoleon itself takes any colon of an attribute for its type."""
    if kind in ("class", "function", "method"):
        config = napoleon.Config(napoleon_use_ivar=True)
        lines[:] = napoleon.GoogleDocstring(lines, config, what=kind).lines()


def name_aliases(app: Sphinx, *found: Any) -> tuple[str | None, ...]:
    """Sphinx prints an alias that is part of a larger type as an object of its own."""
    alias = re.compile(r"TypeAliasForwardRef\('(\w+)'\)")
    return tuple(text and alias.sub(r"\1", text) for text in found[-2:])


def show_readme(app: Sphinx, page: str, source: list[str]) -> None:
    """Makes the README the front page, and points links to it there."""
    source[0] = source[0].replace("../README.md", "index.md")
    if page == "index":
        readme = (ROOT / "README.md").read_text(encoding="utf-8")
        source[0] = re.sub(r"\]\((?!https?:|#)", "](../", readme) + "\n" + source[0]


def setup(app: Sphinx) -> None:
    app.connect("source-read", show_readme)
    app.connect("autodoc-skip-member", skip_member)
    app.connect("autodoc-process-docstring", read_sections)
    app.connect("autodoc-process-signature", name_aliases)
