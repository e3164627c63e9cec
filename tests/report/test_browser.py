import shutil
from itertools import combinations

import numpy as np
import pytest
from report import overviews

from windshift.monitor.results import Report
from windshift.report import render

CHROMIUM = shutil.which("chromium")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
RANGE = "document.getElementById('chart').layout.xaxis.range"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
# Each piece of text, with its colour and the nearest background, as sRGB bytes.
COLOURS = """() => {
  const pen = document.createElement('canvas').getContext('2d', { willReadFrequently: true });
  const bytes = (colour) => {
    pen.clearRect(0, 0, 1, 1);
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    return [...pen.getImageData(0, 0, 1, 1).data];
  };
  const behind = (node) => {
    const own = bytes(getComputedStyle(node).backgroundColor);
    return own[3] ? own : behind(node.parentElement);
  };
  const ink = (node) => bytes(getComputedStyle(node)[node.ownerSVGElement ? 'fill' : 'color']);
  return [...document.querySelectorAll('main *')]
    .filter((node) => [...node.childNodes].some((each) => each.nodeValue?.trim()))
    .map((node) => [node.textContent, ink(node), behind(node)]);
}"""

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and afterwards checks that it neither complained nor asked for anything."""
    path, complaints, requests = tmp_path / "report.html", [], []

    def opened(page, **device):
        tab = browser.new_page(offline=True, **device)
        tab.on("console", lambda message: complaints.append(message.text))
        tab.on("pageerror", lambda error: complaints.append(error))
        tab.on("request", lambda request: requests.append(request.url))
        path.write_text(page, encoding="utf-8")
        tab.goto(path.as_uri())
        return tab

    yield opened
    browser.contexts[0].close()
    assert complaints == []
    assert requests == [path.as_uri()]


def point_at(tab, selector):
    target = tab.locator(selector).first
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    tab.mouse.move(*centre)
    return centre


def luminance(colour):
    parts = np.array(colour[:3]) / 255
    linear = np.where(parts <= 0.04045, parts / 12.92, ((parts + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize(
    "make", [overviews.empty, overviews.unlabelled, lambda: overviews.named("W" * 500)]
)
def test_nothing_sticks_out_on_a_desktop_or_a_phone(visit, make):
    tab = visit(render(make()))
    too_wide = """[...document.querySelectorAll('html, article, .lead, details')]
        .filter((each) => each.scrollWidth > each.clientWidth).length"""
    for width in (1280, 340):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate(too_wide) == 0


def test_names_stay_text(visit):
    name = overviews.MARKUP
    tab = visit(render(overviews.named(name)))
    for selector in (".sentence", ".notes li", "#key option", "[data-key]", "h4", "summary bdi"):
        assert name.startswith(tab.locator(selector).first.text_content().split("…")[0].strip())
    assert tab.get_attribute("[data-marker]", "title") == f"Event 1: {name}"
    assert tab.locator("#made, a").count() == 0
    assert tab.locator("script").count() == 4


def test_zooming_adds_detail_and_loses_no_row(visit):
    whole = overviews.drifted()
    tab = visit(render(whole))
    assert tab.locator(".xtick text").first.text_content().startswith("2026-03-")
    steps = "document.getElementById('chart').data.find((each) => each.yaxis == 'y2').width"
    before = tab.evaluate(steps)
    assert sum(before) == 60_000
    assert 30_000 in np.cumsum(before)  # no step blurs the onset
    x, y = point_at(tab, ".nsewdrag[data-subplot=xy]")
    assert "estimate" in tab.locator(".hovertext").text_content()
    tab.mouse.down()
    tab.mouse.move(x + 60, y, steps=3)
    tab.mouse.up()
    tab.locator("#whole[aria-disabled=false]").wait_for()
    low, high = tab.evaluate(RANGE)
    assert 29_000 < low < high < 36_000
    assert max(tab.evaluate(steps)) < np.median(before) / 4
    tab.click("#whole")
    assert tab.evaluate(RANGE) == [0, 60_000]
    tab.select_option("#metric", "recall")
    assert tab.locator(".annotation").first.text_content() == "recall, by window"


def test_markers_and_cards_lead_to_each_other_by_mouse_and_keyboard(visit):
    tab = visit(render(overviews.drifted()))
    tab.focus("#whole")
    for pressed in ("Tab", "Tab", "Enter"):
        tab.keyboard.press(pressed)
    assert tab.get_attribute("article.chosen:focus", "id") == "event-0-2"
    tab.click("[data-marker='3']")
    assert tab.get_attribute("article.chosen", "id") == "event-0-3"
    assert 0 <= tab.locator("article.chosen").bounding_box()["y"] < 400
    tab.click("#event-0-3 button")
    assert tab.evaluate(RANGE) == [42_000, 48_400]
    assert tab.locator(".marker.chosen:focus").text_content() == "3"


def test_a_key_shows_its_own_answers_timeline_and_cards(visit):
    tab = visit(render(overviews.keyed()))
    assert tab.evaluate(RANGE) == [0, 50_000]
    tab.click("#keys button:text-is('recovered')")
    assert tab.input_value("#key") == "recovered"
    assert tab.locator(".lead:visible .badge").text_content() == "ok"
    assert tab.locator("[data-marker]").count() == tab.locator("article:visible").count() == 2
    tab.select_option("#key", "tiny")
    assert tab.evaluate(RANGE) == [0, 1]
    assert tab.locator("article:visible").count() == 0


def test_on_a_phone_markers_are_apart_and_a_finger_scrolls(visit):
    tab = visit(render(overviews.drifted()), **PHONE)
    boxes = [each.bounding_box() for each in tab.locator("[data-marker]").all()]
    assert len(boxes) == 4
    for one, other in combinations(boxes, 2):
        assert max(abs(one["x"] - other["x"]), abs(one["y"] - other["y"])) > 27
    x, y = point_at(tab, ".nsewdrag[data-subplot=xy]")
    start, touch = tab.evaluate("scrollY"), tab.context.new_cdp_session(tab)
    for kind, moved in [("touchStart", 0), ("touchMove", 40), ("touchMove", 120)]:
        points = [{"x": x, "y": y - moved}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    tab.wait_for_function("(start) => scrollY > start + 50", arg=start)
    assert tab.evaluate(RANGE) == [0, 60_000]
    tab.locator(".hovertext").wait_for(state="detached")


def test_key_names_stay_in_view_on_a_phone(visit):
    tab = visit(render(overviews.keyed()), **PHONE)
    assert tab.locator(".scrolls").evaluate("(box) => (box.scrollLeft = 999, box.scrollLeft)") > 50
    assert tab.locator("[data-key='0']").bounding_box()["x"] > 0


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_enough_contrast(visit, scheme):
    tab = visit(render(overviews.drifted()), color_scheme=scheme)
    tab.evaluate("document.querySelector('.incident .badge').className = 'badge ok'")
    texts = tab.evaluate(COLOURS)
    assert (luminance(texts[0][2]) < 0.5) == (scheme == "dark")
    for text, *colours in texts:
        darker, lighter = sorted(luminance(each) + 0.05 for each in colours)
        assert lighter / darker >= 4.5, text


def test_paper_gets_the_whole_timeline_in_light_colours(visit):
    tab = visit(render(overviews.drifted()), color_scheme="dark")
    tab.evaluate("""addEventListener('beforeprint', () => (window.printed = [
        document.querySelector('.main-svg').getBoundingClientRect().width,
        getComputedStyle(document.querySelector('.annotation-text')).fill,
    ]))""")
    tab.pdf(format="A4")
    width, ink = tab.evaluate("printed")
    assert width <= (210 - 2 * 12) / 25.4 * 96
    assert ink == "rgb(23, 33, 46)"


def test_a_crowded_timeline_opens_up_in_a_notebook_frame(visit):
    frame = visit(Report(render(overviews.busy()))._repr_html_()).frame_locator("iframe")
    frame.locator(".crowd").first.wait_for()
    counts = frame.locator("#markers button").all_text_contents()
    assert sum(int(text[1:]) if text[0] == "×" else 1 for text in counts) == 500
    frame.locator(".crowd").last.click()
    frame.locator("[data-marker]").last.click()
    assert frame.locator("article.chosen").count() == 1
