"""Handing studies over."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from milcore.study import Study, open_study


def export_study(
    study: Study | str | PathLike[str],
    out: str | PathLike[str],
    *,
    model_only: bool = False,
    reviews: bool = False,
    recalibrations: Sequence[str] | None = None,
    with_encoder: bool = True,
) -> Path:
    """Pack a study into one zip, and return its path.

    Args:
        study: A study, its folder or its name.
        out: The zip to write. It must not exist.
        model_only: Leave out every patient's data.
        reviews: Add the verdicts, notes and flags.
        recalibrations: Saved ones to add, by centre. By default all for a whole study, and none for a model.
        with_encoder: Add the encoder's weights if they came from a file.
    """
    from milcore.home import exchange

    opened = study if isinstance(study, Study) else open_study(str(study))
    chosen = exchange.named_recalibrations(opened, recalibrations, model_only=model_only)
    exchange.prepare_export(
        opened, model_only=model_only, reviews=reviews, recalibrations=chosen, with_encoder=with_encoder
    ).save(Path(out))
    return Path(out)


def import_study(file: str | PathLike[str], *, name: str | None = None) -> Study:
    """Check an exported study, and add it to the home folder.

    Args:
        file: The zip.
        name: Its name here, by default the sender's. No study is ever replaced.
    """
    from milcore.home import exchange
    from milcore.imaging import Source

    return exchange.import_study(Source.from_path(Path(file)), name).study
