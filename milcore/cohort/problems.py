"""What an import or an audit finds wrong."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from milcore.errors import MilcoreError
from milcore.words import counted

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Problem:
    kind: str
    message: str
    severity: Severity = "error"
    """An error costs the cohort a row or a file, or would make its results wrong."""
    leave_out: tuple[str, ...] = ()
    """Patients without whom the problem would be gone, where that is the user's decision."""
    leave_out_files: tuple[str, ...] = ()
    """Likewise, files."""


def briefly(problems: Sequence[Problem]) -> tuple[str, ...]:
    """The messages, but no more than three of a kind."""
    by_kind = defaultdict(list)
    for problem in problems:
        by_kind[problem.kind].append(problem.message)
    for messages in (messages for messages in by_kind.values() if len(messages) > 3):
        messages[3:] = [f"And {len(messages) - 3:,} more like it: `milcore check` lists them all."]
    return tuple(message for messages in by_kind.values() for message in messages)


def refuse_errors(problems: Sequence[Problem], *hints: str) -> None:
    errors = [problem.message for problem in problems if problem.severity == "error"]
    if len(errors) > 3:
        errors[3:] = [f"And {counted(len(errors) - 3, 'more problem')}: `milcore check` lists them all."]
    if errors:
        raise MilcoreError("\n".join([*errors, *hints]))
