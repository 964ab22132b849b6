"""What a label means: a crop's name, a code of RPG, HCAT or a country, or the user's own code."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..errors import ParcelCropError
from ..files.cells import find_column, plain
from ..files.tables import read_table
from ..jobs.options import Layer
from ..terms.code_lists import CODE_LISTS
from ..terms.crops import CROPS, GROUP_OF, GROUPS, crop_name

FOLDER = Path(__file__).parents[2] / "models" / "legends"
_CODE_LENGTH = 3
MOSTLY = 2 / 3


class Meaning(NamedTuple):
    """A label's class and group, where it has them.

    A `varied` label, such as fallow, has no look of its own that a model could learn. A national
    code has the `local_name` that farmers know it by.
    """

    crop: str | None = None
    group: str | None = None
    name: str | None = None
    name_fr: str | None = None
    varied: bool = False
    fallow: bool = False
    local_name: str | None = None


def spelling(label: object) -> str:
    """A label as text, so that 7, 7.0 and "7" meet while "07" stays apart."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return unicodedata.normalize("NFC", str(label)).strip()


def meanings(
    labels: Sequence[object], legend: Layer | None = None, code_list: str = ""
) -> list[Meaning | None]:
    """The meaning of each of a field's distinct labels; None for one that no legend holds.

    The user's `legend` comes first, and the national `code_list` last. Labels are read as RPG codes
    only when most of those that look like one are: in a farm's own list POT is potato, not pumpkin.
    """
    own = _read_own(Layer.parse(legend)) if legend else {}
    codes, names = _built_in()
    texts = [spelling(label) for label in labels]
    shaped = [text for text in texts if len(text) == _CODE_LENGTH and text.isupper()] or texts
    coded = sum(_loose(text) in codes for text in shaped) >= MOSTLY * len(shaped)
    known = names | codes if coded or code_list == "fr" else names
    if code_list:
        known = _national(code_list) | known
    alike = {_loose(text): meaning for text, meaning in own.items()}
    return [own.get(text) or alike.get(_loose(text)) or known.get(_loose(text)) for text in texts]


def is_code(label: str) -> bool:
    """Whether a label is a number or an abbreviation, which says nothing without its list."""
    return bool(re.fullmatch(r"[\d.]+|[A-Z\d]{1,3}", label))


def declared_name(label: object, meaning: Meaning | None) -> str:
    """A label as messages show it: in the farmer's own words, never as the class that it joins."""
    text = spelling(label)
    if not meaning or text in CROPS:
        return crop_name(text)
    name = meaning.local_name or meaning.name or crop_name(meaning.crop or meaning.group or text)
    if is_code(text):
        return text if name == text else f"{text} ({name})"
    return name if "_" in text and meaning.name else text


def is_finer_name(label: str, meaning: Meaning) -> bool:
    """Whether a label says more than its meaning does, as triticale and lucerne do.

    That is any crop of which only the group is known, and an everyday name of part of a class.
    """
    term, text = CROPS.get(meaning.crop or meaning.group or ""), _loose(label)
    if not term or not meaning.name or meaning.name == term.english:
        return False
    if not meaning.crop:
        return True
    is_everyday = text.isalpha() or meaning.name_fr  # A register's own names are long lists.
    names = {_loose(name) for name in (meaning.name, meaning.name_fr) if name}
    return bool(is_everyday) and text in names and not text.startswith(meaning.crop)


def _loose(text: str) -> str:
    """Without letter case, accents or the leading zeros that a spreadsheet drops."""
    text = re.sub(r"^(\d+)\.0+$", r"\1", text)  # A spreadsheet also turns 100 into 100.0.
    letters = unicodedata.normalize("NFKD", plain(text).replace("’", "'"))
    return "".join(c for c in letters if not unicodedata.combining(c)).lstrip("0")


@cache
def _built_in() -> tuple[dict[str, Meaning], dict[str, Meaning]]:
    """The RPG codes, and every other spelling that is known."""

    def meaning_of(row: dict[str, str], name: str) -> Meaning:
        varied, fallow = bool(row["varied"]), row["varied"] == "fallow"
        return Meaning(row["crop"], row["group"], name, row.get("name_fr"), varied, fallow)

    codes, names = {}, {}
    for row in read_table(Layer(FOLDER / "rpg.csv")).to_pylist():
        codes[_loose(row["code"])] = meaning = meaning_of(row, row["name"])
        names[_loose(row["name"])] = names[_loose(row["name_fr"])] = meaning
    for row in read_table(Layer(FOLDER / "hcat.csv")).to_pylist():
        meaning = meaning_of(row, row["name"].replace("_", " ").capitalize())
        names[row["code"]] = names[row["name"]] = meaning
    for row in _rows(FOLDER / "synonyms.csv"):
        names.setdefault(_loose(row["name"]), names[row["hcat"]])
    for key, term in CROPS.items():
        meaning = _resolved(key, None)._replace(name=term.english, name_fr=term.french)
        names |= dict.fromkeys(map(_loose, (key, term.english, term.french)), meaning)
    return codes, names


