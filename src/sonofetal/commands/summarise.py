"""`sonofetal summarise`: how good the results are on the user's own scans, and what a paper needs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sonofetal import __version__
from sonofetal.commands.open_study import open_study
from sonofetal.errors import UsageError
from sonofetal.io.loadsave import FilePath
from sonofetal.io.names import RESULT_FILE
from sonofetal.io.work_folder import WorkFolder
from sonofetal.keywords import checks_keywords
from sonofetal.progress import Progress, notice, silent
from sonofetal.study.decisions import Decisions
from sonofetal.study.reading import case_folders
from sonofetal.summary import agreement, columns, files
from sonofetal.summary.cohort import Cohort, cohort_of
from sonofetal.summary.counts import counts_section
from sonofetal.summary.methods import methods_text
from sonofetal.summary.predictions import corrected_pairs
from sonofetal.summary.references import with_citations
from sonofetal.summary.repeats import repeats_section
from sonofetal.summary.trajectories import growth_section
from sonofetal.summary.visits import PER_VISIT
from sonofetal.summary.z_scores import z_section


@checks_keywords
def summarise(
    results: FilePath,
    output: FilePath,
    *,
    reference: Mapping[str, str] | None = None,
    by: Sequence[str] = (),
    per_visit: str = "median",
    workers: int | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Write a study's agreement, repeatability and growth, with figures, tables and a methods paragraph.

    Only the scans that are `ok`, accepted or corrected count, and no rejected one.

    Parameters
    ----------
    results : path
        A results folder.
    output : path
        A folder of its own, for `summary.html` and the rest.
    reference : dict, optional
        By measure, the column of your sheet that it is compared with: `{"hc_mm": "HC"}`.
    by : list of str
        Columns by which agreement is broken down, besides age.
    per_visit : {"median", "best"}
        What stands for several scans of one woman and visit, in growth.
    workers, progress
        As in `run_brain`. The workers measure the predictions of corrected scans.

    Returns
    -------
    dict
        The content of `summary.json`.

    Examples
    --------
    >>> summarise("out", "paper", reference={"hc_mm": "HC"})["agreement"]["hc_mm"]["bias"]  # doctest: +SKIP
    """
    if per_visit not in PER_VISIT:
        raise UsageError(f"`per_visit=` must be {' or '.join(PER_VISIT)}; got {per_visit!r}")
    work = WorkFolder(Path(output))
    if case_folders(work.path) or (work.path / RESULT_FILE).exists():
        raise UsageError(f"{output}: holds results. Give the summary a folder of its own with `output=`.")
    work.check_free(files.FIXED_FILES)
    cohort = _opened(Path(results), progress)
    references = columns.comparisons(cohort, {} if reference is None else reference)
    named = [by] if isinstance(by, str) else by
    breakdowns = {**agreement.age_groups(cohort), **dict(columns.groups_in(cohort, one) for one in named)}
    with work.locked():
        corrected, left_out = corrected_pairs(cohort, work.own / "predicted.json", workers, progress)
        sections = [
            counts_section(cohort, Decisions(cohort.folder, {scan.case for scan in cohort.scans})),
            agreement.reference_section(references, breakdowns),
            agreement.corrections_section(corrected, breakdowns, left_out),
            repeats_section(cohort, references),
            z_section(cohort),
            growth_section(cohort, per_visit),
        ]
        if named and not references and not corrected:
            sections[1].notes.append("`by=` breaks down agreement, and there is none. Add `reference=`.")
        methods, cited = with_citations(methods_text(cohort, sections))
        data = {"version": __version__, "command": cohort.command, "data": cohort.data}
        summary: dict[str, Any] = data | {key: one for part in sections for key, one in part.data.items()}
        summary |= {"notes": [note for section in sections for note in section.notes], "methods": methods}
        contents = files.summary_files(sections, summary, cited, progress)
        work.check_free(contents)
        work.remove_others(contents, (files.FIGURES, files.TABLES))
        for name, content in contents.items():
            work.write(name, content)
    for note in summary["notes"]:
        notice(note)
    return summary


def _opened(folder: Path, progress: Progress) -> Cohort:
    results = open_study(folder, progress=progress)
    if not results[0].kind.parts:
        raise UsageError(f"{folder}: `sonofetal {results[0].command}` measures nothing. Give other results.")
    return cohort_of(folder, results)
