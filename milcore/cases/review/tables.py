"""A study's reviews as tables, to download."""

import pandas as pd

from milcore.cases.review.history import Call, Change
from milcore.cases.review.reviews import reviews
from milcore.cases.review.wording import signed
from milcore.study import Study

_CALL_COLUMNS = ["method", "risk", "validation", "threshold", "call", "left_out_images", "build"]


def review_table(study: Study) -> pd.DataFrame:
    """A row per reviewed case as it stands, and a further one for each further call that was judged."""
    rows = []
    for bag, each in reviews(study).items():
        if not each.summary(None):
            continue
        last, notes = each.history[-1], each.notes
        common = {
            "case": bag,
            "flagged_images": _names(study, bag, *each.flagged),
            "note": notes[0].value if len(notes) == 1 else "\n\n".join(signed(n.value, n) for n in notes),
            "last_author": last.author,
            "last_changed": last.at.isoformat(),
        }
        verdicts = [
            {"verdict": verdict.value, **_judged(study, bag, verdict.call)} for verdict in each.verdicts
        ]
        rows += [common | verdict for verdict in verdicts or [{}]]
    columns = ["case", "verdict", *_CALL_COLUMNS, "flagged_images", "note", "last_author", "last_changed"]
    return _labelled(study, pd.DataFrame(rows, columns=columns))


def history_table(study: Study) -> pd.DataFrame:
    """A row per change, oldest first."""
    rows = [_change(study, bag, change) for bag, each in reviews(study).items() for change in each.history]
    table = pd.DataFrame(rows, columns=["case", "field", "value", "image", *_CALL_COLUMNS, "author", "at"])
    return _labelled(study, table.sort_values("at", kind="stable"))


def _change(study: Study, bag: str, change: Change) -> dict[str, object]:
    return {
        "case": bag,
        "field": change.field,
        "value": change.value,
        "image": "" if change.image is None else _names(study, bag, change.image),
        "author": change.author,
        "at": change.at.isoformat(),
        **_judged(study, bag, change.call),
    }


def _judged(study: Study, bag: str, call: Call | None) -> dict[str, object]:
    if call is None:
        return {}
    return vars(call) | {
        "call": "" if call.positive is None else study.manifest.label_names[call.positive],
        "left_out_images": _names(study, bag, *call.left_out),
        "build": "earlier" if call.earlier_build else "current",
    }


def _labelled(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(study=study.name, simulated=int(study.manifest.simulation is not None))


def _names(study: Study, bag: str, *images: int) -> str:
    names = study.images["name"].iloc[study.rows(bag)]
    return "; ".join(name for place, name in enumerate(names) if place in images)
