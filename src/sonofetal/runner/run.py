"""Run one job over many scans into one results folder. A bad scan costs one explained row."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from pathlib import Path

from sonofetal import __version__
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import UsageError
from sonofetal.io.atomic import encode
from sonofetal.io.digests import digest_of
from sonofetal.io.loadsave import FilePath
from sonofetal.io.names import REPORT_FILE, RESULT_FILE, RESULTS_TABLE
from sonofetal.io.table import table_text
from sonofetal.progress import Progress, notice
from sonofetal.report.page import results_page
from sonofetal.runner import age_check
from sonofetal.runner.draft import Draft, Setback, draft
from sonofetal.runner.job import Job, Task
from sonofetal.runner.matching import Match, identify_old
from sonofetal.runner.placing import follow, place
from sonofetal.runner.workers import in_parallel
from sonofetal.study.edits import CORRECTIONS, Edits
from sonofetal.study.folder import ResultsFolder, opened
from sonofetal.study.listing import Study
from sonofetal.study.reading import Remembered
from sonofetal.study.result import Result, stored_options
from sonofetal.study.table import table_of

_KILLED = "its worker died on it repeatedly, most likely for lack of memory. Run again with fewer `workers=`."


def run(
    job: Job,
    scans: Sequence[ScanRef],
    output: FilePath,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
) -> Study:
    """The results of these scans. Those that still hold are not redone.

    Corrections and decisions are taken in for the whole folder, which the table covers too.
    """
    with opened(Path(output)) as folder:
        current = Run(folder, job, workers, scheduler, progress)
        matches = place(folder, scans, job.pipeline, progress)
        current.confirm_ages(matches)
        current.predict(matches)
        current.measure_edited()
        current.finish()
        return Study.found_in(folder.path, (folder.results[match.scan.case] for match in matches))


def measure_again(
    job: Job,
    output: Path,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
    remembered: Remembered | None = None,
) -> Study:
    """All of a folder's results, up to date with its corrections and decisions. Nothing is predicted."""
    with opened(output, remembered) as folder:
        current = Run(folder, job, workers, scheduler, progress)
        for result in identify_old(folder.results, [], folder.sources).values():
            folder.amend(result)
        current.measure_edited(restore_files=True)
        current.finish()
        return Study.found_in(output, (folder.results[case] for case in sorted(folder.results)))


