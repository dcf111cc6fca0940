"""examples/website, in a real browser. With SCREENSHOT=FILE, it also takes the README's picture."""

import asyncio
import importlib
import os
import shutil
from contextlib import contextmanager

import httpx
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.service_process import ROOT
from treering import AsyncClient, commands
from treering.client.peer import Peer
from treering.testing import eventually

FERRIES = "/en/visit/ferries"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
MARKUP = '<img src=x onerror="document.title=1"> [a](javascript:alert) [<b>seals](node://seals)'


@pytest.fixture(scope="module")
def example():
    """Imports one of its modules."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "examples/website")
        yield importlib.import_module


@pytest.fixture(scope="module")
def running(example):
    with example("serve").running() as (address, dev):
        yield address, dev


@pytest.fixture
def web(running):
    with httpx.Client(base_url=running[0], trust_env=False, timeout=60) as web:
        yield web


class Browser:
    def __init__(self, driver, address):
        self.driver, self.address = driver, address

    def open(self, path):
        self.driver.get(self.address + path)

    def find(self, selector):
        return eventually(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector))[0]

    def text(self, selector):
        """In one step, since the page may be replaced at any time."""
        script = "return document.querySelector(arguments[0])?.textContent ?? ''"
        return self.driver.execute_script(script, selector)

    def shows(self, selector, text):
        eventually(lambda: text in self.text(selector))


@contextmanager
def browser(address):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for argument in ("--headless", "--no-proxy-server", "--window-size=1200,720", *QUIET, *as_root):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield Browser(driver, address)


def test_a_published_edit_reaches_its_open_page_and_the_others_stay_cached(running, web, example):
    address, dev = running
    others = [x.url for x in dev.client.urls.list_urls() if x.url != FERRIES]
    for url in others:
        web.get(url)
    with browser(address) as visitor, browser(address) as editor:
        visitor.open("/en/visit/boats")
        assert visitor.driver.current_url == address + FERRIES
        assert visitor.text("#cache") == "Rendered just now"
        visitor.driver.refresh()
        assert visitor.text("#cache") == "From the cache"
        assert visitor.text("#breadcrumb") == "Skerry LightVisit"
        if file := os.environ.get("SCREENSHOT"):
            visitor.driver.save_screenshot(file)
        visitor.driver.execute_script("window.wasNotReloaded = true")

        editor.open(f"/preview{FERRIES}")
        editor.find("summary").click()
        editor.find("textarea").clear()
        editor.find("textarea").send_keys(f"Storm! {MARKUP}")
        editor.find("details button").click()
        editor.shows("main > p", "Storm!")
        assert "Storm!" not in web.get(FERRIES).text + visitor.text("main")

        editor.find("#publish").click()
        visitor.shows("main > p", 'Storm! <img src=x onerror="document.title=1"> a <b>seals')
        assert visitor.driver.execute_script("return window.wasNotReloaded")
        assert visitor.driver.title == "Ferries"
        assert [x for x in others if web.get(x).headers["X-Cache"] != "hit"] == []

        # Another program gives the open page a new title and address.
        content = example("content")
        dev.client.send(content.edit("ferries", content.EN, title="<Ships>", uriPathSegment="ship"))
        visitor.shows("h1", "<Ships>")
        assert visitor.driver.current_url == f"{address}/en/visit/ship"

        editor.open("/en/visit/ship")
        editor.find("main > p a").click()
        editor.shows("h1", "Seals")
        editor.find("#languages [hreflang=de]").click()
        editor.shows("h1", "Robben")
        assert editor.text("#languages").split() == ["English", "Deutsch"]


def test_a_page_that_is_taken_down_is_not_found_and_keeps_its_menu(running, web, example):
    assert web.get("/de/natur/seeschwalben").status_code == 200
    takedown = commands.DisableNodeAggregate(
        node_aggregate_id="terns",
        covered_dimension_space_point=example("content").EN,
        node_variant_selection_strategy="allVariants",
    )
    running[1].client.send(takedown)
    eventually(lambda: web.get("/de/natur/seeschwalben").status_code == 404)
    assert "Leuchtturm" in web.get("/de/natur/seeschwalben").text
    assert "/de/natur/seeschwalben" not in web.get("/de/natur").text


def test_other_sites_can_neither_change_it_nor_read_its_draft(web):
    for headers in ({}, {"Origin": "http://elsewhere.test"}):
        assert web.post("/preview/en", headers=headers).status_code == 403
    assert web.get("/preview/en", headers={"Host": "elsewhere.test"}).status_code == 400


@pytest.mark.parametrize("path", ["/de/besuch/faehren", "/preview/en/lighthouse", "/en/nothing"])
def test_an_uncached_page_takes_one_call(running, example, monkeypatch, path):
    dev, calls, call = running[1], [], Peer.call
    monkeypatch.setattr(Peer, "call", lambda *given: calls.append(given[2]) or call(*given))

    async def render():
        async with AsyncClient(dev.command_address, dev.worker_address) as client:
            return await example("pages").render(client.reads(), path)

    assert 'id="menu"><a' in asyncio.run(render()).html
    assert [type(each).__name__ for each in calls] == ["ReadRequest"]
