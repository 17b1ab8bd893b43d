"""What clinicians made of cohort cases. Only changes are stored, and none is ever overwritten."""

import json
import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, partial

import pandas as pd

from milcore.cases.review.database import fetch, insert, next_time, write_transaction
from milcore.cases.review.history import SAME_RISK, Call, Change, Review, Verdict, describe, signed
from milcore.errors import MilcoreError
from milcore.outcome import with_neither
from milcore.study import Study

LONGEST_NOTE = 10_000
OF_STUDY = "study IN (SELECT value FROM json_each(?))"
"""With `ids_of(study)`, the rows stored under any of a study's builds."""


def ids_of(study: Study) -> str:
    return json.dumps(study.manifest.ids)


def reviews(study: Study) -> dict[str, Review]:
    """Load, by bag, those of every case with a history."""
    return _load(study, OF_STUDY, ids_of(study))


def review(study: Study, bag: str) -> Review:
    return _load(study, f"{OF_STUDY} AND bag = ?", ids_of(study), bag).get(bag, Review())


def statuses(study: Study, method: str, validation: str, threshold: float | None = None) -> dict[str, str]:
    """Sum up, by bag, each review that holds anything, for a list of this method's calls."""
    calls = _calls(study, method, validation, threshold)
    summaries = {bag: saved.summary(calls.get(bag)) for bag, saved in reviews(study).items()}
    return {bag: summary for bag, summary in summaries.items() if summary}


def sentences(study: Study, bag: str, call: Call) -> list[str]:
    """Word all that stands in a case's review, the verdict on `call` first."""
    saved = review(study, bag)
    own, label_names = saved.verdict_on(call), study.manifest.label_names
    verdicts = sorted(saved.verdicts, key=lambda change: change is not own)
    said = [signed(describe(change, label_names), change) for change in (*verdicts, *saved.notes)]
    if flagged := ", ".join(str(image + 1) for image in saved.flagged):
        said.insert(len(verdicts), f"Flagged images: {flagged}.")
    return said


def set_verdict(study: Study, bag: str, verdict: Verdict | None, call: Call, *, author: str = "") -> None:
    """Give or withdraw the verdict on one call. Those on the case's other calls stay."""
    judged = {name: getattr(call, name) for name in ("method", "validation", "risk", "threshold")}
    judged["left_out"] = json.dumps(sorted(map(int, call.left_out)))
    judged["view"] = json.dumps(study.manifest.label_names) if study.manifest.classes else None
    _append(study, bag, author, [{"field": "verdict", "value": verdict or "", **judged}])


def write_note(study: Study, bag: str, note: str, *, replaces: str | None = None, author: str = "") -> str:
    """Add a note beside the others, or in place of the one whose key it `replaces`. Returns its own key."""
    if len(note) > LONGEST_NOTE:
        raise MilcoreError(f"Shorten the note to {LONGEST_NOTE:,} characters.")
    return _append(study, bag, author, [{"field": "note", "value": note.strip(), "replaces": replaces}])[0]


def set_flags(study: Study, bag: str, flags: dict[int, bool], *, author: str = "") -> None:
    """Flag or unflag images by their place in the bag, from 0. The others stay as they are."""
    rows = study.rows(bag)
    if unknown := [image for image in flags if not 0 <= image < rows.stop - rows.start]:
        raise MilcoreError(f"Case '{bag}' has no image {unknown[0] + 1}. Choose one from its filmstrip.")
    changes = [
        {"field": "flag", "value": "flagged" if on else "", "image": int(image)}
        for image, on in flags.items()
    ]
    _append(study, bag, author, changes)


def held_out(study: Study, method: str, validation: str) -> pd.DataFrame:
    """Give `risk` and `threshold` by bag, or no rows if the study has no such risks."""
    rows = study.predictions.query("method == @method and validation == @validation").set_index("id")
    threshold = rows.get("threshold", study.manifest.thresholds.get(method))
    return pd.DataFrame({"risk": rows["probability"], "threshold": threshold})


def _append(study: Study, bag: str, author: str, changes: Sequence[Mapping[str, object]]) -> list[str]:
    study.rows(bag)  # Refuses an unknown case.
    keys = [secrets.token_hex(8) for _ in changes]
    with write_transaction() as db:
        at = next_time(db, f"review_changes WHERE {OF_STUDY} AND bag = ?", ids_of(study), bag)
        origin = {"study": study.manifest.id, "build": study.manifest.build, "author": author.strip()}
        for key, change in zip(keys, changes, strict=True):
            insert(db, "review_changes", {"key": key, "bag": bag, "at": at, **origin, **change})
    return keys


def _load(study: Study, condition: str, *values: str) -> dict[str, Review]:
    histories: dict[str, list[Change]] = defaultdict(list)
    calls = cache(partial(_calls, study))
    for row in fetch(f"SELECT * FROM review_changes WHERE {condition} ORDER BY at, id", *values):
        change = Change(
            row["key"], row["field"], row["value"], row["author"],
            datetime.fromisoformat(row["at"]), image=row["image"], replaces=row["replaces"],
            call=_call(study, row, calls) if row["field"] == "verdict" else None,
        )  # fmt: skip
        if row["bag"] in study.bag_sizes and (change.image or 0) < study.bag_sizes[row["bag"]]:
            histories[row["bag"]].append(change)
    return {bag: Review(tuple(history)) for bag, history in histories.items()}


def _call(study: Study, row: sqlite3.Row, calls: Callable[[str, str], Mapping[str, Call]]) -> Call:
    method, risk = row["method"], row["risk"]
    if row["build"]:
        earlier = "" if row["build"] == study.manifest.build else row["build"]
        left_out, view = (tuple(json.loads(row[name] or "[]")) for name in ("left_out", "view"))
        sides = with_neither(view) if view else study.manifest.label_names
        other_view = None if sides == study.manifest.label_names else sides
        return Call(method, row["validation"], risk, row["threshold"], left_out, earlier, other_view)
    # An older milcore stored the method and the risk alone. If the study still gives that risk, it is known.
    known = filter(None, (calls(method, name).get(row["bag"]) for name in study.manifest.validations))
    nearest = min(known, key=lambda call: abs(call.risk - risk), default=None)
    if nearest and abs(nearest.risk - risk) <= SAME_RISK:
        return replace(nearest, risk=risk)
    return Call(method, "", risk, None, earlier_build=row["study"])


def _calls(study: Study, method: str, validation: str, threshold: float | None = None) -> dict[str, Call]:
    risks = held_out(study, method, validation)
    return {bag: Call(method, validation, risk, threshold or own) for bag, risk, own in risks.itertuples()}
