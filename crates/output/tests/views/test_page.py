"""The page and the flame graph, in headless Chromium."""

import json
import shutil
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright
from traces import RECORDED, SCOPES, Script, export, lines, run

# Beyond the 53 bits of a script's numbers.
START = 1_700_000_000_123_456_789
MS = 1_000_000
MARKUP = "</script><script>window.ran=1</script><img src=x onerror='window.ran=1'><!--]]>&amp;"
PIXEL = """([lane, along, height]) => {
  const canvas = document.querySelector('canvas');
  const view = canvas.timeline, row = view.lanes[lane];
  const [x, y] = [view.left + along * view.width, row.top + height * row.height];
  return [...canvas.getContext('2d').getImageData(x, y, 1, 1).data];
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Opens an export. It must load nothing else, and its script must not fail."""
    page, troubles = browser.new_page(viewport={"width": 1280, "height": 1600}), []
    page.on("pageerror", troubles.append)
    page.on("console", lambda it: it.type != "error" or troubles.append(it.text))
    page.on("request", lambda it: it.url.startswith(tmp_path.as_uri()) or troubles.append(it.url))

    def open_export(trace, *flags, form="html"):
        path = tmp_path / ("view.html" if form == "html" else "view.svg")
        path.write_bytes(export(form, trace, *flags))
        page.goto(path.as_uri())
        return page

    yield open_export
    assert page.evaluate("window.ran") is None
    page.close()
    assert troubles == []


@pytest.fixture(scope="module")
def flood(tmp_path_factory):
    """Ten seconds, with a flood on CPU 1 from the 6th to the 7th, and a gap on CPU 0 at the 2nd."""
    script = Script()
    for tick in range(1001):
        time = START + tick * 10 * MS
        if tick == 200:
            script.lose(42, time, time + 490 * MS)
        if not 200 <= tick < 250:
            script.event(time, "app:begin", name="work")
            script.event(time + (9 * MS if tick == 800 else 1000), "app:end", name="work")
        for step in range(300 if 600 <= tick < 700 else 1):
            script.event(time + 30_000 * step, "noise", cpu=1, task=(2, "noisy"))
    return script.write(tmp_path_factory.mktemp("flood"))


def shown_times(page):
    words = page.inner_text("#range").split()
    return [int(word.replace(".", "")) - START for word in words[1::2]]


def point(page, along, lane=0):
    place = """([along, lane]) => {
      const canvas = document.querySelector('canvas');
      const view = canvas.timeline, box = canvas.getBoundingClientRect();
      return [box.left + view.left + along * view.width, box.top + view.lanes[lane].top + 5];
    }"""
    page.mouse.move(*page.evaluate(place, [along, lane]))


@pytest.mark.parametrize(
    "name, flags",
    [
        ("spans-6.12.dat", []),
        ("graph-6.12.dat", ["--cpu", "0-1"]),
        ("perf-group.data", []),
        ("lttng-snapshot", ["--intersect"]),
        ("lttng-discarded", ["--event", "app:end"]),
        ("spans-6.12.dat", ["--tid", "99999"]),
    ],
)
def test_the_page_agrees_with_check(show, name, flags):
    page = show(RECORDED / name, *flags)
    verdict = json.loads(run("check", "--json", RECORDED / name, *flags, statuses=(0, 1)))
    assert page.inner_text(".verdict strong") == ("Whole:" if verdict["whole"] else "Not whole:")
    assert f"{verdict['events']} events" in page.inner_text(".verdict")
    assert page.locator("#findings details").count() == len(verdict["findings"])
    drawn = page.evaluate(
        "document.querySelector('canvas').timeline.lanes.map(it => [...it.cells])"
    )
    assert [round(sum(cells)) for cells in drawn] == [it["events"] for it in verdict["streams"]]


def test_the_heat_map_shows_the_flood_and_the_gap(show, flood):
    page = show(flood)
    assert "noisy-2" in page.text_content("#findings")
    calm, flooded = (page.evaluate(PIXEL, [1, along, 0.3]) for along in (0.4, 0.65))
    assert sum(flooded[:3]) < sum(calm[:3]) / 3
    red, green, blue, _ = page.evaluate(PIXEL, [0, 0.225, 0.8])
    assert red > 3 * max(green, blue)
    point(page, 0.225)
    assert "42 events lost between" in page.inner_text("#tip")
    point(page, 0.65, lane=1)
    assert 25 < float(page.inner_text("#tip").splitlines()[1].removesuffix("k/s")) < 35


