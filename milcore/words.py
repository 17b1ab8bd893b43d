"""Counts, lists and names, as people write and sort them."""

import re
from collections.abc import Iterable, Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(fewest: int, most: int, noun: str) -> str:
    """`2 to 6 images`, or `1 image`."""
    return counted(most, noun) if fewest == most else f"{fewest:,} to {counted(most, noun)}"


def listing(values: Iterable[object], *, limit: int = 6, width: int = 60, last: str = "and") -> str:
    """`'a', 'b' and 3 more`, for messages."""
    values = values if isinstance(values, list) else list(values)
    quoted = ["'" + re.sub("[\x00-\x1f]", " ", str(value)[:width]) + "'" for value in values[:limit]]
    if len(values) > limit:
        quoted.append(f"{len(values) - limit:,} more")
    return in_words(quoted, last=last)


def natural_key(name: str) -> list[tuple[str, int]]:
    """Sorts IM2 before IM10, whatever the case."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,18})", name.casefold())]


def in_words(parts: Sequence[str], *, last: str = "and") -> str:
    """A, B and C."""
    return f" {last} ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def shortened(name: str, width: int) -> str:
    """Cut in the middle, since long names often differ only at their ends."""
    if len(name) <= width:
        return name
    tail = width // 3
    return f"{name[: width - tail - 1].rstrip()}…{name[-tail:].lstrip()}"
