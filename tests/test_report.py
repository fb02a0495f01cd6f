"""report.html, opened from disk: the queue, the decisions and the viewer that the editor shares."""

import csv
import io
import json
import random
import shutil

import pytest
from phantoms import head_image
from PIL import Image
from studies import ball_scan, rows, run_balls

import sonofetal

NAMES = ("=1+2", "<img src=x onerror=alert(1)> #é%", "plain")
NOTE = '</script><script>alert("2")</script>'


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, note = tmp_path_factory.mktemp("study"), NOTE.replace('"', '""')
    lines = ["file,pixel size,age,decision,@note", "missing.png,0.2,20,,"]
    for name, pixel_mm, age in zip(NAMES, (0.25, 0.12, 0.3), ("21+3", "15", "36"), strict=True):
        Image.fromarray(head_image()).save(folder / f"{name}.png")
        lines.append(f'{name}.png,{pixel_mm},{age},hers,"{note}"')
    (folder / "list.csv").write_text("\n".join(lines), "utf-8")
    sonofetal.run_head(folder / "list.csv", folder / "out")
    return folder / "out"


def exported(user):
    with user.expect_download() as download:
        user.push("Export")
    return download.value.path()


def take_in(user, path):
    user.evaluate("document.querySelector('#dismiss').click()")
    user.set_input_files("#file", path)
    user.wait_for_selector("#banner")


def test_the_least_certain_come_first_and_sorting_keeps_the_open_scan(study, visit):
    user = visit(study)
    assert user.locator("#queue .tag").all_text_contents() == ["review", "refused", "ok", "ok"]
    user.open(NAMES[0]).press("t").push("HC, mm")
    assert user.listed == [NAMES[1], NAMES[0], "plain", "missing"]
    user.push("HC, mm")
    assert user.listed == ["plain", NAMES[0], NAMES[1], "missing"]
    assert user.name == NAMES[0]
    user.push("missing")
    assert user.name == "missing" and not user.is_visible("#table")


def test_search_and_filters_find_scans_and_the_buttons_stay_put(study, visit):
    user = visit(study)
    place = user.locator("#reject").bounding_box()
    user.press("/", *"PLAIN", "Enter")
    assert (user.listed, user.name, user.decisions) == (["plain"], "plain", {})
    user.look().press("a")
    user.fill("#search", "")
    user.select_option("#filter", "Undecided")
    assert sorted(user.listed) == sorted([*NAMES[:2], "missing"])
    assert user.open("missing").locator("#reject").bounding_box() == place


def test_names_stay_text_and_still_find_their_pictures(study, visit):
    user = visit(study)
    for name in NAMES:
        assert user.open(name).name == name
        assert user.locator(".pane").count() == 1 and not user.is_visible("#trouble")
    assert NOTE in user.locator("#facts dd").all_text_contents()
    assert NOTE in user.press("t").locator("#sheet td").all_text_contents()


def test_a_charts_point_is_named_and_opens_its_scan_in_sight(study, visit):
    user = visit(study)
    points = user.locator("#chart circle")
    assert [point.get_attribute("class") for point in points.all()] == ["ok", "ok", "review"]
    name = points.first.text_content().partition(": ")[0]
    points.first.click()
    assert user.name == name in NAMES and user.evaluate("scrollY") == 0


@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_decisions_skip_the_decided_and_survive_a_reload(balls, visit, browser):
    _, out = balls
    (out / "decisions.csv").write_text("case,decision\nb,reject")
    sonofetal.measure(out)
    user = visit(out, browser)
    user.select_option("#order", "case")
    for _ in range(3):
        user.look().press("a")
    assert user.decisions == {"a": "accept", "b": "reject", "c": "accept"}
    user.reload()
    assert user.wait().decisions == {"a": "accept", "b": "reject", "c": "accept"}
    assert user.text_content("#saved").startswith("Unsaved: 2 changes")


