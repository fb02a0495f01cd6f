"""A misspelled keyword in a call of the API is a `UsageError` that names the right one."""

import inspect
from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from typing import ParamSpec, TypeVar

from sonofetal.errors import UsageError

P = ParamSpec("P")
T = TypeVar("T")


def checks_keywords(function: Callable[P, T]) -> Callable[P, T]:
    known = list(inspect.signature(function).parameters)

    @wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> T:
        for keyword in keywords:
            if keyword not in known:
                close = get_close_matches(keyword, known, n=1)
                remedy = f"Did you mean {close[0]}?" if close else f"It takes {', '.join(known)}."
                raise UsageError(f"{function.__name__}() has no option '{keyword}'. {remedy}")
        return function(*arguments, **keywords)

    return checked
