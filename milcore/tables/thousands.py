"""`61.200` and `61,200`, which mean one thing or the other by the rest of their file."""

import pandas as pd

from milcore.tables.headers import named_for

_SAMPLED_ROWS = 1000


def without_thousands_marks(cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """With notes. Only where other numbers show that the file's decimal mark is the other one."""
    sample = cells.head(_SAMPLED_ROWS).drop(columns=named_for(cells.columns, "image"))
    values = pd.Series(pd.unique(sample.to_numpy().ravel()), dtype=str)
    decimal = [mark for mark in ".," if _shows_decimal_mark(values, mark)]
    if len(decimal) != 1:
        return cells, []
    mark = "," if decimal == ["."] else "."
    grouped, plain = _grouped(mark), rf"-?\d{{1,3}}([{decimal[0]}]\d+)?|\D*"
    headers = [
        header
        for header in sample.columns
        if sample[header].str.fullmatch(grouped).any()
        and cells[header].str.fullmatch(f"{grouped}|{plain}").all()
    ]
    cells, notes = cells.copy(), []
    for header in headers:
        typed = cells[header][cells[header].str.fullmatch(grouped)]
        cells.loc[typed.index, header] = typed.str.replace(mark, "")
        notes.append(f"column '{header}': {typed.iloc[0]} was read as {cells[header][typed.index[0]]}.")
    return cells, notes


def _grouped(mark: str) -> str:
    other = "," if mark == "." else "."
    return rf"-?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{other}]\d+)?"


def _shows_decimal_mark(values: pd.Series, mark: str) -> bool:
    numbers = values[values.str.fullmatch(rf"-?\d*[{mark}]\d+")]
    return not numbers.str.fullmatch(_grouped(mark)).all()
