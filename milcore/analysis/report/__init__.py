"""A study's or a table's results as a report: one HTML file, with its figures and tables as files too."""

from milcore.analysis.report.files import PAGE, WORD, report_files, write_files, zipped
from milcore.analysis.report.scope import Scope

__all__ = ["PAGE", "WORD", "Scope", "report_files", "write_files", "zipped"]
