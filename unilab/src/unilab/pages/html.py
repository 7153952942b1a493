"""A page that runs no script and loads nothing. Text that these functions take is escaped."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

from unilab.errors import ConfigError, RunError
from unilab.pages.chart import Points, line_chart, swatch

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def writable(page: Path) -> Path:
    """Refuses now what would fail after minutes of work."""
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise ConfigError(f"The page needs a file name that ends in .html, not '{page}'.")
    folder = next(folder for folder in page.absolute().parents if folder.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise RunError(f"Cannot write '{page}'. Name another place with --out.")
    return page


def document(title: str, body: Iterable[str]) -> str:
    """`body` is HTML."""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>{escape(title)}</title>\n'
        f"<style>{Path(__file__).with_name('page.css').read_text('utf-8')}</style></head>\n<body>"
        + "\n".join(body)
        + "</body></html>\n"
    )


def figure(
    title: str, caption: str, series: Mapping[int, Points], axis: str = "seconds", **options: object
) -> str:
    chart = line_chart(f"{title}. {caption}", series, axis, **options)  # type: ignore[arg-type]
    text = f"<strong>{escape(title)}</strong>{escape(caption)}"
    return f"<figure><figcaption>{text}</figcaption>{chart}</figure>"


def legend(styles: Mapping[str, int]) -> str:
    items = (f"<span>{swatch(style)}{escape(name)}</span>" for name, style in styles.items())
    return f'<div class="legend">{"".join(items)}</div>'


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def table(rows: Sequence[Sequence[str]], styles: Mapping[str, int], kind: str = "wide") -> str:
    header, lines = [escape(cell) for cell in rows[0]], []
    for name, *cells in rows[1:]:
        mark = swatch(styles[name]) if name in styles else ""
        data = (
            f'<td data-label="{label}">{escape(cell).replace("+-", "&plusmn;")}</td>'
            for label, cell in zip(header[1:], cells, strict=True)
        )
        lines.append(f'<tr><th scope="row">{mark}{escape(name)}</th>{"".join(data)}</tr>')
    head = "".join(f'<th scope="col">{cell}</th>' for cell in header)
    return (
        f'<div class="scroll"><table class="{kind}"><thead><tr>{head}</tr></thead>'
        f"<tbody>{''.join(lines)}</tbody></table></div>"
    )
