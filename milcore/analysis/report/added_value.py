"""The report's account of the clinical variables and existing scores, and of what the model adds to them."""

from collections.abc import Sequence

from milcore.analysis import odds_ratios
from milcore.analysis.added_value_result import AddedValue, gains_table, sides_table
from milcore.analysis.figures.added_value import gains_figure
from milcore.analysis.report.document import Block, Figure, ReportTable, Section
from milcore.analysis.report.scope import Scope
from milcore.mil.clinical import ClinicalModels, describe
from milcore.mil.clinical.description import description_table
from milcore.mil.methods import method_title, validation_title
from milcore.words import in_words


def added_value_section(scope: Scope, results: Sequence[AddedValue]) -> Section:
    """It has no blocks if there is nothing to compare with."""
    blocks: list[Block] = []
    for number, result in enumerate(results, 1):
        suffix = f"-{number}" if len(results) > 1 else ""
        place = f"{validation_title(result.validation)}. " if result.validation else ""
        caption = f"{place}Paired gains over {result.known}, with 95% intervals."
        blocks += [
            f"{place}{result.sentence} {result.test_sentence}",
            ReportTable(
                f"side-by-side{suffix}",
                f"{place}The model beside {result.known}, on the same cases, with 95% intervals.",
                sides_table(result),
            ),
            ReportTable(f"gains{suffix}", caption, gains_table(result), result.notes),
        ]
        if len(result.gains) > 1:
            blocks.append(Figure(f"gains{suffix}", caption, gains_figure(result)))
    if models := _models(scope):
        # The remarks quote cells, and a report is meant to be passed around.
        described = describe(scope.cases.rows, models.variables)
        read = description_table(described).drop(columns="Remarks")
        set_aside = tuple(note for description in described for note in description.notes)
        ratios = odds_ratios.table(models)
        blocks += [
            ReportTable("clinical-variables", "How the clinical variables were read.", read, set_aside),
            ReportTable(
                "odds-ratios", "Odds ratios of the two models that use them.", ratios, (odds_ratios.NOTE,)
            ),
        ]
    return Section("Added value", blocks, ("22", "23a") if models else ("23a",))


def clinical_methods_sections(scope: Scope, results: Sequence[AddedValue]) -> list[Section]:
    sections = []
    if (models := _models(scope)) and scope.dataset.study:
        ridge = scope.dataset.study.manifest.recipe.optimiser == "ridge"
        sections.append(
            Section("Clinical variables", [_fitting(models, ridge=ridge)], ("9b", "11", "12b", "12c"))
        )
    if results:
        sections.append(Section("Added value", [_comparing(results)], ("12e",)))
    return sections


def _models(scope: Scope) -> ClinicalModels | None:
    study = scope.dataset.study
    used = {"clinical", "combined"} & set(scope.methods)
    return study.manifest.clinical if study and used else None


def _fitting(models: ClinicalModels, *, ridge: bool) -> str:
    sentences = [
        f"The clinical model was a ridge logistic regression on {in_words(list(models.names))}.",
        "Numbers and the ranks of ordered categories were standardised, and each other category had an "
        "indicator.",
    ]
    if skewed := [each.name for each in models.variables if each.skewed]:
        sentences.append(f"For {in_words(skewed)}, log(1 + x) was taken first.")
    source = "inner folds of the training data" if ridge else "the tuning fold"
    sentences += [
        "A missing value was replaced by the training mean. Means, scales and the penalty (by log loss on "
        "five inner folds) were fitted within each training fold.",
        f"The combined model added the logit of {method_title(models.image_method)}, and was fitted on "
        f"logits that were held out from the image model ({source}).",
    ]
    if not ridge:
        sentences.append("Its penalty pulled the variables' coefficients towards the clinical model's.")
    return " ".join(sentences)


def _comparing(results: Sequence[AddedValue]) -> str:
    known = in_words(list(dict.fromkeys(each.known for each in results)))
    widened = any(each.test.p_value != each.test.plain_p_value for each in results)
    sentences = [
        f"The model was set beside {known} on the cases that had both.",
        "Added value was tested once, by Wald's test of the model's held-out logit in a logistic regression "
        "that also held what was already known.",
    ]
    if any(not (result.score or result.given_risk_only) for result in results):
        sentences.append("Each clinical variable entered that regression with its own terms.")
    if any(result.test.firth for result in results):
        sentences.append("With few events for each term, or under separation, the regression was Firth's.")
    if widened:
        sentences.append("For cross-validated risks, its standard error was multiplied by √2.")
    sentences.append(
        "Gains in AUROC, Brier score and net benefit were estimated by a paired bootstrap of the patients, "
        "and not tested (Pepe et al., 2013)."
    )
    sentences += dict.fromkeys(each.score.note for each in results if each.score)
    return " ".join(sentences)
