"""Writes the manual's reference pages from the code."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import surface

from unilab.config import Cfg

DOCS = Path(__file__).parents[1] / "reference"
NOTICE = "This page is written from the code by `make reference`."

CONFIG = f"""# Config reference

A run's config is a `RunCfg`. Set a field as `env.scene.num_envs=512` on the command line, or by
the same path in [a task's YAML](../writing-a-task.md). A task may change any default.
{NOTICE}

| Type | Values |
| --- | --- |
| `Finite`, `Positive`, `NonNegative`, `Probability` | Such numbers, and never NaN or infinity |
| `Range` | Low and high, which are finite and may be equal |
| `TimeRange` | A `Range` of seconds, or `[inf, inf]` for never |
| `Limits` | Low and high, of which either may be infinite |
| `Count`, `Steps` | Whole numbers from 1, and from 0, up to 10^12 |
| `RowCount` | From 1 to 1,048,576 |
| `Size` | From 1 to 16,384, which is also the most rays in a pattern |
| `Frames` | From 0 to 1,024 |

A task's YAML may have 1,000,000 characters and include 100 files and overlays. With its aliases and
references written out, it may have 20,000 values on 32 levels. Anything larger is refused at once.
"""


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    for row in (head, ["---"] * len(head), *rows):
        yield "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) + " |"


def summary(item: object) -> str:
    """The first paragraph of its own docstring, unless that is a dataclass's signature."""
    doc = inspect.cleandoc(item.__doc__ or "").split("\n\n")[0]
    return "" if doc.startswith(f"{getattr(item, '__name__', '')}(") else doc


def is_config(item: object) -> bool:
    return isinstance(item, type) and issubclass(item, Cfg)


def config_classes() -> set[type]:
    """Every public config class, and the bases from which they inherit keys."""
    public = [item for _, item in surface.exported() if dataclasses.is_dataclass(item)]
    classes = {base for cls in public if is_config(cls) for base in surface.own_classes(cls)}
    return classes - {Cfg}


def config_page() -> Iterator[str]:
    yield CONFIG
    classes = config_classes()
    first = ("RunCfg", "TrainingCfg", "PpoCfg", "FlashSacCfg", "DistillCfg")
    first += ("ManagerBasedRlEnvCfg", "SceneCfg")
    order = {name: str(i) for i, name in enumerate(first)}
    for cls in sorted(classes, key=lambda cls: order.get(cls.__name__, cls.__name__)):
        yield f"## {cls.__name__}\n"
        bases = [base.__name__ for base in cls.__bases__ if base in classes]
        more = [f"It also has the keys of [`{name}`](#{name.lower()})." for name in bases]
        if text := " ".join([summary(cls), *more]).strip():
            yield f"{text}\n"
        rows = []
        for name, (kind, doc) in surface.declared_fields(cls).items():
            default = surface.default_of(cls.__dataclass_fields__[name])
            rows.append((f"`{name}`", f"`{kind}`", f"`{default}`" if default else "Required", doc))
        if rows:
            yield from (*table(("Key", "Type", "Default", "Meaning"), rows), "")


def terms_page() -> Iterator[str]:
    yield f"# Terms\n\nWhat a task may name as `func`, each with its `params`. {NOTICE}\n"
    groups: dict[str, list[tuple[str, ...]]] = {}
    for name, item in surface.exported():
        if name.startswith("unilab.mdp.") and callable(item) and item.__name__.islower():
            called = item.__call__ if isinstance(item, type) else item
            names = list(inspect.signature(called).parameters)
            params = surface.arguments(called, sum(n in ("self", "env", "env_ids") for n in names))
            row = (f"`{name.removeprefix('unilab.mdp.')}`", params and f"`{params}`", summary(item))
            home = "unilab.mdp.dr" if name.startswith("unilab.mdp.dr.") else item.__module__
            groups.setdefault(home, []).append(row)
    for module, rows in sorted(groups.items()):
        title = module.removeprefix("unilab.mdp.").removesuffix(".terms").replace(".", ": ")
        title = title.replace("dr", "randomization").capitalize()
        yield f"## {title}\n\n{inspect.getdoc(__import__(module, fromlist=['']))}\n"
        yield from (*table(("Term", "Parameters", "Meaning"), rows), "")


def commands_page() -> Iterator[str]:
    yield f"# Commands\n\n{NOTICE}\n"
    for parser in surface.parsers():
        yield f"## {parser.prog}\n"
        if text := parser.description:
            yield f"{text[0].upper()}{text[1:].rstrip('.')}. {parser.epilog or ''}".rstrip() + "\n"
        rows = [
            (
                f"`{flag} {a.metavar}`" if a.option_strings and a.metavar else f"`{flag}`",
                a.help or "",
            )
            for flag, a in surface.options(parser)
        ]
        if rows:
            yield from (*table(("Argument", "Meaning"), rows), "")


def pages() -> dict[Path, str]:
    made = {"config": config_page, "terms": terms_page, "commands": commands_page}
    return {DOCS / f"{name}.md": "\n".join(page()) for name, page in made.items()}


if __name__ == "__main__":
    DOCS.mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
