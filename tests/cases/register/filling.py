"""Entries with made-up risks, for a register that needs no scoring."""

from datetime import date, timedelta

import numpy as np
from scipy.special import expit

from milcore.cases.register.entry import Entry, Pictures
from milcore.cases.review.database import insert, write_transaction


def entry(study, code, risk=0.3, day="2026-03-06", **more):
    by_class = dict(zip(study.manifest.label_names, (1 - risk, risk), strict=True))
    return Entry(
        code=code, patient=code, date=day, method=study.lead, build=study.manifest.build, images=2,
        risks={method: {"raw": by_class, "shown": by_class} for method in study.all_methods},
        thresholds={"positive": dict.fromkeys(study.all_methods, 0.5), "triage": None}, **more,
    )  # fmt: skip


def pictures(seed):
    code = np.random.default_rng(seed).bytes(32).hex()
    return Pictures((code[:16],), (code,))


def fill(register, count, *, odds=1.0, pending=0, seed=0):
    """Write a year of cases in one transaction. From 2 July their true odds are multiplied by `odds`."""
    random, names = np.random.default_rng(seed), register.study.manifest.label_names
    logits = random.normal(-0.7, 1.5, count)
    labels = random.random(count) < expit(logits + np.log(odds) * (np.arange(count) >= count / 2))
    calls = logits + labels + random.normal(0, 1, count) > 0
    signed = {"author": "", "at": "2026-01-01T00:00:00+00:00"}
    with write_transaction() as db:
        for n, (risk, label, call) in enumerate(
            zip(expit(logits), labels.tolist(), calls.tolist(), strict=True)
        ):
            day = date(2025, 1, 1) + timedelta(365 * n // count)
            row = entry(register.study, f"R{n:05}", risk, day.isoformat(), call=names[call]).row | signed
            row |= {"register": register.keys[0], "code_key": f"r{n:05}", "blinding": "call"}
            number = insert(db, "register_entries", row | {"simulated": register.is_demo})
            if n < count - pending:
                insert(
                    db, "register_outcomes", {"entry": number, "outcome": names[label], "reason": ""} | signed
                )
    return labels, expit(logits)
