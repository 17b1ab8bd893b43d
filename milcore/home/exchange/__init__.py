"""Handing a study to a colleague as one zip: whole, or its models without any patient's data."""

from milcore.home.exchange.contents import Contents, Part
from milcore.home.exchange.exporting import (
    Export,
    exportable_recalibrations,
    named_recalibrations,
    prepare_export,
)
from milcore.home.exchange.importing import import_study, preview_import, proposed_name

__all__ = [
    "Contents",
    "Export",
    "Part",
    "exportable_recalibrations",
    "import_study",
    "named_recalibrations",
    "prepare_export",
    "preview_import",
    "proposed_name",
]
