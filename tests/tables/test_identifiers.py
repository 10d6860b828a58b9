import uuid

import numpy as np
import pandas as pd
import pytest

from gaussleak.tables.identifiers import is_identifier, person_column

GIVEN = ["Maria", "Kofi", "John", "Aiko", "Priya", "Sven", "Omar", "Ingrid", "Tariq", "Lucia"]
FAMILY = ["Okafor", "Smith", "Tanaka", "Berg", "Haddad", "Novak", "Garcia", "Dubois"]
NAMES = [f"{given} {family}" for given in GIVEN for family in FAMILY]
COUNTRIES = [
    *("France", "Jordan", "Georgia", "Chad", "New Zealand", "United States", "Peru", "Costa Rica"),
    *("Japan", "South Africa", "Kenya", "Mali", "El Salvador", "San Marino", "India", "Sri Lanka"),
]

IDENTIFIERS = {
    "repeated names": lambda rng, n: rng.choice(NAMES, n),
    "names with titles": lambda rng, n: rng.choice(
        [f"{family}, Mr. {i}" for family in FAMILY for i in "ABC"], n
    ),
    "numbered people": lambda rng, n: [f"Patient_{i}" for i in rng.integers(40, size=n)],
    "emails": lambda rng, n: [f"a{i}@example.org" for i in rng.integers(40, size=n)],
    "IP addresses": lambda rng, n: [f"192.0.2.{i}" for i in rng.integers(40, size=n)],
    "street addresses": lambda rng, n: [f"{i} Mill Road" for i in rng.integers(40, size=n)],
    "hashes": lambda rng, n: rng.choice([str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(40)], n),
    "row numbers": lambda rng, n: rng.permutation(n) + 1000,
    "eight digits": lambda rng, n: rng.integers(10**7, 10**8, n),
    "eight digits with gaps": lambda rng, n: np.append(rng.integers(10**8, size=n), np.nan),
    "repeated eight digits": lambda rng, n: np.repeat(rng.integers(10**7, 10**8, n), 5),
    "a year and a serial": lambda rng, n: rng.integers(2019, 2024, n) * 10**5 + rng.integers(20_000, size=n),
    "eighteen digits": lambda rng, n: rng.integers(10**17, 10**18, n),
}
DESCRIPTIONS = {
    "incomes": lambda rng, n: rng.lognormal(10.5, 0.7, n).round(),
    "incomes in a small unit": lambda rng, n: rng.lognormal(17, 0.7, n).round(),
    "round prices": lambda rng, n: rng.integers(10**4, 10**5, n) * 1000,
    "even amounts": lambda rng, n: rng.integers(20_000, 900_000, n),
    "balances": lambda rng, n: rng.integers(-(10**8), 10**8, n),
    "hair colours": lambda rng, n: rng.choice([f"{i} {j}" for i in "abcde" for j in ("Brown", "Blond")], n),
    "towns": lambda rng, n: rng.choice(["St. Paul", "San Jose", "Santa Ana", "St John", *COUNTRIES[:6]], n),
    "countries": lambda rng, n: rng.choice(COUNTRIES, n),
    "postcodes": lambda rng, n: rng.integers(10_000, 99_999, n),
    "postal districts": lambda rng, n: [f"SW{i} 1AA" for i in rng.integers(20, size=n)],
    "jobs": lambda rng, n: [f"job {i}" for i in rng.integers(30, size=n)],
    "Unix seconds": lambda rng, n: rng.integers(15 * 10**8, 17 * 10**8, n),
    "Unix milliseconds": lambda rng, n: rng.integers(15 * 10**11, 17 * 10**11, n),
    "times": lambda rng, n: pd.to_datetime(rng.integers(10**9, size=n), unit="s"),
    "dates": lambda rng, n: (
        pd.to_datetime(rng.integers(300, size=n), unit="D").strftime("%Y%m%d").astype(int)
    ),
}


@pytest.mark.parametrize("rows", [300, 5000])
@pytest.mark.parametrize("kind", [*IDENTIFIERS, *DESCRIPTIONS])
def test_identifiers_are_told_from_descriptions_without_a_header(kind, rows):
    values = (IDENTIFIERS | DESCRIPTIONS)[kind](np.random.default_rng(0), rows)
    assert is_identifier(pd.Series(values)) == (kind in IDENTIFIERS)


@pytest.mark.parametrize(
    "header", ["name", "Last Name", "patient", "customerID", "user_name", "SEQN", "emp_no", "name_last"]
)
def test_a_header_shows_an_identifier(header):
    assert is_identifier(pd.Series(np.arange(600) % 20, name=header))
    assert not is_identifier(pd.Series(np.arange(600) % 3, name=header))


@pytest.mark.parametrize("header", ["country_name", "store_id", "paid", "patient_age", "users"])
def test_other_headers_show_none(header):
    assert not is_identifier(pd.Series(np.arange(600) % 20, name=header))


@pytest.mark.parametrize(
    ("header", "named"),
    [("price_cents", False), ("annualSalary", False), ("hospital_number", True), ("candidate", True)],
)
def test_a_header_tells_long_amounts_from_codes(header, named):
    values = np.random.default_rng(0).integers(10**7, 10**8, 500)
    assert is_identifier(pd.Series(values, name=header)) == named


@pytest.mark.parametrize(
    ("header", "named"), [("brand", False), ("account_owner", True), ("sales_staff", True)]
)
def test_a_header_tells_brands_from_names(header, named):
    assert is_identifier(pd.Series(NAMES * 5, name=header)) == named


@pytest.mark.parametrize("visits", [2, 30])
@pytest.mark.parametrize("written", [int, "w{}".format])
@pytest.mark.parametrize("share", [0.5, 0.1])
def test_a_constant_label_shows_a_person_column(visits, written, share):
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(200), visits))
    codes = (rng.random(200) < share).astype(int)[who]
    table = pd.DataFrame({"ward": who // 4, "x": list(map(written, who)), "notes": [[]] * len(who)})
    assert person_column(table, codes) == "x"
    assert person_column(table, rng.permutation(codes)) is None


def test_an_identifier_that_repeats_is_a_person_column_whatever_the_label():
    codes = np.random.default_rng(0).integers(2, size=600)
    assert person_column(pd.DataFrame({"patient": np.arange(600) // 3}), codes) == "patient"
    assert person_column(pd.DataFrame({"patient": np.arange(600)}), codes) is None


def test_numbers_dealt_out_class_by_class_are_people_in_a_grouped_file():
    who = np.arange(600) // 10
    assert person_column(pd.DataFrame({"x": who}), (who < 30).astype(int)) == "x"


def test_columns_that_only_tell_the_label_are_not_people():
    rng = np.random.default_rng(0)
    codes = rng.integers(2, size=3000)
    table = pd.DataFrame(
        {
            "height": rng.normal(150 + 40 * codes, 5).round(),
            "job": [f"job {i}" for i in rng.geometric(0.5, len(codes)) * 2 + codes],
            "town": [f"town {i}" for i in rng.integers(50, size=len(codes)) + 10 * codes],
        }
    )
    assert person_column(table, codes) is None
