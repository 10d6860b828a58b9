"""The words in a column's header or values that show what it holds. They are mostly English."""

import re
from collections.abc import Hashable

import numpy as np

# One or two may be a colour or a place, like Brown.
FEWEST_NAMES = 4

_PERSON = (
    "person|patient|subject|participant|respondent|individual|customer|client|user|employee|student|member"
    "|applicant|author|speaker|donor|pupil|borrower|passenger|voter"
)
# These mean a person only before a word for a name or a number.
_HOLDER = (
    f"{_PERSON}|pat|pt|emp|cust|u?subj|household|hh|record|case|account|passport|ssn|mrn|nhs|owner|staff"
)
_NUMBER = "u?id|identifier|no|nr|num|number|key|ref"
_PART = "first|last|middle|full|given|family|maiden|sur|fore|nick|user|[fl]"
_PEOPLE = re.compile(
    rf"({_HOLDER})?(({_PART})?name|name({_PART}))|({_HOLDER})({_NUMBER})|({_PERSON})(code)?|[pu]?id|[ug]uid"
    rf"|ssn|mrn|seqn|({_PERSON})?((tele)?phone({_NUMBER})?|email(address)?)"
)
_ATTRIBUTE = re.compile(
    r"\b(amount|price|cost|value|salary|wage|pay|income|revenue|sale|profit|budget|balance|asset|debt|worth"
    r"|cent|usd|eur|gdp|population|count|total|size|byte|area|distance|weight|duration|band|range"
    r"|time|timestamp|date|day|year|unix|epoch|created|updated"
    r"|city|town|county|state|region|country|district|tract|zip|zipcode|postcode|postal|hospital|school"
    r"|product|brand|category|type|colou?r|degree|diagnosis|drug)(?:s|\d+)?\b"
)
_AMOUNT = r"age|height|weight|bmi|income|salary|wage|pay|price|amount|balance|score"
_CATEGORY = r"sex|gender|race|ethnicity|religion|status|group|label|class|city|country|region|job|occupation"
# An email, IP or street address, many digits, a hash, a phone or insurance number, "Mr Lee", "patient 7".
_CODE = re.compile(
    r"\S@\S|^(\d+\.){3}\d+$|^\d+ .+ (street|st|road|rd|avenue|ave|lane|drive)\b|\d{7}|\b[0-9a-f]{12,}\b"
    rf"|\d{{3}}\W{{1,2}}\d{{2,3}}\W\d{{4}}|\b(mrs?|ms|miss|dr)\.? \w|^({_HOLDER}|name|id)[\W_]*\d+$",
    re.IGNORECASE,
)
_COMMON_NAME = re.compile(
    r"(?<!st )(?<!st\. )(?<!saint )(?<!san )(?<!santa )"
    r"\b(adam|ahmed|aisha|alex|ali|alice|amanda|amy|ana|andrew|angela|ann[ae]?|anthony|ashley|ava|barbara|ben"
    r"|bob|brian|carlos|carol|charles|chloe|chris|christopher|daniel|david|dmitri|elena|elizabeth|emily|emma"
    r"|eric|ethan|eva|fatima|frank|george|grace|hannah|hans|helen|henry|isabella|ivan|jack|james|jane|jason"
    r"|jean|jennifer|jessica|john|jos[eé]|joseph|joshua|juan|julia|karen|kevin|laura|liam|linda|lisa|lucas"
    r"|luis|mar[ií]a|marie|mark|mary|matthew|mei|melissa|mia|michael|michelle|mohammed|nancy|noah|olga|oliver"
    r"|olivia|omar|patricia|paul|peter|pierre|priya|rahul|richard|robert|sarah?|sofia|sophia|steven|susan"
    r"|thomas|tom|wei|william|yusuf|adams|allen|anderson|brown|chen|clark|davies|davis|evans|garc[ií]a"
    r"|gonz[aá]lez|harris|hern[aá]ndez|ivanov|jackson|johnson|jones|khan|kim|kowalski|kumar|lee|lewis|li|liu"
    r"|l[oó]pez|martin|mart[ií]nez|miller|moore|m[uü]ller|murphy|nguyen|patel|p[eé]rez|robinson"
    r"|rodr[ií]guez|rossi|sato|schmidt|scott|sharma|silva|singh|smith|suzuki|tanaka|taylor|thompson|walker"
    r"|wang|williams|wilson|wright|yilmaz|zhang)\b"
)


def _words(header: Hashable) -> str:
    """A header in lower case, with its words apart: "unit price" for `unitPrice` or `unit_price`."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", str(header)).casefold().strip()


def names_people(header: Hashable) -> bool:
    """Whether a header is like `patient_id` or `Last Name`."""
    return bool(_PEOPLE.fullmatch(_words(header).replace(" ", "")))


def names_an_attribute(header: Hashable) -> bool:
    """Whether a header speaks of an amount, a time, a place or a kind, and not of its number or owner."""
    words = _words(header)
    return bool(_ATTRIBUTE.search(words)) and not re.search(rf"\b({_HOLDER}|{_NUMBER})( name)?$", words)


def names_codes(header: Hashable) -> bool:
    """Whether a header is like `ethnicity` or `diagnosis_code`, whose numbers stand for categories."""
    return bool(
        re.search(rf"\b({_CATEGORY}|ethnic|nationality|language|diagnosis|category|code)$", _words(header))
    )


def read_as_names(texts: list[str]) -> bool:
    """Whether many of these different texts hold a common name, or most hold an address or a code."""
    names = [_COMMON_NAME.findall(text.casefold()) for text in texts]
    if np.mean(list(map(bool, names))) > 0.2 and len(set().union(*names)) >= FEWEST_NAMES:
        return True
    return bool(np.mean([bool(_CODE.search(text)) for text in texts]) > 0.5)


def is_usual_name(text: str) -> bool:
    """Whether a text is one that often names a column, such as `Age` or `patient_id`."""
    return names_people(text) or bool(re.fullmatch(f"{_AMOUNT}|{_CATEGORY}|date", _words(text)))


def suits(header: str, texts: list[str]) -> bool:
    """Whether a header like `age` stands above figures, or one like `sex` above values that repeat."""
    if re.search(rf"\b({_AMOUNT})\b", _words(header)):
        return any(re.match(r"\W*\d", text) for text in texts)
    return bool(re.search(rf"\b({_CATEGORY})$", _words(header))) and len(set(texts)) <= max(2, len(texts) / 2)


def is_person_among(text: str, texts: list[str]) -> bool:
    """Whether a text holds a common name, or an address or a code, as many of these others do."""
    return any(
        sign.search(text.casefold()) and np.mean([bool(sign.search(t.casefold())) for t in texts]) > 0.2
        for sign in (_COMMON_NAME, _CODE)
    )
