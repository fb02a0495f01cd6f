"""What a new user meets on the way round the loop: each step warns in time, and says what comes next."""

import shlex

import pytest
from cohorts import write_cohort
from studies import ball_scan, decide, rows, run_balls

import sonofetal
from sonofetal.commands import brain, placenta, review, train
from sonofetal.summary import files


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(files, "_drawn", lambda plot: {f"figures/{plot.name}.svg": b""})


def printed_command(printed):
    """The words of the last command that the output suggests."""
    return shlex.split(printed[printed.rindex("sonofetal ") :].splitlines()[0])[1:]


@pytest.mark.parametrize(("module", "options"), [(brain, {}), (placenta, {"model": "starter"})])
def test_another_model_is_announced_before_it_ends_decisions(module, options, tmp_path, monkeypatch, caplog):
    kind = module.__name__.rpartition(".")[2]
    monkeypatch.setattr(module, "run", lambda job, *rest: job.settings)
    sonofetal.save(ball_scan(0), tmp_path / "a.nii")

    def run_into(folder):
        return getattr(module, f"run_{kind}")(tmp_path / "a.nii", folder, **options)

    same = write_cohort(tmp_path / "same", [run_into(tmp_path / "new")], kind)
    decide(same, s00000="accept")
    run_into(same)
    other = write_cohort(tmp_path / "other", [{"model_sha256": "of a fine-tuned model"}], kind)
    run_into(other)
    assert not caplog.text, "no decision is at stake"
    decide(other, s00000="accept")
    run_into(other)
    assert "other: its results are from another model" in caplog.text


def test_many_lapses_are_one_notice_and_a_lapsed_rejection_is_not_used_unsaid(balls, tmp_path, caplog):
    scans, out = balls
    sonofetal.save(ball_scan(3), scans / "d.nii.gz")
    run_balls(scans, out)
    decide(out, a="accept", b="reject", c="accept", d="reject")
    run_balls(scans, out, radius=7)
    (message,) = caplog.messages
    assert "4 results have changed" in message and "sonofetal review" in message
    assert rows(out, "decisions.csv")["b"]["lapsed"] == "reject"
    table = out / "decisions.csv"
    table.write_text(table.read_text().replace("d,,reject", "d,accept,reject"))
    notes = sonofetal.summarise(out, tmp_path / "paper")["notes"]
    (note,) = (note for note in notes if "once rejected" in note)
    assert "since: b. " in note


def test_a_study_with_no_strokes_points_to_the_editor(tmp_path, cli):
    sonofetal.save(ball_scan(0), tmp_path / "a.nii")
    printed = cli("label", tmp_path / "a.nii", "-o", tmp_path / "my labels")[1]
    assert "To draw strokes in your browser" in printed
    assert printed_command(printed) == ["review", str(tmp_path / "my labels")]


def test_an_unreviewed_folder_as_a_dataset_points_to_the_editor(balls, cli):
    code, printed = cli("evaluate", balls[1], "--truth", balls[1])
    assert code == 2 and "Correct or accept some in `sonofetal review`" in printed


def test_review_says_how_to_stop_it(monkeypatch, cli):
    monkeypatch.setattr(review, "review", lambda results, announce, **options: announce("the address"))
    address, advice = cli("review", "out")[1].splitlines()
    assert address == "the address" and "Ctrl-C" in advice


def test_training_ends_with_a_whole_command(monkeypatch, cli):
    monkeypatch.setattr(train, "train_brain", lambda *paths, **options: True)
    printed = cli("train", "brain", "out", "-o", "my model")[1]
    assert printed_command(printed) == ["brain", "SCANS", "-o", "DIR", "--model", "my model"]


def test_steps_for_the_default_method_names_its_own_options(cli):
    code, printed = cli("train", "brain", "out", "-o", "model", "--steps", 10)
    assert code == 2 and "Use --minutes or --length" in printed


def test_part_of_a_heading_is_answered_with_the_whole(tmp_path, cli):
    sheet = {"Sonographer HC (mm)": 200, "Scanner": "E10"}
    out = write_cohort(tmp_path / "out", [{"hc_mm": 201.0, "sheet": sheet}])
    code, printed = cli("summarise", out, "-o", tmp_path / "paper", "--reference", "hc_mm=HC")
    assert code == 2 and "If you mean 'Sonographer HC (mm)', write" in printed


def test_the_summary_says_how_to_name_the_women(tmp_path):
    sonofetal.summarise(write_cohort(tmp_path / "out", [{"hc_mm": 201.0}]), tmp_path / "paper")
    page = (tmp_path / "paper/summary.html").read_text("utf-8")
    assert "run <code>sonofetal brain</code> on a sheet with a column named" in page


def test_two_empty_measures_of_one_name_differ_by_their_units(tmp_path, visit):
    seen = {"cavum_mm": 5.0, "cavum_ml": 0.5}
    out = write_cohort(tmp_path / "out", [{"case": "unseen", "hc_mm": 200.0}, seen])
    (out / "results.csv").unlink()
    sonofetal.measure(out)
    user = visit(out).open("unseen")
    assert [user.text_content(f"[data-column={name}] .quiet") for name in seen] == ["mm", "mL"]
