"""Keeping what follows from a dataset, so that a changed selection computes only what is new."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import streamlit as st

from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.series import Series
from milcore.mil.clinical.scores import Score
from milcore.study import Study

T = TypeVar("T")


@dataclass(frozen=True)
class Cache:
    key: str
    """Changes whenever the dataset's content may have."""
    private: bool
    """An uploaded table, and all that follows from it, stays with its session and goes when that ends."""

    def __call__(self, function: Callable[..., T], *arguments: Any, **options: Hashable) -> T:
        signature = (function.__module__, function.__name__, [_identity(each) for each in arguments], options)
        remember = _private_results if self.private else _shared_results
        return remember(f"{self.key}{signature!r}", lambda: function(*arguments, **options))

    def rows(self, name: Hashable, compute: Callable[[], T]) -> T:
        """For selected rows. They are large where results are small, so they have a limit of their own."""
        return (_private_rows if self.private else _shared_rows)(f"{self.key}{name!r}", compute)


def _identity(argument: object) -> object:
    if isinstance(argument, Series):
        return argument.title, argument.digest
    if isinstance(argument, Score):
        return argument.variable.name, argument.direction, argument.cutoff
    return argument.name if isinstance(argument, Study | PredictionSet) else argument


@st.cache_resource(max_entries=8, show_spinner=False)
def _shared_rows(key: str, _compute: Callable[[], T]) -> T:
    return _compute()


@st.cache_resource(max_entries=4, show_spinner=False, scope="session")
def _private_rows(key: str, _compute: Callable[[], T]) -> T:
    return _compute()


@st.cache_resource(max_entries=400, show_spinner=False)
def _shared_results(key: str, _compute: Callable[[], T]) -> T:
    return _compute()


@st.cache_resource(max_entries=150, show_spinner=False, scope="session")
def _private_results(key: str, _compute: Callable[[], T]) -> T:
    return _compute()