class Run:
    """One job's work in a folder that is open."""

    def __init__(
        self, folder: ResultsFolder, job: Job, workers: int | None, scheduler: str | None, progress: Progress
    ) -> None:
        folder.claim(job.command, job.pipeline.kind.name, has_report=job.pipeline.page is not None)
        self._folder = folder
        self._root = folder.path.resolve()
        self._job = job
        self._workers = workers
        self._scheduler = scheduler
        self._progress = progress
        self._done: set[str] = set()
        self._problems: list[str] = []
        """With corrections. They are reported together, once all else is done."""

    def confirm_ages(self, matches: Sequence[Match]) -> None:
        """Stop if a column that was taken for the age does not fit the heads, before any result has it."""
        for doubt, doubted in age_check.by_doubt(matches, self._job.pipeline.kind).items():
            waiting = [match for match in doubted if not self._is_predicted(match)]
            heads = age_check.heads_of(filter(self._is_predicted, doubted), self._folder.results)
            while waiting and len(heads) < age_check.SAMPLE:
                step = ceil(len(waiting) / age_check.SAMPLE)
                sample = waiting[::step]
                del waiting[::step]
                tasks = [self._task(age_check.without_age(match)) for match in sample]
                self._work(self._job, tasks, "checking ages")
                heads += age_check.heads_of(filter(self._is_predicted, sample), self._folder.results)
            age_check.check(doubt, heads)

    def predict(self, matches: Sequence[Match]) -> None:
        tasks = []
        for match in matches:
            task = self._task(match)
            earlier = task.earlier
            if earlier is not None and not match.sha256 and earlier.provenance.scan.sha256:
                notice(
                    f"{earlier.case}: {match.scan.path} is missing or cannot be read. "
                    "Its earlier result is kept."
                )
            elif earlier is not None and self._holds(earlier, task):
                scan = match.scan
                amended = earlier.with_provenance(
                    listed=scan.listed, defaults=dict(scan.defaults), study=scan.study
                )
                self._folder.amend(amended.with_fields(manifest=scan.passed_on))
                self._done.add(earlier.case)
            else:
                tasks.append(task)
        for setback in self._work(self._job, tasks, self._job.command):
            notice(f"{setback.case}: its earlier result is kept. {setback.message}")

    def measure_edited(self, among: Collection[str] | None = None, *, restore_files: bool = False) -> None:
        """The cases that are not yet done and whose corrections have changed, each read as it was before."""
        folder = self._folder
        tasks = []
        for case in sorted(set(folder.results if among is None else among) - self._done):
            result = folder.results[case]
            edits = self._edits(result)
            is_edited = not edits.are_measured(result)
            if not is_edited and not (restore_files and folder.missing_files(case)):
                continue
            scan = folder.sources.scan_of(result)
            if scan is not None:
                scan = folder.sources.coded(scan)
                follow(folder, case, scan)
                result = folder.results[case]
                digest = folder.sources.digest(scan)
                tasks.append(
                    Task(scan, result.source, digest, result.fingerprint, self._root / case, result, edits)
                )
            elif is_edited:
                self._problems.append(
                    f"{folder.path / case}: its correction cannot be measured, as its scan {result.source} "
                    f"is missing or changed. Put it back, or run `sonofetal {result.command}` "
                    "on its new place into this folder."
                )
        for setback in self._work(replace(self._job, predict=None), tasks, "measure"):
            self._problems.append(
                f"{folder.path / setback.case}: cannot be measured again. {setback.message}"
            )

    def finish(self) -> None:
        folder = self._folder
        folder.settle()
        results = [folder.results[case] for case in sorted(folder.results)]
        table = table_of(self._job.pipeline.kind, results)
        folder.work.write(RESULTS_TABLE, encode(table_text(table.columns, table.rows)))
        if self._job.pipeline.page:
            folder.work.write(
                REPORT_FILE,
                encode(results_page(self._job.pipeline.page, results, table, folder.decisions.notes)),
            )
        if (folder.path / CORRECTIONS).is_dir() and CORRECTIONS not in folder.results:
            self._problems.append(
                f"{folder.path / CORRECTIONS}: corrections belong in their case's folder. Move them."
            )
        self.raise_problems()

    def raise_problems(self) -> None:
        if self._problems:
            advice = "Each correction and each earlier result is left as it was, and all else is up to date."
            raise UsageError("\n".join([*self._problems, advice]))

    def _fingerprint(self, match: Match) -> str:
        scan = match.scan
        return digest_of(
            match.sha256,
            stored_options(scan.reading),
            scan.given.get("pixel_mm"),
            self._folder.sources.annotation_digest(scan),
            self._job.settings,
            __version__,
        )[:16]

    def _is_predicted(self, match: Match) -> bool:
        result = self._folder.results.get(match.scan.case)
        return result is not None and result.fingerprint == self._fingerprint(match)

    def _task(self, match: Match) -> Task:
        scan = match.scan
        sources = self._folder.sources
        earlier = self._folder.results.get(scan.case)
        fingerprint = self._fingerprint(match)
        if earlier is None:
            return Task(scan, sources.relative(scan.path), match.sha256, fingerprint, self._root / scan.case)
        return Task(
            scan,
            earlier.source,
            match.sha256,
            fingerprint,
            self._root / scan.case,
            earlier,
            self._edits(earlier),
        )

    def _holds(self, result: Result, task: Task) -> bool:
        provenance = result.provenance
        return (
            result.fingerprint == task.fingerprint
            and provenance.options == self._job.options
            and provenance.defaults | provenance.listed == task.scan.given
            and task.edits.are_measured(result)
            and not self._folder.missing_files(result.case)
        )

    def _edits(self, result: Result) -> Edits:
        edits = self._folder.edits(result.case)
        if ignored := sorted((edits.fields or {}).keys() - set(result.kind.editable_fields)):
            notice(
                f"{self._folder.path / result.case / RESULT_FILE}: the change to {', '.join(ignored)} is no "
                "correction, and does not reach the table."
            )
        return edits

    def _work(self, job: Job, tasks: Sequence[Task], stage: str) -> list[Setback]:
        """Commit each task's result. Gives the setbacks that are not a correction's fault."""
        setbacks = []
        calls = [(job, task, self._folder.drafts) for task in tasks]
        if calls:
            self._progress(stage, 0, f"0 of {len(calls)}")
        outcomes = in_parallel(draft, calls, self._workers, self._scheduler, partial(draft, failure=_KILLED))
        for done, outcome in enumerate(outcomes, 1):
            if isinstance(outcome, Draft):
                self._commit(outcome)
            elif outcome.is_bad_correction:
                self._problems.append(outcome.message)
                self._done.add(outcome.case)
            else:
                setbacks.append(outcome)
            self._progress(stage, done / len(calls), f"{done} of {len(calls)}")
        return setbacks

    def _commit(self, outcome: Draft) -> None:
        result = outcome.result
        earlier = self._folder.results.get(result.case)
        self._folder.commit(outcome.folder, result, outcome.plan, outcome.corrected_ns)
        self._done.add(result.case)
        for message in (*outcome.notices, *(_changes(earlier, result) if earlier else ())):
            notice(message)


def _changes(earlier: Result, result: Result) -> list[str]:
    """What a user would want to hear about a result that has replaced another."""
    then = earlier.provenance
    now = result.provenance
    messages = []
    if then.scan.sha256 != now.scan.sha256 and then.scan.voxel_digest not in ("", now.scan.voxel_digest):
        messages.append(
            f"{result.case}: its file now holds another scan, whose result replaces the earlier one."
        )
    for name, record in now.corrections.items():
        if record != then.corrections.get(name):
            messages.append(f"{result.case}: adopted {CORRECTIONS}/{name}.")
    if then.corrections and not now.corrections:
        messages.append(f"{result.case}: its corrections were removed, so it is the prediction again.")
    return messages
