"""The page in headless Chromium."""

import os
import shutil

import numpy as np
import pytest
from prometheus_client import CollectorRegistry
from selenium import webdriver
from selenium.webdriver.common.by import By

from benchmarks.rig.traffic import readings
from streamclust.observe.health import Health
from streamclust.observe.http import Page, StatusServer
from streamclust.observe.page.render import render
from tests.kafka_fixtures import require
from tests.observe.page.pages import Stream, training

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)

# Of the charts that are on show: the smallest text in pixels, and the texts that collide or stray.
MEASURE_TEXTS = """
let smallest = Infinity, faults = [];
for (const chart of document.querySelectorAll("svg[role]")) {
  const card = chart.closest(".card").getBoundingClientRect(), boxes = [];
  if (!chart.checkVisibility()) continue;
  for (const text of chart.querySelectorAll("text")) {
    const box = text.getBoundingClientRect();
    smallest = Math.min(smallest, parseFloat(getComputedStyle(text).fontSize) * chart.getScreenCTM().a);
    if (box.left < card.left || box.right > card.right) faults.push(text.textContent);
    for (const [other, words] of boxes)
      if (Math.min(box.right, other.right) - Math.max(box.left, other.left) > 3 &&
          Math.min(box.bottom, other.bottom) - Math.max(box.top, other.top) > 4)
        faults.push([text.textContent, words]);
    boxes.push([box, text.textContent]);
  }
}
return [smallest, faults];
"""  # noqa: E501


@pytest.fixture(scope="module")
def browser():
    require("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def show(browser, html, folder):
    (file := folder / "report.html").write_text(html, encoding="utf-8")
    browser.get(file.as_uri())


def resize(browser, width):
    size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)


def unfold(browser):
    browser.execute_script("document.querySelectorAll('details').forEach(d => d.open = true)")


def overflow(browser):
    return browser.execute_script(
        "const page = document.documentElement; return page.scrollWidth - page.clientWidth"
    )


@pytest.mark.parametrize(("fields", "clusters"), [(2, 3), (2, 64), (41, 3), (41, 64)])
def test_it_can_be_read_on_a_desk_and_on_a_phone(browser, tmp_path, fields, clusters):
    records = readings(5000, patterns=clusters, fields=fields)
    for number, record in enumerate(records):
        record["time"] = 1.7e9 + number
        record["x0"] += 500 * (4000 < number < 4050)
    facts = Stream(max_clusters=clusters).add(records).facts()
    facts.training = training() if fields == 2 else None
    for cluster in facts.views[0].clusters[:-1:3]:
        cluster.name = f"worn bearing {cluster.id}"
    assert facts.n_clusters >= 0.9 * clusters
    show(browser, render(facts), tmp_path)

    for width, least_pixels in (1280, 9), (800, 9), (390, 7):
        resize(browser, width)
        smallest, faults = browser.execute_script(MEASURE_TEXTS)
        assert (faults, overflow(browser)) == ([], 0)
        assert smallest >= least_pixels
    last = facts.views[0].clusters[-1].id
    profile = browser.find_element(By.ID, f"v0-cluster-{last}")
    assert not profile.is_displayed()
    browser.find_element(By.CSS_SELECTOR, f"svg a[href='#v0-cluster-{last}'] path").click()
    assert len(profile.find_elements(By.TAG_NAME, "svg")) == fields
    assert profile.is_displayed()
    assert browser.get_log("browser") == []


@pytest.mark.parametrize("per_key", [False, True])
def test_markup_in_anything_of_the_users_stays_text(browser, tmp_path, per_key):
    def marked(word):
        return f"<i id=x>{word}$\\q_1$&lt;"

    closing = "\"'></title></svg></style><script>document.title='ran'</script>{{7*7}}" + "w" * 150
    unruly = "a\x00\x1b\u202e\ufffe]]>中文"
    noise = np.random.default_rng(0).normal(size=(1500, 2)).tolist()
    records = [
        {marked("f"): x + 20 * (n % 2), unruly: y, closing: marked("v"), "who": marked("k")}
        for n, (x, y) in enumerate(noise)
    ]
    for record in records[-60:]:
        record |= {closing: closing, marked("f"): 900}
    stream = Stream(key="who", model_per_key=per_key).add([*records, b'{"<b>": ' + b"[" * 99])
    facts = stream.facts(marked("t"))
    first, second = facts.views[0].clusters[:2]
    first.name, second.label = marked("n"), (marked("l"), 1.0)
    facts.training = training([marked("c"), closing], [marked("h"), unruly])
    facts.sources = [(marked("s"), closing)]
    show(browser, render(facts), tmp_path)
    unfold(browser)

    assert browser.find_elements(By.CSS_SELECTOR, "#x, script") == []
    assert browser.title == f"{marked('t')} · streamclust"
    shown = browser.execute_script("return document.body.innerText")
    assert [word for word in "fvktnlchs" if marked(word) not in shown] == []
    drawn = browser.execute_script(
        "return [...document.querySelectorAll('svg text')].map(text => text.textContent)"
    )
    assert {marked("f"), marked("h"), "a\\x00\\x1b\\u202e\\ufffe]]>中文"} <= set(drawn)
    assert "\u202e" not in browser.page_source
    for width in (1280, 390):
        resize(browser, width)
        assert overflow(browser) == 0
    assert browser.get_log("browser") == []


def test_the_policy_lets_in_the_style_sheet_and_nothing_else(browser, tmp_path):
    html = render(Stream().add([{"x": 1}]).facts())
    spoilt = html.replace("</main>", "<script>document.title='ran'</script><hr style='top: 1px'>")
    page = Page(spoilt.encode)
    with StatusServer("127.0.0.1", 0, CollectorRegistry(), Health(), page) as server:
        for visit in (lambda: browser.get(server.url)), (lambda: show(browser, spoilt, tmp_path)):
            visit()
            assert browser.title != "ran"
            assert browser.find_element(By.TAG_NAME, "hr").value_of_css_property("top") == "auto"
            tiles = browser.find_element(By.CLASS_NAME, "tiles")
            assert tiles.value_of_css_property("display") == "grid"
            assert "Content Security Policy" in browser.get_log("browser")[0]["message"]
        server.shutdown()
