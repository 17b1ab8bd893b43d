"""Would a recalibration make the risks more trustworthy?"""

from dataclasses import replace

from milcore.analysis.blocks import Block, Note, Section, TableBlock
from milcore.analysis.recalibration import judge_recalibration
from milcore.analysis.sections.calibration import panels, verdict_table
from milcore.analysis.selected import Selected
from milcore.analysis.series import Series
from milcore.stats.recalibration import KIND_TITLES


def recalibration(selected: Selected) -> Section:
    raw, kind = judged(selected), selected.selection.trial
    judgement, shown = selected.cached(judge_recalibration, raw), {"Before": raw}
    if kind in judgement.recalibrated:
        shown[f"After: {KIND_TITLES[kind].lower()}"] = judgement.recalibrated[kind]
    series, titles = list(shown.values()), list(shown)
    subject = f"{selected.pooled(raw.title)}, before and after recalibration."
    caption = f"{selected.pooled(raw.title)}, under each kind of recalibration, with 95% intervals."
    about = {"method": raw.method, "validation": raw.validation, "recalibration": "as the rows say"}
    blocks: list[Block] = [
        *(Note(warning, warns=True) for warning in [judgement.warning(kind)] if warning),
        panels(selected, "recalibration", f"{subject} ", series, titles, parts="none"),
        replace(verdict_table(selected, "recalibration-verdicts", subject, series, titles), about=about),
        TableBlock("recalibration", caption, judgement.table, judgement.notes, about=about),
    ]
    return Section("Recalibration", blocks)


def judged(selected: Selected) -> Series:
    """Return the lead's raw risks, under the first of the chosen validations."""
    lead = selected.leads(selected.risks)[0]
    return next(series for series in selected.raw if series.title == lead.title)
