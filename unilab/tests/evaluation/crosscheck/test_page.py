"""The page, as text and in a browser."""

import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

import unilab
from unilab.pages.chart import line_chart

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
NAME = "<b>x</b>"


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_endtag(self, tag):
        self.tags.append(f"/{tag}")

    def handle_data(self, text):
        self.texts.append((self.tags[-1] if self.tags else "", text))


@pytest.fixture
def page(in_process, balancer, cartpole_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(cartpole_run, NAME)
    run, path = balancer(run_dir=NAME), tmp_path / "page.html"
    run.cfg.env.rewards['"><b>y'] = run.cfg.env.rewards.pop("alive")
    unilab.crosscheck(run, backends=["twin", "sluggish", "missing"], episodes=4, out=path)
    return path


def require_whole_and_plain(html):
    document = Document(html)
    assert ("h1", NAME) in document.texts and ("th", '"><b>y') in document.texts
    assert not {"b", "script"} & set(document.tags) and document.links == ["data:,"]
    assert [text for tag, text in document.texts if tag == "strong"] == [
        "Return gained or lost",
        "Gap in joint positions",
        "The joint that parts most",
        "Payload",
        "Action delay",
    ]


def test_the_page_is_one_file_that_shows_names_as_text(page):
    html = page.read_text()
    require_whole_and_plain(html)
    assert "Nothing in this task makes contact." in html and "(as mujoco)" in html
    assert not re.search(r"\b(nan|inf|None)\b|url\(|@import", html)


def test_a_chart_puts_points_where_its_axes_say():
    svg = line_chart("", {0: [(0, 0), (1, float("nan")), (2, 10)]}, "")
    heights = {text: y for y, text in re.findall(r'class="y" x="\d+" y="([\d.]+)">(\w+)<', svg)}
    places = {text: x for x, text in re.findall(r'<text x="([\d.]+)" y="\d+">(\d)<', svg)}
    assert f'points="{places["0"]},{heights["0"]} {places["2"]},{heights["10"]}"' in svg


def open_offline(path, profile):
    """The document as Chromium built it, and the lines of its console."""
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update --enable-logging=stderr
        --dump-dom""".split()  # noqa: SIM905
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={profile}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    done = subprocess.run(
        [CHROMIUM, *flags, path.as_uri()], capture_output=True, text=True, timeout=120, check=True
    )
    return done.stdout, [line for line in done.stderr.splitlines() if ":CONSOLE" in line]


@pytest.mark.slow
@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed, so the page is not opened")
def test_the_page_opens_in_chromium_with_no_network_and_no_error(page, tmp_path):
    html, console = open_offline(page, tmp_path / "first")
    assert console == []
    require_whole_and_plain(html)

    page.write_text(page.read_text().replace('points="', 'points="nan,', 1))
    assert "polyline" in "".join(open_offline(page, tmp_path / "second")[1])