def test_no_slip_decides_unseen_or_overwrites(balls, visit):
    user = visit(balls[1]).look()
    user.dblclick("#accept", delay=200)
    assert user.decisions == {"a": "accept"}
    user.look().keyboard.down("r")
    user.look().keyboard.down("r")
    user.keyboard.up("r")
    assert (user.decisions, user.name) == ({"a": "accept", "b": "reject"}, "c")
    user.press("u")
    assert (user.decisions, user.name) == ({"a": "accept"}, "b")
    user.press("Shift+U")
    assert user.decisions == {"a": "accept", "b": "reject"}
    user.evaluate("for (const key of ['ArrowDown', 'a']) document.body.dispatchEvent("
                  "new KeyboardEvent('keydown', {key, bubbles: true}))")  # fmt: skip
    assert "c" not in user.decisions
    user.open("a").look().press("r")
    assert user.decisions["a"] == "accept" and "Press again" in user.message
    user.look().press("r")
    assert user.decisions["a"] == "reject"


def test_the_buttons_can_be_reached_and_used_by_the_keyboard(balls, visit):
    user = visit(balls[1]).look()
    user.focus("#accept")
    assert user.press("Tab", "Enter").decisions == {"a": "reject"}


def test_a_refused_scan_cannot_be_accepted(study, visit):
    user = visit(study).open("missing").look().press("a")
    assert user.is_disabled("#accept") and user.decisions == {}
    assert user.press("r").decisions == {"missing": "reject"}


def test_the_export_is_the_table_in_its_order_and_excel_can_read_it(study, visit, tmp_path):
    user = visit(study).open(NAMES[0])
    user.press("n").keyboard.type('=é, "x"')
    user.press("Enter").look().press("a")
    path = exported(user)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf") and user.text_content("#saved").startswith(
        "Exported"
    )
    assert path.read_text("utf-8").splitlines()[0].count('"decision"') == 1
    theirs = rows(path.parent, path.name)
    assert list(theirs) == list(rows(study))
    assert (theirs["'=1+2"]["decision"], theirs["'=1+2"]["decision_note"]) == ("accept", '\'=é, "x"')
    for case, row in rows(study).items():
        assert row.items() <= (theirs[case] | {"decision": ""}).items()
    copy = shutil.copytree(study, study.with_name("copy"))
    shutil.copy(path, copy / "decisions.csv")
    sonofetal.measure(copy)
    other = visit(copy, profile="other").open(NAMES[0])
    assert (other.decisions, other.input_value("#note")) == ({NAMES[0]: "accept"}, '=é, "x"')


def test_decisions_follow_the_study_and_go_to_another_profile_by_a_file(balls, visit, tmp_path):
    scans, out = balls
    user = visit(out).look().press("r")
    path = exported(user)
    moved = out.rename(tmp_path / "moved")
    copies = shutil.copytree(scans, tmp_path / "copies", copy_function=shutil.copy)
    shutil.rmtree(scans)
    run_balls(copies, moved)
    assert visit(moved).decisions == {"a": "reject"}
    other = visit(moved, profile="other")
    assert other.decisions == {} and "Import" in other.text_content("#saved")
    take_in(other, path)
    assert other.decisions == {"a": "reject"}
    run_balls(copies, moved, radius=5)
    again = visit(moved)
    assert again.decisions == {} and "1 decision in this browser is on earlier" in again.inner_text(
        "#earlier"
    )
    take_in(again, path)
    assert again.decisions == {} and "the result has changed since): a" in again.message


