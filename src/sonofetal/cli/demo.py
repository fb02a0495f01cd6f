from sonofetal.cli.console import finish, progress_bars
from sonofetal.cli.options import Output


def demo(output: Output) -> None:
    """Simulate a few scans, run the pipelines and write the report."""
    from sonofetal.cohort.demo import demo

    with progress_bars() as progress:
        results = demo(output, progress=progress)
    finish(results, output)
