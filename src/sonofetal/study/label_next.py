"""Which of a placenta model's scans would teach it the most."""

from collections.abc import Sequence

import numpy as np

from sonofetal.study.result import Result


def label_next(results: Sequence[Result]) -> dict[str, int]:
    """By case, from 1: the scans that nobody has labelled or decided on, the most useful first.

    Those in which the model finds nothing lead. The rest go by the sum of their ranks in two orders: the most
    doubted first, and the least like any labelled scan first.
    """
    waiting = [
        result
        for result in results
        if result.command == "placenta"
        and result.provenance.prediction
        and not (result.is_vouched_for or result.decision or result.seen_in_training)
    ]
    missed = [result for result in waiting if "no placenta was found" in result.reason]
    scored = [result for result in waiting if result.value("doubt") is not None]
    orders = [[-result.value("doubt"), result.value("similarity")] for result in scored]
    ranks = np.reshape(orders, (-1, 2)).argsort(axis=0, kind="stable").argsort(axis=0).sum(axis=1)
    ordered = missed + [scored[number] for number in ranks.argsort(kind="stable")]
    return {result.case: place for place, result in enumerate(ordered, 1)}