def test_an_import_takes_a_typed_file_and_overwrites_nothing(balls, visit, tmp_path):
    scans, out = balls
    sonofetal.save(ball_scan(9), scans / "007.nii")
    run_balls(scans, out)
    user = visit(out).open("a").look().press("a")
    lines = [
        "My list",
        "",
        "Case ID;Decision;Notes",
        "a;reject;",
        'B; Rejected ;"x; y"',
        "7;ACCEPT",
        "z;accept",
    ]
    (tmp_path / "mine.csv").write_text("\r\n".join([*lines, "c;maybe"]), "utf-8-sig")
    take_in(user, tmp_path / "mine.csv")
    assert user.decisions == {"a": "accept", "b": "reject", "007": "accept"}
    assert all(part in user.message for part in ("otherwise here): a", "several): z", "or reject): c"))
    assert user.open("b").input_value("#note") == "x; y"
    assert user.press("u").decisions == {"a": "accept"}
    (tmp_path / "old.csv").write_text("case,decision,note\nb,reject,flou à gauche", "cp1252")
    take_in(user, tmp_path / "old.csv")
    assert "not UTF-8" in user.message and user.decisions == {"a": "accept"}


def test_our_csv_reader_agrees_with_pythons(balls, visit):
    user = visit(balls[1])
    rng = random.Random(0)
    for separator in ",;\t":
        table = [["x" + "".join(rng.choices("a ,;\t\"\n'é", k=6)) + "x" for _ in range(3)] for _ in range(50)]
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows(table)
        read = "async (given) => (await import('csv')).csvRows(...given)"
        assert user.evaluate(read, [text.getvalue(), separator]) == table


def test_the_decisions_of_an_old_page_are_not_lost(balls, visit):
    out = balls[1]
    path = (out / "report.html").as_uri().removeprefix("file://")
    fingerprint = json.loads((out / "a/result.json").read_text())["fingerprint"]
    old = {
        f"sonofetal /old/report.html a {fingerprint}": "reject",
        f"sonofetal {path} b {'0' * 16}": "accept",
    }
    old[f"sonofetal /another/report.html c {'1' * 16}"] = "accept"
    user = visit(out, script=f"Object.assign(localStorage, {json.dumps(old)})")
    assert user.decisions == {"a": "reject"}
    assert user.push("Use them all").decisions == {"a": "reject", "b": "accept"}


def test_a_browser_that_keeps_nothing_says_so(balls, visit):
    user = visit(balls[1], script="Storage.prototype.setItem = () => { throw new Error(); }")
    assert "cannot keep" in user.look().press("a").text_content("#saved")


def test_all_of_a_brain_is_in_sight_and_the_controls_agree_with_the_picture(results, visit):
    user = visit(results)
    hidden = """() => [...document.querySelectorAll('.pane, #numbers tr, #chart, footer')].filter((one) => {
        const { left, right, top, bottom } = one.getBoundingClientRect();
        return !one.contains(document.elementFromPoint((left + right) / 2, bottom - 3)) || top < 0;
    }).length"""
    assert user.locator(".pane").count() == 8 and user.locator("#numbers tr").count() > 15
    assert user.evaluate(hidden) == 0

    def picture():
        return user.screenshot(clip=user.locator(".pane").first.bounding_box() | {"height": 250})

    looks = [picture()] + [
        user.press(key) and picture() for key in ("o", "ArrowRight", "ArrowLeft", "o", "+")
    ]
    assert len(set(looks)) == 4 and (looks[1], looks[0]) == (looks[3], looks[4])
    user.hover(".pane")
    for _ in range(12):
        user.mouse.wheel(0, 8)
    assert user.in_pane("stack-0", "pane.view.slices.place()") == 5
    user.locator("#contrast").fill("1")
    assert "contrast(2)" in user.in_pane("stack-0", "getComputedStyle(pane.grey).filter")
    user.goto("about:blank")
    user.go_back()
    tone = user.wait().in_pane("stack-0", "getComputedStyle(pane.grey).filter")
    assert tone == {"0": "none", "1": "brightness(1) contrast(2)"}[user.input_value("#contrast")]
    assert user.in_pane("stack-0", "pane.slider.valueAsNumber === pane.view.slices.place()")
