"""What the commands say about a study that they have just saved."""

from typing import TYPE_CHECKING

from milcore.cli.console import err, out

if TYPE_CHECKING:
    from milcore.study import Study


def announce(study: "Study") -> None:
    from rich.markdown import Markdown

    from milcore.analysis.card import results_section
    from milcore.study import remember_study

    remember_study(study.folder)
    for note in study.manifest.left_out:
        err.print(f"Left out {note}", soft_wrap=True)
    out.print(Markdown(results_section(study.card)))
    for warning in study.manifest.warnings:
        err.print(f"Warning: {warning}", soft_wrap=True)
    out.print(
        f"Saved {study.folder}. Run `milcore app` and choose '{study.name}' to review it.", soft_wrap=True
    )
