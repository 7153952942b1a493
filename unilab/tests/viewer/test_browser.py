"""`unilab play` in Chromium, used by clicking. Every check reads what the page shows."""

import base64
import io
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import puck
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE = 300
CANVAS = {"x": 345, "y": 0, "width": 230, "height": 620}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed"),
]


class Page:
    def __init__(self, page):
        self.page = page

    def click(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).click()

    def tick(self, name):
        self.click(name, "checkbox")

    def menu(self, name):
        return self.page.get_by_role("combobox", name=name, exact=True)

    def choose(self, name, option):
        self.menu(name).click()
        self.click(option, "option")

    def shows(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    def step(self):
        status = self.page.get_by_text(re.compile(r"^Step \d+")).inner_text()
        # By the keyboard, which leaves the mouse free to drag.
        self.page.get_by_role("button", name="Step", exact=True).press("Enter")
        self.shows(f"Step {int(re.search('[0-9]+', status)[0]) + 1},")

    def row(self, name):
        """The numbers in a row of the table that is on show."""
        cell = self.page.get_by_role("cell", name=f"■ {name}", exact=True)
        return [float(text) for text in cell.locator("~ td").all_inner_texts()]

    def sees(self, color):
        image = Image.open(io.BytesIO(self.page.screenshot(clip=CANVAS)))
        return puck.colored(image, color).sum() > 50

    def plots(self, color):
        # A redraw replaces the canvas, and a screenshot of one that has gone is an error.
        canvas = self.page.locator(".uplot canvas").locator("visible=true")
        encoded = canvas.evaluate("canvas => canvas.toDataURL()").partition(",")[2]
        return puck.colored(Image.open(io.BytesIO(base64.b64decode(encoded))), color).any()

    def until(self, holds):
        deadline = time.monotonic() + PATIENCE
        while not holds():
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(100)

    def restart(self):
        self.click("Reset")
        self.shows("Step 0,")
        self.shows("No step has been taken yet.")


@pytest.fixture(scope="module")
def folder(puck_run, tmp_path_factory):
    """The run as it was before its third checkpoint."""
    run = shutil.copytree(puck_run, tmp_path_factory.mktemp("browser") / "run")
    (run / "checkpoints/iteration_000003.safetensors").rename(run / "next")
    return run


@pytest.fixture(scope="module")
def url(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    paths = os.pathsep.join([str(Path(puck.__file__).parent), os.environ.get("PYTHONPATH", "")])
    options = ["env.episode_length_s=1e5", "--num-envs", "3", "--port", port]
    with subprocess.Popen(
        [sys.executable, "-m", "unilab", "play", folder, *options],
        env={**os.environ, "PYTHONPATH": paths},
        stdout=subprocess.PIPE,
        text=True,
        # A job in the background would otherwise hand down that Ctrl-C is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as server:
        try:
            yield next(line.split()[1] for line in server.stdout if line.startswith("Open "))
            server.send_signal(signal.SIGINT)
            assert server.wait(PATIENCE) == 130
        finally:
            server.kill()


@pytest.fixture(scope="module")
def opened(url):
    flags = [
        "--enable-unsafe-swiftshader",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        tab = browser.new_page(viewport={"width": 900, "height": 620}, reduced_motion="reduce")
        tab.set_default_timeout(1000 * PATIENCE)
        expect.set_options(timeout=1000 * PATIENCE)
        faults, addresses = [], []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("request", lambda request: addresses.append(request.url))
        tab.goto(f"{url}/?fixedDpr=0.25")
        page = Page(tab)
        page.shows("x real time")
        page.tick("Pause")
        # With no GPU, viser lays a notice over the scene.
        for button in tab.get_by_role("alert").get_by_role("button").all():
            button.click()
        yield page
        browser.close()
    assert faults == []
    assert [a for a in addresses if not a.startswith((url, "blob:", "data:"))] == []


@pytest.fixture
def page(opened):
    """Paused, at the start of an episode."""
    opened.restart()
    return opened


def test_a_step_shows_each_reward_and_names_stay_text(page):
    page.click("Rewards", "tab")
    page.click("Step")
    page.click("Step")
    page.until(lambda: page.row(puck.REWARD) == [2, 2, 0.08])
    assert page.row("beacon")[0] == pytest.approx(-1, abs=0.01)
    page.choose("Reward", puck.REWARD)
    page.until(lambda: page.plots(puck.BLUE))
    page.shows("<s>puck")
    assert page.page.locator("img[src=x], s, i").count() == 0


def test_a_push_changes_the_velocity_and_a_second_ends_the_episode_for_its_cause(page):
    page.click("Observations", "tab")
    page.choose("Observation", "actor/velocity")
    page.click("Left")
    page.step()
    page.until(lambda: page.row(1)[:1] == [1])
    page.tick("Pause at the end")
    page.click("Left")
    page.tick("Pause")
    page.shows(f"Step 2, at 0.04 s. Ended by {puck.ENDING}.")
    page.click("Terminations", "tab")
    page.until(lambda: page.row(puck.ENDING) == [1])
    assert page.row("time_out") == [0] and page.page.locator("i").count() == 0


def test_dragging_a_body_pulls_it_until_it_is_let_go(page):
    page.click("Observations", "tab")
    page.choose("Observation", "actor/velocity")
    mouse = page.page.mouse
    mouse.move(460, 310)
    mouse.down()
    mouse.move(540, 310, steps=3)
    page.until(lambda: page.step() or page.row(0)[0] > 0.05)
    mouse.up()

    def coasts():
        before = page.row(0)[0]
        page.step()
        return page.row(0)[0] == before > 0.05

    page.until(coasts)


def test_the_sliders_steer_and_the_agent_can_be_changed(page):
    page.click("Observations", "tab")
    page.choose("Observation", "actor/command")
    page.tick("Steer by hand")
    page.page.get_by_role("slider").first.press("ArrowRight")
    page.step()
    page.until(lambda: page.row(0)[:1] == [0.05])
    page.tick("Steer by hand")
    page.choose("Observation", "actor/<b>action")
    page.until(lambda: not page.row(1))
    assert page.row(0)[0] != 0
    page.choose("Agent", "zero")
    page.step()
    page.until(lambda: page.row(0)[0] == 0)


def test_the_scene_shows_the_chosen_environment_and_layers_and_survives_a_faulty_one(page):
    page.until(lambda: page.sees(puck.CYAN))
    assert not page.sees(puck.MAGENTA) and not page.sees(puck.ORANGE)
    page.choose("Environment", "1")
    page.tick("collisions")
    page.until(lambda: page.sees(puck.MAGENTA) and page.sees(puck.ORANGE))
    page.choose("Environment", "2")
    page.tick("collisions")
    page.shows("'rewards/beacon' is no longer drawn. KeyError: '<u>no ball'")
    page.until(lambda: not page.sees(puck.MAGENTA) and not page.sees(puck.ORANGE))
    page.step()


def test_a_low_speed_slows_the_steps(page):
    page.choose("Speed", "0.05x")
    page.tick("Pause")
    page.shows(re.compile(r"Step [1-9].* 0\.0[3-7]x real time"))
    page.tick("Pause")
    expect(page.page.get_by_text("x real time")).to_have_count(0)


def test_checkpoints_are_followed_and_chosen_and_a_damaged_one_is_named(page, folder):
    expect(page.menu("Checkpoint")).to_have_value("2")
    page.tick("Follow training")
    (folder / "next").rename(folder / "checkpoints/iteration_000003.safetensors")
    expect(page.menu("Checkpoint")).to_have_value("3")
    (folder / "checkpoints/iteration_000004.safetensors").write_bytes(b"cut off")
    page.shows("iteration_000004.safetensors")
    expect(page.menu("Checkpoint")).to_have_value("3")

    page.click("Observations", "tab")
    page.choose("Observation", "actor/command")
    page.step()
    page.until(lambda: page.row(2) and page.row(0)[0] >= 2)
    page.choose("Checkpoint", "1")
    page.shows("Step 0,")
    expect(page.page.get_by_role("checkbox", name="Follow training")).not_to_be_checked()
    page.step()
    page.until(lambda: page.row(2) and page.row(0)[0] <= 1)
