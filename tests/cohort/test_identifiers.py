import pandas as pd

from milcore.cohort import ImportChoices, read_cohort
from milcore.cohort.choices import Join
from milcore.cohort.predictions.reading import predictions_from_frame
from milcore.cohort.saving import cohort_table
from milcore.pipelines.jobs.job import training_job
from tests.cohort.files import write_scans

NUMBERS = range(6)
PRIVATE = {
    "Hospital #": [f"SECRET{n}" for n in NUMBERS],
    "Name of patient": "Jane Secret",
    "Patient DOB": "1961-04-23",
    "Ref": [f"secret{n}@example.org" for n in NUMBERS],
}
TABLE = pd.DataFrame(
    {"patient": [f"P{n}" for n in NUMBERS], "label": [0, 1] * 3, "Drug name": "letrozole", **PRIVATE}
)


def test_identifiers_of_every_table_are_named_and_reach_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    files = [f"P{n}_{view}.png" for n in NUMBERS for view in (1, 2)]
    write_scans(tmp_path, *files)
    TABLE.to_csv(tmp_path / "cohort.csv", index=False)
    scans = pd.DataFrame({"file": files, "Accession number": [f"SECRET-{name[:4]}" for name in files]})
    scans.to_csv(tmp_path / "scans.csv", index=False)

    cohort = read_cohort(tmp_path / "cohort.csv", ImportChoices(join=(Join(table=tmp_path / "scans.csv"),)))
    assert list(cohort.bags) == ["bag", "patient", "center", "label", "Drug name"]
    (note,) = (note for note in cohort.notes if "will not be kept" in note)
    assert all(f"'{header}'" in note for header in [*PRIVATE, "Accession number"])
    job = training_job("ours", cohort, {})
    written = b"".join(
        [cohort_table(cohort, tmp_path), *(path.read_bytes() for path in job.folder.iterdir())]
    )
    assert b"secret" not in written.lower() and b"1961-04" not in written


def test_identifiers_beside_predictions_are_named_and_dropped():
    predictions = predictions_from_frame(TABLE.assign(probability=[0.1, 0.4, 0.5, 0.8, 0.3, 0.9]))
    assert "Drug name" in predictions and not set(PRIVATE) & set(predictions)
    assert not predictions["center"].any()
    assert any("'Patient DOB'" in note for note in predictions.attrs["notes"])