def test_zooming_gives_the_times_to_the_nanosecond(show, flood):
    page = show(flood)
    assert shown_times(page) == [0, 10_000 * MS + 1000]
    point(page, 0.2)
    page.mouse.down()
    point(page, 0.5)
    page.mouse.up()
    assert shown_times(page) == pytest.approx([2000 * MS, 5000 * MS], abs=20 * MS)
    page.click("text=Show all")
    page.click("button:text-is('Flood')")
    assert shown_times(page) == pytest.approx([5500 * MS, 7500 * MS], abs=50 * MS)


def test_spans_have_a_histogram_and_the_slowest_leads_to_its_time(show, flood):
    page = show(flood, *SCOPES)
    cells = page.locator("#spans tr[aria-selected=true] td").all_inner_texts()
    assert (cells[0], cells[2], cells[-2]) == ("work", "951", "9.00 ms")
    assert page.locator(".histogram b span").all_inner_texts() == ["950", "1"]
    page.click("#slowest tr:nth-child(2)")
    assert shown_times(page) == [7995.5 * MS, 8013.5 * MS]
    events = lines("print", flood, "--event", "app:*", *page.inner_text("#span code").split())
    assert [event["event"] for event in events] == ["app:begin", "app:end"]


def test_the_flame_graph_has_the_folded_weights_and_zooms(show):
    trace, flags = RECORDED / "perf-callchains.data", ["--kallsyms", RECORDED / "perf-kallsyms"]
    stacks = [line.rsplit(" ", 1) for line in export("folded", trace, *flags).decode().splitlines()]

    def share(word):
        total = sum(int(weight) for _, weight in stacks)
        return sum(int(weight) for stack, weight in stacks if word in stack) / total

    page = show(trace, *flags)
    everything, task = (page.locator(f".frames div:text-is('{it}')") for it in ("all", "timeout"))
    width = everything.bounding_box()["width"]
    assert task.bounding_box()["width"] == pytest.approx(share("timeout;") * width, abs=1)
    page.fill("#flame input", "do_syscall_64")
    assert f"{share('do_syscall_64'):.2%}" in page.inner_text("#flame")
    task.click()
    assert task.bounding_box()["width"] == pytest.approx(width, abs=1)
    assert page.locator(".frames div:text-is('spin')").count() == 0
    titles = show(trace, *flags, form="flamegraph").locator("#frames title").all_text_contents()
    assert any(it.startswith("timeout (") and f"{share('timeout;'):.2%}" in it for it in titles)


def test_names_stay_text(show, tmp_path):
    script, task = Script(), (1, "<script>")
    script.event(1, "app:begin", task=task, name=MARKUP + "\x01\uffff")
    script.event(5, "<b>event</b>", task=task)
    script.event(9, "app:end", task=task, name=MARKUP + "\x01\uffff")
    trace = script.write(tmp_path / "<i>trace")
    page = show(trace, *SCOPES, "--comm", "<script>")
    assert page.inner_text("h1").endswith("<i>trace")
    assert page.inner_text("#span h3").startswith(MARKUP + r"\x01")
    assert "<script>-1" in page.inner_text("#slowest")
    page.hover(".frames div:text-is('<script>')")
    assert page.inner_text("#tip").startswith("<script>\n")
    assert (page.locator("script").count(), page.locator("img, h1 i").count()) == (2, 0)
    ElementTree.fromstring(export("flamegraph", trace, *SCOPES))
    svg = show(trace, *SCOPES, form="flamegraph")
    assert any(it.startswith("<script> (") for it in svg.locator("title").all_text_contents())


def test_the_page_does_not_grow_with_the_trace(show, tmp_path):
    sizes = []
    for events in (20_000, 200_000):
        script = Script()
        for time in range(events):
            script.event(1000 * time + 1, f"event{time % 20}", cpu=time % 300)
        page = show(script.write(tmp_path / str(events)))
        sizes.append(len(page.content()))
    assert sizes[1] < 1.1 * sizes[0] < 1 << 20
    assert page.locator("canvas").bounding_box()["height"] < 1000
