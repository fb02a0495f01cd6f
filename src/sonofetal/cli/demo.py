from sonofetal.cli.console import announce_compiling, finish, progress_bars, say
from sonofetal.cli.options import Output


def demo(output: Output) -> None:
    """Simulate a few scans, run the pipelines and write the report."""
    from sonofetal.commands.demo import demo

    announce_compiling()
    with progress_bars() as progress:
        results = demo(output, progress=progress)
    say(f"Placenta report: {output / 'placenta' / 'report.html'}")
    finish(results, output)
