"""The model card that every study carries, written from its own settings and results."""

import re
from collections.abc import Sequence

from milcore.analysis import evaluate
from milcore.analysis.aggregates import cohort_size
from milcore.analysis.measures import format_estimate
from milcore.mil.clinical.models import ClinicalModels
from milcore.mil.clinical.variable import Variable
from milcore.mil.methods import method_title, validation_title
from milcore.outcome import CLASS
from milcore.study.folder import Study
from milcore.study.manifest import Manifest
from milcore.words import counted, in_words

_USES = "The methods Clinical and Combined use "
_MEASURES = {"auroc": "AUROC", "slope": "Calibration slope"}


def model_card(study: Study) -> str:
    sections = {
        "Use": _use(study),
        "Data": _data(study),
        "Model": _model(study),
        "Results": _results(study),
        "Limits": _limits(study),
    }
    body = "\n\n".join(f"## {title}\n\n{text}" for title, text in sections.items())
    return f"# {_plain(study.name)}\n\n{body}\n"


def current_card(study: Study, variables: Sequence[Variable] = ()) -> str:
    """Return the stored card with its variables, or with these, as the dictionary now words them."""
    variables = variables or (study.clinical.variables if study.clinical else ())
    titles = _plain(in_words([variable.entry.title for variable in variables]))
    lines = "".join(f"{_variable_line(variable)}\n" for variable in variables)
    card = re.sub(rf"(?<={_USES}).*?(?=\. (\*\*It was|For research))", lambda _: titles, study.card)
    return re.sub(r"(?m)(^- .*\. (Number|Categories|Ordered categories): .*\n?)+", lambda _: lines, card)


def _use(study: Study) -> str:
    negative, positive = map(_plain, study.manifest.label_names)
    text = f"Gives the risk that a case is {positive}, not {negative}, from its images."
    if (outcome := study.manifest.outcome).has_many:
        text = (
            f"Gives a case's risk of each class ({_plain(in_words(outcome.classes))}) from its images. The "
            f"risks sum to one, and the headline risk is that of {positive}."
        )
    if models := study.clinical:
        text += f" {_USES}{_plain(in_words(models.titles))}."
    if study.manifest.trained_on_simulation:
        text += " **It was trained on simulated images, and gives no valid risk for a real scan.**"
    return f"{text} For research use only: this is not a medical device."


def _data(study: Study) -> str:
    bags, sizes = study.bags, study.bag_sizes
    centres = bags["center"][bags["center"] != ""].nunique()
    counts = cohort_size(study).classes or {study.manifest.label_names[1]: bags["label"].sum()}
    return (
        f"{bags['patient'].nunique():,} {'simulated ' if study.manifest.simulation else ''}patients"
        f"{f' from {centres} centres' if centres > 1 else ''}: {len(bags):,} cases, of which "
        f"{in_words([f'{n:,} are {_plain(name)}' for name, n in counts.items()])}. {sizes.sum():,} images, "
        f"{sizes.min()} to {sizes.max()} a case (mean {sizes.mean():.1f})."
    )


def _model(study: Study) -> str:
    manifest, recipe = study.manifest, study.manifest.recipe
    freezing = {"frozen": "frozen", "partial": "partly fine-tuned", "trainable": "fine-tuned"}[
        recipe.freezing
    ]
    text = (
        f"Recipe {_plain(recipe.name)}, seed {recipe.seed}: the encoder {_plain(recipe.encoder)} "
        f"({'pretrained' if recipe.pretrained else 'random start'}, {freezing}) at "
        f"{recipe.preprocessing.size} px, with {counted(len(recipe.methods), 'method')}. "
        f"The lead method is {method_title(study.lead)}. `study.json` holds every setting."
    )
    if manifest.finds_lesions:
        text += (
            f" {outlines_in_words(manifest)} Each fold model learnt where to look from its own training "
            "patients' outlines, and uses the lesion that it finds beside the whole image. A held-out or new "
            "image needs no outline."
        )
    if manifest.trained_on:
        text += f" The models are those of study {manifest.trained_on}, applied unchanged to this cohort."
    return f"{text}\n\n{_variables(study.clinical, manifest.outcome.has_many)}" if study.clinical else text


def outlines_in_words(manifest: Manifest) -> str:
    assert manifest.outlines is not None
    lesions, empty = manifest.outlines.lesions, manifest.outlines.empty
    others = f", and {counted(empty, 'image')} marked as having none" if empty else ""
    return f"The development data had {counted(lesions, 'image')} with a lesion outlined{others}."


def _variables(models: ClinicalModels, multinomial: bool) -> str:
    return (
        f"Clinical is a ridge {'multinomial ' * multinomial}logistic regression on these variables, and "
        f"Combined adds the held-out logit{'s' * multinomial} of {method_title(models.image_method)}. The "
        "training average stands in for a missing value.\n\n"
        + "\n".join(map(_variable_line, models.variables))
    )


def _variable_line(variable: Variable) -> str:
    return f"- {_plain(variable.entry.title)}. {_plain(variable.understood_as)}"


def _results(study: Study) -> str:
    summary, outcome = study.manifest.summary, study.manifest.outcome
    measures = _MEASURES | ({"pdi": "Polytomous discrimination index"} if outcome.has_many else {})
    tables: dict[str, list[list[str]]] = {}
    for result in evaluate(study.predictions, measures=tuple(measures), summary=summary):
        header = [validation_title(result.validation), *measures.values()]
        rows = tables.setdefault(result.validation, [header, ["---"] * len(header)])
        rows.append(
            [method_title(result.method), *(format_estimate(result.metrics[name]) for name in measures)]
        )
    table = "\n\n".join("\n".join(f"| {' | '.join(row)} |" for row in rows) for rows in tables.values())
    how = "pooled, with 95% bootstrap intervals over patients"
    if summary == "fold-mean":
        how = "as means over folds, with 95% bootstrap intervals over folds"
    data = "simulated cases" if study.manifest.simulation else "cases"
    view = ""
    if outcome.has_many:
        present = study.bags[CLASS].nunique()
        classes = "all classes" if present == len(outcome.classes) else f"the {present} that have cases"
        view = (
            f" {_plain(outcome.in_words)} The AUROC and the slope are of that question. The index is over "
            f"{classes}, and is {1 / present:.3f} by chance."
        )
    return f"Held-out predictions for {len(study.bags):,} {data}, {how}.{view}\n\n{table}"


def _limits(study: Study) -> str:
    manifest = study.manifest
    limits = [
        *map(_plain, manifest.warnings),
        "An image's probability and attention weight are not a diagnosis of that image.",
        "Risks may not carry over to other scanners or populations. Check calibration locally first.",
    ]
    if not manifest.trained_on:
        limits.append(
            f"A new case is scored by the {len(manifest.model_folds)} fold models together. The results "
            "describe single fold models, so they hold only approximately for their average."
        )
    if manifest.recipe.class_weights:
        limits.append("Training weighted the rarer outcome up, which shifts predicted risks towards it.")
    return "\n".join(f"- {limit}" for limit in limits)


def _plain(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$])", r"\\\1", " ".join(text.split()))


def results_section(card: str) -> str:
    return card.partition("## Results\n\n")[2].partition("\n## ")[0]
