"""`milcore predict`"""

import math
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Table

import milcore
from milcore.cli.console import AsJson, Home, StudyName, out, print_json, warn
from milcore.cli.import_options import CohortOptions, with_options
from milcore.cli.studies import announce, follow
from milcore.errors import MilcoreError
from milcore.locations import user_studies

if TYPE_CHECKING:
    from milcore.api.prediction import RegionPrediction


@with_options(CohortOptions)
def predict(
    study: StudyName,
    paths: Annotated[
        list[Path], typer.Argument(help="One case's files, folders or zips; or a cohort table.")
    ],
    choices: "milcore.ImportChoices",
    values: Annotated[
        list[str] | None,
        typer.Option("--value", metavar="NAME=VALUE", help="A clinical value of the case, such as age=57."),
    ] = None,
    recalibration: Annotated[
        str | None,
        typer.Option(metavar="CENTRE", help="A saved one's centre, 'all', or 'none' for raw risks."),
    ] = None,
    regions: Annotated[
        list[str] | None,
        typer.Option("--region", metavar="FILE=L,T,R,B", help="A box round a file's lesion, in its pixels."),
    ] = None,
    folder: Annotated[
        Path | None, typer.Option("--out", help="With a table: where to save; the home folder by default.")
    ] = None,
    as_json: AsJson = False,
    home: Home = None,
) -> None:
    """Score files as one case, or validate the study's locked models on a cohort table."""
    from milcore.study.recalibrations import RAW
    from milcore.tables.workbooks import TABLE_SUFFIXES

    opened = milcore.open_study(study)
    if len(paths) == 1 and paths[0].suffix.lower() in TABLE_SUFFIXES:
        if values or regions or recalibration not in (None, RAW):
            raise MilcoreError(
                "--value, --region and --recalibration apply to one case. A cohort table gives its values "
                "in its columns, and is scored with raw risks. Leave them out."
            )
        name = f"{paths[0].stem}-{datetime.now():%m%d-%H%M%S}-by-{opened.name}"
        result = follow(milcore.validate, opened, paths[0], folder or user_studies() / name, choices=choices)
        return print_json(_cohort_document(result)) if as_json else announce(result)
    if folder or choices != milcore.ImportChoices():
        raise MilcoreError(
            "--out, --positive and the other options for reading a table apply to a cohort table. Leave them "
            "out to score one case."
        )
    prediction = milcore.predict(
        opened,
        paths,
        values=_values(values or [], opened),
        recalibration=recalibration,
        regions=_regions(regions or []),
    )
    return print_json(_case_document(prediction)) if as_json else _print_case(prediction, opened)


def _values(pairs: list[str], study: "milcore.Study") -> dict[str, str]:
    from milcore.tables.names import split_option

    names = study.manifest.clinical.names if study.manifest.clinical else ()
    values: dict[str, str] = {}
    for pair in pairs:
        name, value = split_option(pair, names)
        if value is None or name in values:
            raise MilcoreError(
                f"'--value {pair}' will not do. Give each variable once, as in --value age=57."
            )
        values[name] = value
    return values


def _regions(pairs: list[str]) -> dict[str, list[tuple[float, float, float, float]]]:
    regions: dict[str, list[tuple[float, float, float, float]]] = {}
    for pair in pairs:
        file, _, numbers = pair.rpartition("=")
        try:
            left, top, right, bottom = map(float, numbers.split(",") if file else ())
        except ValueError as error:
            raise MilcoreError(
                f"'--region {pair}' will not do. Give the file, and its box's left, top, right and bottom in "
                "pixels, as in --region scan.png=120,80,260,190."
            ) from error
        regions.setdefault(file, []).append((left, top, right, bottom))
    return regions


def _region_in_words(region: "RegionPrediction") -> str:
    from milcore.mil.finder import FOUND_FROM

    box = ",".join(map(str, region.box))
    return f"{box} (given)" if region.given else box if region.presence >= FOUND_FROM else "none found"


