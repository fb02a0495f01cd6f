"""The review page, in headless Chromium."""

import shutil

import pytest
from phantoms import head_image
from PIL import Image
from playwright.sync_api import sync_playwright

import sonofetal

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")
NAMES = ("=1+2", "<img src=x onerror=alert(1)> #é%", "plain")
NOTE = '</script><script>alert("2")</script>'


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def opened(browser):
    """Opens a report. Any script error, dialog, or request for more than a file fails the test."""
    context, trouble = browser.new_context(offline=True), []
    page = context.new_page()
    for event in ("pageerror", "dialog"):
        page.on(event, lambda one: trouble.append(one))
    page.on("request", lambda one: one.url.startswith("file:") or trouble.append(one))

    def open_report(folder):
        page.goto((folder / "report.html").as_uri())
        return page

    yield open_report
    context.close()
    assert not trouble


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, note = tmp_path_factory.mktemp("study"), NOTE.replace('"', '""')
    lines = ["file,pixel size,age,@note", "missing.png,0.2,20,"]
    for name, pixel_mm, age in zip(NAMES, (0.25, 0.12, 0.3), ("21+3", "15", "36"), strict=True):
        Image.fromarray(head_image()).save(folder / f"{name}.png")
        lines.append(f'{name}.png,{pixel_mm},{age},"{note}"')
    (folder / "list.csv").write_text("\n".join(lines), "utf-8")
    sonofetal.run_head(folder / "list.csv", folder / "out")
    return folder / "out"


def column(page, number):
    return [text.strip() for text in page.locator(f"tbody td:nth-child({number})").all_text_contents()]


def loaded(page):
    page.wait_for_function("[...document.images].every((image) => image.complete)")
    return page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")


def test_the_least_certain_come_first_and_numbers_sort_as_numbers(study, opened):
    page = opened(study)
    assert column(page, 2) == ["review", "refused", "ok", "ok"]
    page.get_by_role("button", name="HC, mm").click()
    assert column(page, 1) == [NAMES[1], NAMES[0], "plain", "missing"]
    page.get_by_role("button", name="HC, mm").click()
    assert column(page, 1) == ["plain", NAMES[0], NAMES[1], "missing"]


def test_names_stay_text_and_still_find_their_pictures(study, opened):
    page = opened(study)
    assert page.locator("#plots svg").first.locator("circle").count() == 3
    for name in NAMES:
        page.get_by_role("cell", name=name, exact=True).click()
        assert page.text_content("#name") == name
        assert loaded(page)
    assert page.locator("tr.chosen td").last.text_content().strip() == NOTE
    page.locator("circle.ok").first.click()
    assert page.text_content("#status") == "ok"


def test_decisions_by_keyboard_survive_a_reload_and_export(study, opened, table):
    page = opened(study)
    for key in ("r", "ArrowDown", "a", "A", "u"):
        page.keyboard.press(key)
    page.reload()
    assert column(page, 3) == ["reject", "", "accept", ""]
    assert page.text_content("#name") == "missing"
    with page.expect_download() as download:
        page.click("#export")
    exported, ours = table(download.value.path()), {row["case"]: row for row in table(study / "results.csv")}
    assert [row.pop("decision") for row in exported] == ["reject", "", "accept", ""]
    assert [row.pop("decision_note") for row in exported] == [""] * 4
    assert {row["case"]: row | {"decision": ""} for row in exported} == ours
    assert ours["'=1+2"]["'@note"] == NOTE


def test_slices_scroll_and_the_outline_switches_off(results, opened):
    page = opened(results)
    assert loaded(page)
    assert page.locator("#pictures img").count() == 5
    looks = [page.locator("#viewer").screenshot()]
    for key in ("o", "ArrowRight", "ArrowLeft", "o"):
        page.keyboard.press(key)
        looks.append(page.locator("#viewer").screenshot())
    assert len(set(looks)) == 3
    assert (looks[1], looks[0]) == (looks[3], looks[4])
