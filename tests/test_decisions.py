"""`decisions.csv` shows in the table, is obeyed, and lapses only with its result."""

import os

import numpy as np
import pytest
from studies import ball, decide, draw, ml, rows, run_balls

import sonofetal
from sonofetal import UsageError
from sonofetal.study.decisions import Decisions


def decisions(folder):
    return [row["decision"] for row in rows(folder).values()]


@pytest.mark.parametrize(
    "text",
    [
        "case,decision,note\na,accept,\nb,reject,blurred\n",
        "\ufeffMy review\r\n\r\nDecision;Case;Who\r\nAccepted;A;me\r\n;;\r\n REJECT ;b.nii.gz;me\r\n;c;\r\n",
        "case\tdecision\na\taccept\na\taccept\nb\treject",
    ],
)
def test_decisions_show_in_the_table_however_they_are_saved(balls, text):
    _, out = balls
    (out / "decisions.csv").write_bytes(text.encode())
    assert (
        [result.decision for result in sonofetal.measure(out)] == decisions(out) == ["accept", "reject", ""]
    )
    assert (out / "decisions.csv").read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("case,decision\na,maybe", "line 2: 'maybe' is no decision"),
        ("case,decision\na,accept\na,reject", "both accepted and rejected"),
        ("case,grade\na,accept", "no column is named 'decision'"),
    ],
)
def test_unclear_decisions_stop_the_command(balls, text, cause):
    _, out = balls
    (out / "decisions.csv").write_text(text)
    with pytest.raises(UsageError, match=cause):
        sonofetal.measure(out)


def test_a_decision_lapses_only_when_its_result_changes(balls, caplog):
    scans, out = balls
    draw(out / "c/mask.nii.gz", ball(4))
    sonofetal.measure(out)
    (out / "decisions.csv").write_text("case,decision,note\na,accept,\nb,reject,blurred\nc,accept,")
    for path in scans.iterdir():
        os.utime(path, (1, 1))
    run_balls(scans, out, radius=6.01)  # Another model, which finds the very same voxels.
    assert decisions(out) == ["accept", "reject", "accept"]
    assert "lapsed" not in caplog.text
    run_balls(scans, out, radius=7)
    assert decisions(out) == ["", "", "accept"]
    assert "b: its result has changed, so the decision to reject it has lapsed" in caplog.text
    assert rows(out, "decisions.csv")["b"] == {
        "case": "b",
        "decision": "",
        "note": "blurred",
        "lapsed": "reject",
    }


def test_a_decision_outlasts_the_rounding_of_a_new_version_but_not_a_real_change(balls, monkeypatch):
    scans, out = balls
    (out / "decisions.csv").write_text("case,decision\na,accept\nb,reject\n")

    def run_version(version, mask):
        monkeypatch.setattr("sonofetal.runner.run.__version__", version)
        monkeypatch.setattr("sonofetal.runner.draft._versions", lambda: {"sonofetal": version})
        return run_balls(scans, out, alter=lambda found: mask)[0].volume_ml

    all_but_one = ball(6)
    all_but_one[14 + 3, 12 + 3, 10 + 4] = 0
    assert run_version("98", all_but_one) == pytest.approx(ml(ball(6)) - 0.002)
    assert decisions(out) == ["accept", "reject", ""]
    run_version("99", ball(5.8))
    assert decisions(out) == ["", "", ""]


def test_a_correction_ends_an_earlier_decision_and_not_a_later_one(balls):
    _, out = balls
    decide(out, a="reject")
    sonofetal.measure(out)
    for case in "ab":
        draw(out / case / "mask.nii.gz", ball(4))
    decide(out, a="reject", b="accept")
    sonofetal.measure(out)
    assert decisions(out) == ["", "accept", ""]


def test_template_and_evaluate_leave_out_rejected_scans(brains, heads, tmp_path):
    first, *others = rows(brains)
    decide(brains, **{first: "reject"})
    assert sonofetal.template(brains, tmp_path / "template", include_review=True) == {".": others}
    assert [row["case"] for row in sonofetal.evaluate(brains, heads).rows] == others
    decide(brains, misspelled="reject")
    with pytest.raises(UsageError, match="no case 'misspelled'"):
        sonofetal.template(brains, tmp_path / "template")


@pytest.mark.parametrize("seed", range(20))
def test_what_is_recorded_is_read_back(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def text():
        return "".join(rng.choice(list("aA0 =-'\",;#é\u0301\u00a0"), rng.integers(1, 6))).strip() or "x"

    verdicts = {}
    cases = {text() for _ in range(12)}
    for case in sorted(cases):
        verdicts[case] = (str(rng.choice(["accept", "reject", ""])), " ".join(text().split()))
        Decisions(tmp_path, cases).record({case: verdicts[case]})
    read = Decisions(tmp_path, cases)
    assert {case: (read.of(case), read.notes[case]) for case in cases} == verdicts
