"""How the clinical models were fitted, and how added value was judged, for the methods of a report."""

from collections.abc import Iterator, Sequence

from milcore.analysis.blocks import Section
from milcore.analysis.gains import AddedValue
from milcore.analysis.sections.added_value import comparisons
from milcore.analysis.selected import Selected
from milcore.mil.clinical.models import ClinicalModels
from milcore.mil.methods import method_title
from milcore.words import in_words


def clinical_sections(selected: Selected) -> Iterator[Section]:
    if (study := selected.dataset.study) and (models := study.manifest.clinical):
        text = _fitting(models, ridge=study.manifest.recipe.optimiser == "ridge")
        yield Section("Clinical variables", [text], ("9b", "11", "12b", "12c"))
    if results := comparisons(selected):
        yield Section("Added value", [_comparing(results)], ("12e",))


def _fitting(models: ClinicalModels, *, ridge: bool) -> str:
    sentences = [
        f"The clinical model was a ridge logistic regression on {in_words(list(models.names))}.",
        "Numbers and the ranks of ordered categories were standardised, and each other category had an "
        "indicator.",
    ]
    if skewed := [variable.name for variable in models.variables if variable.skewed]:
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
    known = in_words(list(dict.fromkeys(result.known for result in results)))
    widened = any(result.test.p_value != result.test.plain_p_value for result in results)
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
    sentences += dict.fromkeys(result.score.note for result in results if result.score)
    return " ".join(sentences)