def _case_document(prediction: "milcore.Prediction") -> dict[str, object]:
    methods: dict[str, dict[str, object]] = {
        method: {"probability": risk, "fold_probabilities": prediction.fold_probabilities[method]}
        for method, risk in prediction.probabilities.items()
    }
    for method, zone in prediction.zones.items():
        methods[method] |= {"zone": zone, "thresholds": asdict(prediction.thresholds[method])}
    for method, classes in prediction.classes.items():
        methods[method]["classes"] = classes
    images = [
        {key: value for key, value in asdict(image).items() if key != "classes" or value}
        for image in prediction.images
    ]
    document: dict[str, object] = {"methods": methods, "images": images, "warnings": prediction.warnings}
    document["lead"] = prediction.lead
    if prediction.values:
        document["values"] = [asdict(value) for value in prediction.values]
        document |= {"contrast": prediction.contrast} if prediction.contrast else {}
    if prediction.recalibration:
        document["recalibration"] = prediction.recalibration
        for method, entry in methods.items():
            entry["raw_probability"] = prediction.raw_probabilities[method]
    return document


def _cohort_document(study: "milcore.Study") -> dict[str, object]:
    from milcore.study.thresholds import cohort_thresholds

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


def _print_case(prediction: "milcore.Prediction", study: "milcore.Study") -> None:
    from milcore.analysis.percent import format_rule, format_shares
    from milcore.mil.methods import method_title
    from milcore.stats.triage import ZONE_TITLES

    risks = Table("Method", f"Risk of {study.manifest.label_names[1]}", "Fold models", box=box.SIMPLE_HEAD)
    for method in sorted(prediction.probabilities, key=lambda method: method != prediction.lead):
        risk, folds = prediction.probabilities[method], prediction.fold_probabilities[method]
        title = method_title(method) + (" (lead)" if method == prediction.lead else "")
        raw = f" (raw {prediction.raw_probabilities[method]:.1%})" if prediction.recalibration else ""
        risks.add_row(title, f"{risk:.1%}{raw}", f"{min(folds):.1%} to {max(folds):.1%}")
    # One image has all of the attention by definition, which says nothing.
    heads = list(prediction.images[0].attention)[:1] if len(prediction.images) > 1 else []
    headers = [f"Attention ({method_title(head)})" for head in heads]
    headers += ["Lesion (left, top, right, bottom)"] if prediction.images[0].region else []
    images = Table("Image", "Probability", *headers, box=box.SIMPLE_HEAD)
    for image in prediction.images:
        shares = [f"{share:.1%}" for share in (image.probability, *(image.attention[h] for h in heads))]
        images.add_row(image.name, *shares, *([_region_in_words(image.region)] if image.region else []))
    out.print(risks)
    if prediction.classes:
        classes = Table("Class", f"Risk by {method_title(prediction.lead)}", box=box.SIMPLE_HEAD)
        own = prediction.classes[prediction.lead]
        for row in zip(
            own, format_shares(list(own.values()), study.manifest.outcome.is_positive), strict=True
        ):
            classes.add_row(*row)
        out.print(classes)
    for method, zone in prediction.zones.items():
        rule = format_rule(prediction.thresholds[method])
        out.print(f"{ZONE_TITLES[zone]}, by {method_title(method)}. Its saved thresholds {rule}.")
    if prediction.recalibration:
        out.print(f"These risks are recalibrated. {prediction.recalibration}")
        out.print("For raw risks, add --recalibration none.")
    if prediction.values:
        of = " of {} to {},".format(*prediction.contrast) if prediction.contrast else ""
        values = Table("Variable", "Value", f"Odds{of} against the average patient's", box=box.SIMPLE_HEAD)
        for value in prediction.values:
            entry, odds = study.dictionary[value.name], math.exp(value.contributions["clinical"])
            values.add_row(entry.title, entry.value(value.value), f"× {odds:.2f}")
        out.print(values)
    out.print(images, "Image probabilities and attention are not diagnoses. For research use only.")
    warn(prediction.warnings)
