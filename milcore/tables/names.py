"""Finding the column that a user means, and splitting options whose names hold `=` or a comma."""

import re
from collections.abc import Collection, Iterator, Sequence

from milcore.tables.cells import fold, letters

_UNIT = re.compile(r"\s\((?!table|column)[^()=]*\)$")


def matching(name: str, names: Collection[str]) -> str | None:
    """Find `name` whatever the case, the spaces and the punctuation: `birads` finds `BI-RADS`.

    Failing that, `age` and `Age (years)` find each other, if no third name differs only by such a unit.
    """

    def bare(text: str) -> str:
        return letters(text) or text

    if alike := [other for other in names if bare(other) == bare(name)]:
        return name if name in alike else alike[0]
    near = [
        other
        for other in names
        if bare(_UNIT.sub("", other)) == bare(name) or bare(other) == bare(_UNIT.sub("", name))
    ]
    return near[0] if len(near) == 1 else None


def split_option(text: str, names: Collection[str] = ()) -> tuple[str, str | None]:
    """Split `NAME=VALUE` after the longest of `names` that it opens on, or else at `=` outside brackets."""
    text = text.strip()
    known = {fold(name) for name in names}
    signs = [place for place, letter in enumerate(f"{text}=") if letter == "="]
    named = [place for place in reversed(signs) if fold(text[:place]) in known]
    outside = [place for place in signs if not re.search(r"[(\[][^)\]]*$", text[:place])]
    end = next(iter(named + outside), signs[0])
    return text[:end].strip(), text[end + 1 :].strip() if end < len(text) else None


def split_list(text: str) -> list[str]:
    """Split at the commas outside round brackets."""
    return [part.strip() for part in re.findall(r"(?:\([^()]*\)|[^,])+", text) if part.strip()]


def rejoined(parts: Sequence[str], cells: Collection[str]) -> Iterator[str]:
    """Put together again what a list's commas split, such as `2,5-5`, unless each part is a cell too."""
    known = {fold(cell).replace(", ", ","): cell for cell in cells}
    rest = list(parts)
    while rest:
        joins = [
            rest[:length] for length in range(len(rest), 1, -1) if fold(",".join(rest[:length])) in known
        ]
        taken = next((join for join in joins if not known.keys() >= set(map(fold, join))), rest[:1])
        yield known[fold(",".join(taken))] if len(taken) > 1 else taken[0]
        del rest[: len(taken)]
