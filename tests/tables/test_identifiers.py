import pandas as pd
import pytest

from milcore.tables.identifiers import identifying_columns, is_personal

ROWS = range(30)
IDENTIFYING = """
Hospital number; Patient MRN; Patient DOB; Name of patient; Accession number; Postcode; Name; patient_name;
Patient's name; PatientName; Pt. name; Surname; First name; Last Name, First Name; Initials; Mother's name;
Next of kin; D.O.B.; DOB (dd/mm/yyyy); Date of birth; PatientBirthDate; birth_dt; Hosp No.; Hospital #; MRN;
MRN number; Medical record no; NHS Number; CHI number; SSN; Social Security Number; AccessionNumber; Acc. No;
Accession; Chart number; Case note number; Hospital patient ID; Patient ID; Pathology number; Lab no; ZIP;
Post code; Postal code; Patient postcode; Address; Address line 1; Home address; Telephone; Mobile number;
Phone no.; E-mail address; Contact number; StudyInstanceUID; Name (clinic); Nachname; Vorname; Patientenname;
Name des Patienten; Geburtsdatum; Geb.-Datum; Fallnummer; Patientennummer; Versichertennummer; PLZ; Straße;
Nom du patient; Prénom; Nom et prénom; Date de naissance; N° de dossier; Numéro de sécurité sociale; IPP;
Code postal; Téléphone; Achternaam; Naam patiënt; Geboortedatum; Patiëntnummer; BSN; Rijksregisternummer;
Woonplaats; Dossiernummer
"""
CLINICAL = """
Hospital; Hospital name; Drug name; Scanner name; File name; Number of locules; Lesion number; Visit number;
Birth weight; Number of births; Birth year; Age from DOB; Age (from date of birth); Initial size; Mobility;
Hospital stay; Days in hospital; Postmenopausal; Postcode deprivation decile; Scan date; Study ID; record_id;
Sonographer; Pathology; Histology; Chi square; mRNA; Nominal dose; Nodes; Patient age; Patient weight; Unit;
Geburtsgewicht; Anzahl Geburten; Nombre de loges; Geboortegewicht; Aantal; Lab value; Addressed; Mobile
"""


def headings(text):
    return [heading.strip() for heading in text.split(";")]


def identifies(heading, values, patients=None):
    return identifying_columns(pd.DataFrame({heading: list(values)}, dtype=str), patients) == [heading]


@pytest.mark.slow
def test_a_heading_tells_an_identifier_from_a_clinical_column_of_a_like_name():
    values = [f"{n}" for n in ROWS]
    assert [heading for heading in headings(IDENTIFYING) if not identifies(heading, values)] == []
    assert [heading for heading in headings(CLINICAL) if identifies(heading, values)] == []


@pytest.mark.parametrize(
    "cell",
    [
        "jane{:02}@example.org", "+44 20 7946 00{:02}", "07700 9000{:02}", "(202) 555-01{:02}", "N{} 1AA",
        "078-05-11{:02}", "943 476 59{:02}", "85.07.30-033.{:02}", "1.2.840.113619.2.55.{}", "DOE^JANE",
        "Mrs Jane Doe", "RX48213{:02}", "7719235{:02}",
    ],
)  # fmt: skip
def test_cells_give_an_identifier_away_under_any_heading(cell):
    assert identifies("Ref", ["", "NA", *(cell.format(n + 1) for n in ROWS)])


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-{:02}", "{:02}.03.2024", "{:02}.03.2024 10.30", "{:02}-03-2024 1030",
        "202401{:02}", "0.1234567890{}",
        "45{:02}000", "25{:02}17", "T{} N0", "1{:02} 250 000", "10^{}", "{} x 10^9", "+{:02}.5", "MS flare",
    ],
)  # fmt: skip
def test_dates_and_measurements_are_no_identifiers(cell):
    assert not identifies("Ref", [cell.format(n + 1) for n in ROWS])


def test_cells_can_clear_a_heading():
    assert not identifies("Name", [f"scan {n}.PNG" for n in ROWS])
    assert not identifies("Telephone", ["yes", "no"] * 15)
    assert not identifies("DOB", [n / 4 for n in ROWS])  # of a breath test
    assert not identifies("Hospital number", [n % 4 for n in ROWS])
    assert not identifies("Biopsy no", [n % 3 for n in ROWS])
    # As few values, but each is one patient's.
    assert identifies("Hospital number", [n % 4 for n in ROWS], pd.Series([f"P{n % 4}" for n in ROWS]))


def test_a_patient_number_may_be_a_pseudonym():
    assert list(filter(is_personal, ["Patient ID", "Patient number", "MRN", "Hospital number", "Name"])) == [
        "MRN",
        "Hospital number",
        "Name",
    ]


@pytest.mark.slow
def test_no_public_table_has_an_identifier(shared):
    tables = [*(shared / "data").glob("*/*.csv"), *(shared / "reference/statistics").glob("*.csv")]
    assert len(tables) > 5
    assert [name for path in tables for name in identifying_columns(pd.read_csv(path, dtype=str))] == []
