"""The three kinds of file, with names that try to break out of each; and a browser on the SVG."""

import json
import os
from xml.etree import ElementTree

import pytest

from harness import build, wait_for
from harness.browser import ESCAPE, Browser
from harness.flames import SHAPES, large_graph

HOSTILE = b"a<[u8; 4]>&\"'</text>]]><script>alert(1)</script> 9\n\x1b[2J\xff\xef\xbf\xbe\xc3\xa9"
PRINTED = "a<[u8; 4]>&\"'</text>]]><script>alert(1)</script> 9\\x0a\\x1b[2J\ufffd\ufffe\u00e9"
IN_XML = PRINTED.replace("\ufffe", "\ufffd")
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def record(farstack, folder):
    """record(name) profiles a guest in which `light` has a hostile name, and gives the file."""
    guest = build("split.c", "aarch64", "-g0", "-pthread").copy(folder)
    guest.tool("objcopy", "--redefine-sym", "light=" + os.fsdecode(HOSTILE))

    def run(name):
        farstack.run("run", "--profile", folder / name, "--rate", "500", guest, "both", status=7)
        return folder / name
    return run


def test_folded_stacks_keep_a_name_to_one_field(record):
    lines = record("profile.folded").read_text().splitlines()
    stacks = [line.rsplit(" ", 1)[0].split(";") for line in lines]
    assert lines == sorted(lines) and len(set(map(tuple, stacks))) == len(lines)
    assert ["main", PRINTED.replace(";", ":"), "spin"] in [stack[-3:] for stack in stacks]


def test_speedscope_gets_each_stack_with_its_weight(record):
    document = json.loads(record("profile.json").read_text())
    assert document["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    names = [frame["name"] for frame in document["shared"]["frames"]]
    [profile] = document["profiles"]
    assert (profile["type"], profile["unit"], profile["startValue"]) == ("sampled", "none", 0)
    assert len(profile["samples"]) == len(profile["weights"])
    assert sum(profile["weights"]) == profile["endValue"]
    assert ["main", PRINTED, "spin"] in [[names[i] for i in stack[-3:]]
                                         for stack in profile["samples"]]


def drawn_boxes(svg):
    return svg.findall(f"{SVG}g/{SVG}g")


def test_the_graph_is_whole_without_its_script(record):
    svg = ElementTree.parse(record("flame.svg")).getroot()
    assert len(list(svg.iter(f"{SVG}script"))) == 1
    callers = []
    for group in drawn_boxes(svg):
        depth, start, samples = map(int, group.get("data-box").split())
        callers[depth:] = [(start, start + samples)]
        assert callers[depth - 1][0] <= start < start + samples <= callers[depth - 1][1]
        assert float(group.find(f"{SVG}rect").get("width")) == pytest.approx(
            1168 * samples / callers[0][1], abs=0.01)
    assert any(title.text.startswith(f"{IN_XML} (") for title in svg.iter(f"{SVG}title"))


def test_a_browser_hovers_zooms_and_searches(record, folder, processes, cleanup):
    path = record("flame.svg")
    samples = {}
    for group in drawn_boxes(ElementTree.parse(path)):
        name = group.find(f"{SVG}title").text.rpartition(" (")[0]
        samples[name] = samples.get(name, 0) + int(group.get("data-box").split()[2])
    browser = cleanup.enter_context(Browser(folder, processes))
    browser.open(path)

    def box(name):
        return browser.evaluate("""[...document.querySelectorAll(".frame")]
            .filter(group => group.dataset.name === arguments[0]).map(group => group.firstChild)
            .sort((a, b) => b.width.baseVal.value - a.width.baseVal.value)[0]""", name)

    def width(name):
        return browser.evaluate("arguments[0]?.getBoundingClientRect().width ?? 0", box(name))

    def text(selector):
        return browser.evaluate("document.querySelector(arguments[0]).innerText", selector)

    whole, part = width("all"), width(IN_XML)
    assert 0 < part < whole

    browser.hover(box(IN_XML))
    assert text("#tip b") == IN_XML
    assert text("#tip div").startswith(f"{samples[IN_XML]} samples, ")

    browser.click(box(IN_XML))
    assert width(IN_XML) == pytest.approx(whole) == width("main")
    assert width("heavy") == 0
    assert browser.evaluate("arguments[0].nextSibling.textContent", box(IN_XML)) == IN_XML
    browser.click(browser.element("#reset"))
    assert width(IN_XML) == pytest.approx(part) and width("heavy") > 0

    browser.type("/A<[u8")
    assert browser.evaluate("""[...document.querySelectorAll(".match")]
        .map(group => group.dataset.name)""") == [IN_XML]
    share = float(text("#found").partition("%")[0])
    assert share == pytest.approx(100 * samples[IN_XML] / samples["all"], abs=0.06)

    browser.click(box("heavy"))
    browser.type(ESCAPE)
    assert browser.element(".match") is None and width(IN_XML) == pytest.approx(part)
    assert browser.console() == []


@pytest.mark.parametrize("shape", SHAPES)
def test_40000_boxes_make_a_small_file(folder, shape):
    path = large_graph(folder, *shape)
    assert path.stat().st_size < 2 << 20
    svg = ElementTree.parse(path)
    assert len(svg.find(f"{SVG}metadata[@id='boxes']").text.splitlines()) == 40002
    tops = {group.find(f"{SVG}text").text: int(group.find(f"{SVG}rect").get("y"))
            for group in reversed(drawn_boxes(svg))}
    assert tops["all"] < 600 and tops["main"] < 600


def test_a_tall_graph_opens_at_its_root_and_leads_to_the_hot_frames(folder, processes, cleanup):
    browser = cleanup.enter_context(Browser(folder, processes))
    browser.open(large_graph(folder, 400, 100, 5000))

    def is_in_view(selector):
        return browser.evaluate("""[...document.querySelectorAll(arguments[0])]
            .map(element => element.getBoundingClientRect())
            .some(box => box.width > 50 && box.top >= 0 && box.bottom <= innerHeight)""", selector)

    assert all(map(is_in_view, ["#search", "[data-name=main]", ".hot"]))
    assert browser.evaluate("document.querySelectorAll('*').length") < 4000
    hottest = browser.element(".hot")
    assert browser.evaluate("arguments[0].textContent", hottest) == "50.0% in hot_leaf"
    browser.click(hottest)
    wait_for(lambda: is_in_view(".match[data-name=hot_leaf]") and is_in_view("#search"))

    browser.act("pointer", {"type": "pointerMove", "x": 1000, "y": 200},
                *({"type": way, "button": 0} for way in ("pointerDown", "pointerUp")))
    assert browser.element(".crowd") is None and is_in_view(".caller")
    assert browser.console() == []
