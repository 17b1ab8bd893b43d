"""From a table of predictions to results and tidy tables, for the pages, the report and the command line.

The table is long: one row per bag, method and validation, with the columns `id`, `patient`, `center`, `fold`,
`method`, `validation`, `label` and `probability`, and optionally each row's own `threshold`.
"""

from milcore.analysis.evaluation import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
