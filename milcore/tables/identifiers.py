"""Columns that identify a patient, known by their heading or by their cells.

Headings are known in English, German, French and Dutch. The whole heading must fit, so `Drug name`,
`Birth weight` and `Number of locules` are clinical.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import filterfalse, islice

import pandas as pd

from milcore.imaging.formats import IMAGE_SUFFIXES
from milcore.tables.cells import is_missing
from milcore.tables.headers import header_key
from milcore.words import listing

# The patterns for headings are of `header_key`s without accents.
_PERSON = (
    "(?:patiente?n?|patientin(?:nen)?|pat|pt|subject|participant|client|person|woman|mother|maternal|father"
    "|parent|child|baby|spouse|partner|guardian|nextofkin|nok|emergency|contact|proband|deelnemer)s?"
)
_OF = "(?:of|ofthe|du|de|dela|des|der|van|vande)?"
_NUMBER = "(?:number|num|nbr|no|nr|n|id|identifier|nummer|numero)"
_NAME = (
    "(?:first|last|family|given|full|maiden|middle|birth|legal|preferred|christian|sur|fore|vor|nach"
    "|familien|geburts|voor|achter|familie|meisjes|roep|volledige|and|und|en|et)*(?:names?|naam|namen)"
    "|(?:et)?(?:pre)?noms?(?:de(?:famille|naissance|jeunefille)|complet)?|[fl]name"
    "|initials|initialen|initiales|voorletters|nextofkin"
)
_BIRTH = (
    "dob|ddn|born(?:on)?|neele|nele|geboren(?:am|op)?|geb(?:am|dat|datum)|birthd?t|brthdtc?"
    "|(?!age).*(?:birthdate|birthday|dateo?f?birth|geburts(?:datum|tag)|date?d?e?naissance|geboortedatum).*"
)
_CONTACT = (
    "(?:home|street|postal|mailing|residential|email|ip)?(?:address|adresse|adres)(?:line|postale)?"
    "|anschrift|street|strasse|straat|rue|hausnummer|huisnummer|wohnort|woonplaats|hometown"
    "|(?:home|residential)?(?:postcode|postalcode|zipcode|zip)|plz|postleitzahl|codepostal|e?mail|courriel"
    f"|(?:home|work|mobile|cell)?(?:phone|telephone|telefon|telefoon|tel|handy|fax){_NUMBER}?"
    f"|numerodetelephone|(?:contact|mobile|gsm){_NUMBER}"
)
_REGISTERS = (
    "mrn|urn|ssn|nhs|nhi|bsn|insz|niss|ahv|accession|medicalrecord|socialsecurity|passport"
    "|burgerservice|rijksregister|(?:study|series|sop)(?:instance)?uid"
)
_PERSONAL_NUMBER = (
    f"(?:hospital|hosp|local|{_NUMBER})?(?:{_REGISTERS}){_NUMBER}?"
    f"|(?:national(?:insurance|health|identity)?|(?:health)?insurance|healthcard|medicare|chi|ni|personal"
    f"|(?:kranken|sozial)?versich(?:erten|erungs)|verzekerings|polis){_NUMBER}"
    f"|{_NUMBER}{_OF}(?:securitesociale|secu|registrenational)"
)
# These number the patient or her record in one table, and the centres or her biopsies in another.
_RECORD = (
    f"(?:{_PERSON}|hospital|hosp|clinic|chart|casenotes?|healthrecord|ehr|emr|epr|pas|pacs|ris|unit|mr|acc"
    "|account|admission|encounter|episode|lab|specimen|biopsy|pathology|histology|histo|fall|aufnahme"
    "|krankenhaus|akten|dossier|sejour|hopital|ziekenhuis|opname|ead|epd)+"
)
_RECORD_NUMBER = re.compile(f"{_RECORD}(?:record)?{_NUMBER}+|{_NUMBER}(?:d|{_OF}){_RECORD}|ipp|nir")
_PERSONAL = re.compile(
    f"(?:{_PERSON})*(?:{_NAME}|{_BIRTH}|{_CONTACT}|{_PERSONAL_NUMBER})+(?:{_OF}{_PERSON})?\\d?"
)
_LONGEST_HEADING = 60

_CELL = re.compile(
    r"[^@\s]+@[^@\s]+\.\w+"  # an email address
    r"|(?:\+\d{2}|\(?0\d\)?)(?:[ .()-]{0,2}\d){8,12}(?<!\.(?:19|20)\d\d)"  # a telephone number
    r"|\(\d{3}\) ?\d{3}-\d{4}"
    r"|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}"  # a British postcode
    r"|\d{3}-\d{2}-\d{4}|\d{3}[ -]\d{3}[ -]\d{4}|\d\d\.\d\d\.\d\d-\d{3}\.\d\d"  # US, NHS and Belgian numbers
    r"|[12]\.\d+(?:\.\d+){5,}"  # a DICOM UID
    r"|[^\W\d_]{2}[^\d^]*\^[^\W\d_]\D*"  # a DICOM name
    r"|(?:Mrs?|Ms|Miss|Frau|Herr|Mme|Mevr|Mevrouw|Dhr)\.? [A-Z]\D+"
)
_SERIAL = re.compile(r"(?!(?:19|20)\d\d[01]\d[0-3]\d(?:\d{4}|\d{6})?$)[A-Z]{0,3}\d{7,}(?<!000)")
_ANSWER_OR_MEASUREMENT = re.compile(
    r"[01yn]|yes|no|true|false|(un)?checked|ja|nein|nee|oui|non|-?\d{1,3}[.,]\d\d?", re.IGNORECASE
)
_FILE_NAME = re.compile(f".+(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})", re.IGNORECASE)
_SHORT_CODE = re.compile(r"\D*(?:\d\D*){0,3}")
_SAMPLE = 200
_MOSTLY = 0.75


def identifying_columns(cells: pd.DataFrame, patients: pd.Series | None = None) -> list[str]:
    """Find the columns of names, birth dates, contact details and record numbers.

    `patients` says whose each row is. Without it, each row is taken for another patient's.
    """
    people = len(cells) if patients is None else patients.nunique()
    columns = zip(cells.columns, cells.to_numpy(dtype=object, na_value="").T.tolist(), strict=True)
    return [header for header, column in columns if _identifies(header, column, people)]


def is_personal(header: str) -> bool:
    """Tell whether the heading rules out a pseudonym, as `MRN` does and `Patient number` does not."""
    pseudonym = re.fullmatch(f"{_PERSON}{_NUMBER}|{_NUMBER}{_OF}{_PERSON}", key := _key(header))
    return not pseudonym and bool(_PERSONAL.fullmatch(key) or _RECORD_NUMBER.fullmatch(key))


def dropped_note(headers: Sequence[str]) -> str:
    return f"{listing(headers, limit=len(headers))} may identify patients, and will not be kept."


def _identifies(header: str, cells: Iterable[object], people: int) -> bool:
    values = filterfalse(is_missing, map(str, dict.fromkeys(cells)))
    sample, key = list(islice(values, _SAMPLE)), _key(header)

    def mostly(pattern: re.Pattern[str]) -> bool:
        too_many = math.ceil((1 - _MOSTLY) * len(sample))
        return len(list(islice(filterfalse(pattern.fullmatch, sample), too_many))) < too_many

    if mostly(_ANSWER_OR_MEASUREMENT) or mostly(_FILE_NAME):
        return False
    if _PERSONAL.fullmatch(key):
        return True
    is_shared = 0 < len(sample) + sum(1 for _ in values) <= people / 2
    if _RECORD_NUMBER.fullmatch(key):
        return not (is_shared and mostly(_SHORT_CODE))
    # Counts and measurements vary in length, or are rounded.
    is_serial = not is_shared and len(set(map(len, sample))) == 1 and mostly(_SERIAL)
    return is_serial or mostly(_CELL)


def _key(header: str) -> str:
    letters = unicodedata.normalize("NFKD", header_key(header.replace("#", "no")))
    return letters.encode("ascii", "ignore").decode() if len(letters) <= _LONGEST_HEADING else ""
