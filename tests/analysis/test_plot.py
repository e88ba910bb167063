import json
import os
import re
import shutil
from xml.etree import ElementTree

import matplotlib.image
import networkx as nx
import numpy as np
import pytest

import bigembed
from bigembed.analysis.drawing import PALETTE
from bigembed.errors import InputError, OptionError, StoreError
from tests.analysis.support import QUICK, run

AWKWARD = ['</script><img src=x onerror="window.ran=1">', "<!--<script>", "$\\frac{$", "_Zoë & 東京", "MAP_DATA"]


@pytest.fixture(scope="module")
def awkward():
    network = nx.relabel_nodes(nx.connected_caveman_graph(4, 6), dict(enumerate(AWKWARD)))
    return bigembed.embed([(str(source), str(target)) for source, target in network.edges], **QUICK)


def test_the_map_of_a_sample_keeps_communities_together(model, labels, tmp_path, capsys):
    words = ["plot", model.path, "--labels", labels, "-o", tmp_path / "map.html", "--sample", 80, "--json"]
    assert run(capsys, *words)["sampled"]
    data = json.loads(re.search(r'application/json">(.*?)</script>', (tmp_path / "map.html").read_text("utf-8"))[1])
    assert len(set(data["ids"])) == 80
    groups = [f"group {int(name) // 50}" for name in data["ids"]]
    assert [data["key"][place][0] for place in data["colours"]] == groups
    points = np.array(data["points"])
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort(axis=1)[:, 1]
    assert np.mean(np.array(groups)[nearest] == groups) > 0.9


def test_pictures_show_the_clusters_and_the_loss(awkward, model, tmp_path):
    def colours(path):
        pixels = (matplotlib.image.imread(path)[..., :3] * 255).round().astype(int)
        return {f"#{value:06x}" for value in np.unique(pixels @ [2**16, 2**8, 1])} & set(PALETTE)

    bigembed.plot(awkward, tmp_path / "map.png", clusters=4)
    assert colours(tmp_path / "map.png") == set(PALETTE[:4])
    assert bigembed.plot(model, tmp_path / "map.png", loss=True)["points"] == len(model.description["losses"])
    assert colours(tmp_path / "map.png") == {PALETTE[0]}


def test_labels_stay_text_in_svg(awkward, tmp_path):
    bigembed.plot(awkward, tmp_path / "map.svg", {name: name for name in AWKWARD[1:]} | {"9": "bell\a"})
    texts = {element.text for element in ElementTree.parse(tmp_path / "map.svg").iter() if element.tag.endswith("text")}
    assert {*AWKWARD[1:], "other or none"} <= texts


def test_refusals(model, tmp_path):
    (photo := tmp_path / "photo.png").write_bytes(b"precious")
    with pytest.raises(StoreError, match="did not write it"):
        bigembed.plot(model, photo, overwrite=True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"precious"]
    with pytest.raises(OptionError, match=r"\.png, \.svg, \.html"):
        bigembed.plot(model, tmp_path / "map.jpg")
    with pytest.raises(InputError, match="at least 5 nodes"):
        bigembed.plot(bigembed.embed([(1, 2), (2, 3)], **QUICK), tmp_path / "map.png")


@pytest.fixture
def browser(tmp_path):
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = ["headless", "no-first-run", "window-size=1000,700", f"user-data-dir={tmp_path / 'profile'}"]
    flags += [f"disable-{name}" for name in ("gpu", "quic", "background-networking", "component-update", "sync")]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("no-sandbox")
    for flag in flags:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def test_the_page_searches_hovers_and_zooms_in_a_browser(awkward, browser, tmp_path):
    from selenium.webdriver import ActionChains, Keys
    from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
    from selenium.webdriver.support.ui import WebDriverWait

    def shown(name):
        return browser.find_element("id", name).text

    def picture():
        return browser.execute_script("return arguments[0].toDataURL()", canvas)

    bigembed.plot(awkward, tmp_path / "map.html", {AWKWARD[0]: "<b>bold</b>", "9": "plain"})
    browser.get((tmp_path / "map.html").as_uri())
    canvas, search = browser.find_element("id", "map"), browser.find_element("id", "search")
    assert shown("key").splitlines() == ["plain", "<b>bold</b>", "other or none"]
    whole = picture()

    search.send_keys("ONERROR", Keys.ENTER)
    assert (shown("matches"), shown("count")) == (AWKWARD[0], "1 of the 24 nodes drawn")
    ActionChains(browser, 0).scroll_from_origin(ScrollOrigin.from_element(canvas), 0, -400).perform()
    WebDriverWait(browser, 10).until(lambda _: browser.execute_script("return view.zoom") > 1.5)
    ActionChains(browser, 0).move_to_element_with_offset(canvas, 1, 0).move_to_element(canvas).perform()
    assert shown("tip").splitlines() == [AWKWARD[0], "<b>bold</b>"]
    zoomed = picture()
    ActionChains(browser, 0).click_and_hold().move_by_offset(40, 20).release().perform()
    assert len({whole, zoomed, picture()}) == 3

    search.send_keys(Keys.BACKSPACE * 7)
    browser.find_element("id", "reset").click()
    assert picture() == whole
    assert not browser.find_elements("css selector", "img, b") and not browser.execute_script("return window.ran")
    assert browser.get_log("browser") == []
