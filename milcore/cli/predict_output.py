"""What `milcore predict` prints."""

import math
from dataclasses import asdict
from typing import Any

from rich.table import Table

from milcore.analysis.percent import format_rule, format_shares
from milcore.api.prediction import Prediction, RegionPrediction
from milcore.cli import console
from milcore.cli.console import out
from milcore.mil.finder import FOUND_FROM
from milcore.mil.methods import method_title
from milcore.stats.triage import ZONE_TITLES
from milcore.study import Study
from milcore.study.thresholds import cohort_thresholds


def case_document(prediction: Prediction) -> dict[str, object]:
    document = {
        "methods": {method: _method_entry(prediction, method) for method in prediction.probabilities},
        "images": [
            {key: value for key, value in asdict(image).items() if key != "classes" or value}
            for image in prediction.images
        ],
        "warnings": prediction.warnings,
        "lead": prediction.lead,
    }
    if_used = {
        "values": list(map(asdict, prediction.values)),
        "contrast": prediction.contrast if prediction.values else (),
        "recalibration": prediction.recalibration,
    }
    return {**document, **{key: value for key, value in if_used.items() if value}}


def _method_entry(prediction: Prediction, method: str) -> dict[str, object]:
    entry: dict[str, object] = {
        "probability": prediction.probabilities[method],
        "fold_probabilities": prediction.fold_probabilities[method],
    }
    if prediction.recalibration:
        entry["raw_probability"] = prediction.raw_probabilities[method]
    if method in prediction.zones:
        entry |= {"zone": prediction.zones[method], "thresholds": asdict(prediction.thresholds[method])}
    if prediction.classes:
        entry["classes"] = prediction.classes[method]
    return entry


def cohort_document(study: Study) -> dict[str, object]:
    saved = {method: cohort_thresholds(study, method) for method in study.all_methods}
    outcome = study.manifest.outcome

    def entry(row: dict[Any, Any]) -> dict[str, object]:
        found, thresholds = {"probability": row["probability"]}, saved[row["method"]]
        if thresholds:
            found["zone"] = thresholds.zone(row["probability"])
        if outcome.has_many:
            found["classes"] = dict(zip(outcome.classes, map(row.get, outcome.risk_columns), strict=True))
        return found

    by_bag: dict[str, dict[str, object]] = {}
    for row in study.predictions[["id", "method", "probability", *outcome.risk_columns]].to_dict("records"):
        by_bag.setdefault(row["id"], {})[row["method"]] = entry(row)
    bags = [{"id": bag, "methods": methods} for bag, methods in by_bag.items()]
    return {"study": str(study.folder), "bags": bags, "warnings": study.manifest.warnings}


def print_case(prediction: Prediction, study: Study) -> None:
    out.print(_risks_table(prediction, study))
    if own := prediction.classes.get(prediction.lead):
        shares = format_shares(list(own.values()), study.manifest.outcome.is_positive)
        headers = ["Class", f"Risk by {method_title(prediction.lead)}"]
        out.print(console.table(headers, zip(own, shares, strict=True)))
    for method, zone in prediction.zones.items():
        rule = format_rule(prediction.thresholds[method])
        out.print(f"{ZONE_TITLES[zone]}, by {method_title(method)}. Its saved thresholds {rule}.")
    if prediction.recalibration:
        out.print(f"These risks are recalibrated. {prediction.recalibration}")
        out.print("For raw risks, add --recalibration none.")
    if prediction.values:
        out.print(_values_table(prediction, study))
    out.print(_images_table(prediction))
    out.print("Image probabilities and attention are not diagnoses. For research use only.")
    console.warn(prediction.warnings)


def _risks_table(prediction: Prediction, study: Study) -> Table:
    rows = []
    for method in sorted(prediction.probabilities, key=lambda method: method != prediction.lead):
        risk, folds = prediction.probabilities[method], prediction.fold_probabilities[method]
        title = method_title(method) + (" (lead)" if method == prediction.lead else "")
        raw = f" (raw {prediction.raw_probabilities[method]:.1%})" if prediction.recalibration else ""
        rows.append([title, f"{risk:.1%}{raw}", f"{min(folds):.1%} to {max(folds):.1%}"])
    return console.table(["Method", f"Risk of {study.manifest.label_names[1]}", "Fold models"], rows)


def _values_table(prediction: Prediction, study: Study) -> Table:
    rows = []
    for value in prediction.values:
        entry, odds = study.dictionary[value.name], math.exp(value.contributions["clinical"])
        rows.append([entry.title, entry.value(value.value), f"× {odds:.2f}"])
    of = " of {} to {},".format(*prediction.contrast) if prediction.contrast else ""
    return console.table(["Variable", "Value", f"Odds{of} against the average patient's"], rows)


def _images_table(prediction: Prediction) -> Table:
    images = prediction.images
    columns = {
        "Image": [image.name for image in images],
        "Probability": [f"{image.probability:.1%}" for image in images],
    }
    # One image has all of the attention by definition, which says nothing.
    if len(images) > 1 and (method := next(iter(images[0].attention), None)):
        columns[f"Attention ({method_title(method)})"] = [
            f"{image.attention[method]:.1%}" for image in images
        ]
    if lesions := [_region_in_words(image.region) for image in images if image.region]:
        columns["Lesion (left, top, right, bottom)"] = lesions
    return console.table(columns, zip(*columns.values(), strict=True))


def _region_in_words(region: RegionPrediction) -> str:
    box = ",".join(map(str, region.box))
    if region.given:
        return f"{box} (given)"
    return box if region.presence >= FOUND_FROM else "none found"