@cache
def _national(code_list: str) -> dict[str, Meaning]:
    """A country's codes and names. Its first file counts most."""
    found: dict[str, Meaning] = {}
    for file in CODE_LISTS[code_list].files:
        legend = _from_eurocrops(_rows(FOLDER / "eurocrops" / f"{file}.csv"))
        found = {_loose(label): meaning for label, meaning in legend.items()} | found
    return found


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _from_eurocrops(rows: Iterable[Mapping[str, object]]) -> dict[str, Meaning]:
    """A EuroCrops mapping by original code and name. What it gives two meanings is left out."""
    hcat, legend, unclear = _built_in()[1], dict[str, Meaning](), set()
    for cells in rows:
        row = {plain(key): spelling(cell) for key, cell in cells.items() if cell is not None}
        # The name comes first, because a few rows have the code of a neighbouring class.
        keys = (f"{scheme}_{kind}" for scheme in ("hcat3", "hcat2") for kind in ("name", "code"))
        if not (meaning := next(filter(None, (hcat.get(row.get(key, "")) for key in keys)), None)):
            continue
        english = row.get("translated_name") or meaning.name or ""
        meaning = meaning._replace(name=english.capitalize() if english.isupper() else english)
        name = row.get("original_name")
        by_code = meaning._replace(local_name=name or None)
        for label, entry in ((row.get("original_code"), by_code), (name, meaning)):
            if label and legend.setdefault(label, entry)[:2] != entry[:2]:
                unclear.add(label)
    return {label: meaning for label, meaning in legend.items() if label not in unclear}


def _resolved(crop: str | None, group: str | None) -> Meaning:
    """A legend's row, in which `crop` may be a pretrained class or group, or anything else."""
    if group and plain(group) in GROUPS:
        group = plain(group)
    if crop and plain(crop) in GROUP_OF:
        return Meaning(plain(crop), group or GROUP_OF[plain(crop)])
    if crop and plain(crop) in GROUPS:
        return Meaning(None, plain(crop))
    return Meaning(crop, group, varied=not (crop or group))


def _read_own(path: Layer) -> dict[str, Meaning]:
    table = read_table(path)
    columns = table.column_names

    def named(*wanted: str) -> str | None:
        return next(filter(None, (find_column(columns, name) for name in wanted)), None)

    if named("original_code", "original_name") and named("HCAT3_name", "HCAT2_name"):
        if not (mapping := _from_eurocrops(table.to_pylist())):
            raise ParcelCropError("legend_empty", path=path)
        return mapping
    group, name = named("group"), named("name")
    code = named("code", "label") or columns[0]
    spare = [column for column in columns if column not in (code, group, name)]
    crop = named("crop", "class") or (spare[0] if len(spare) == 1 else None)
    headless = crop and plain(crop) in CROPS  # its first row was taken for the header
    if headless or code in (crop, group) or not (crop or group):
        raise ParcelCropError("legend_columns", path=path, columns=", ".join(columns))
    legend: dict[str, Meaning] = {}
    # "onions" may be a class of the user's own. It is HCAT's only in the company of HCAT's names.
    hcat = {
        row[key]: _built_in()[1][row[key]]
        for row in _rows(FOLDER / "hcat.csv")
        for key in ("name", "code")
    }
    hcat |= {row["name"]: hcat[row["hcat"]] for row in _rows(FOLDER / "synonyms.csv")}
    crops = (
        {spelling(cell) for cell in table[crop].drop_null().to_pylist()} - {"", *CROPS}
        if crop
        else set()
    )
    in_hcat = crops <= hcat.keys() or any("_" in name and name in hcat for name in crops)
    for row in table.to_pylist():
        text = {key: None if cell is None else spelling(cell) or None for key, cell in row.items()}
        if label := text[code]:
            meaning = _resolved(text.get(crop), text.get(group))
            if in_hcat and meaning.crop not in GROUP_OF and (other := hcat.get(meaning.crop or "")):
                meaning = other._replace(
                    group=_resolved(None, text.get(group)).group or other.group
                )
            meaning = meaning._replace(name=text.get(name) or meaning.name)
            if legend.setdefault(label, meaning)[:2] != meaning[:2]:
                raise ParcelCropError("legend_conflict", path=path, label=label)
    if not legend:
        raise ParcelCropError("legend_empty", path=path)
    return legend
