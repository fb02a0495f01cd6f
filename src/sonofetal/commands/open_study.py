"""A results folder in Python."""

from pathlib import Path

from sonofetal.errors import UsageError
from sonofetal.io.loadsave import FilePath
from sonofetal.keywords import checks_keywords
from sonofetal.pipelines.stored import current_results
from sonofetal.progress import Progress, silent
from sonofetal.study.listing import Study


@checks_keywords
def open_study(results: FilePath, *, progress: Progress = silent) -> Study:
    """All the results of a folder, with its corrections and decisions as they stand.

    Parameters
    ----------
    results : path
        The folder is written to only if it has corrections that are yet to be measured.

    Examples
    --------
    >>> pandas.DataFrame(open_study("out").table())  # doctest: +SKIP
    """
    found = current_results(Path(results), progress)
    if not found:
        raise UsageError(f"{results}: holds no results. Give the output folder of a run.")
    return Study.found_in(Path(results), found)
