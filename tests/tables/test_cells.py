import pytest

from milcore.tables.cells import as_filter


@pytest.mark.parametrize("typed", ["12,5", "1.25E+01", "1,25e+01", "1.250E+01", "１２．５"])
def test_a_carried_number_has_one_spelling(typed):
    assert as_filter([typed, "19.0", "5E-02", ""]) == ["12.5", "19", "0.05", ""]


@pytest.mark.parametrize("code", ["12E3", "2.02401E+11", "Ｂ１"])
def test_a_code_that_looks_like_a_number_stays_as_typed(code):
    assert as_filter([code, "7"]) == [code, "7"]
