"""Memory while patches are cached and lesions are found, at ten times the papers' number of patients."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import psutil

import milcore
from benchmarks.speed import cohorts
from benchmarks.speed.measuring import Row, flat, tracked


def highest_memory(table: Path, settings: dict[str, object]) -> int:
    memory, process = [], psutil.Process()

    def watch(progress: milcore.Progress) -> None:
        if progress.stage in ("Encoding images", "Learning where to look", "Finding lesions"):
            memory.append(process.memory_info().rss)

    milcore.train(table, table.parent / "study", settings=settings, on_progress=watch)
    return max(memory)


def rows(scratch: Path) -> Iterator[Row]:
    settings, memory = cohorts.small_encoder(scratch) | {"validation": "kfold", "methods": "mil-mean"}, []
    for times in tracked("Training", (1, 10)):
        table = cohorts.write_files(cohorts.bags(times).assign(size=1), scratch / f"times-{times}")
        pd.read_csv(table).assign(region="8 8 24 24").to_csv(table, index=False)
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            memory.append(fresh.submit(highest_memory, table, settings).result())
    yield flat("Caching patches and finding lesions, at ten times the size", memory[1], memory[0])
