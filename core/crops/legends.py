"""What a label means: RPG codes, HCAT names and codes, crop names, or the user's own legend."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..errors import ParcelCropError
from ..files.cells import find_column, plain
from ..files.tables import read_table
from ..jobs.options import Layer
from ..terms.crops import CROPS, GROUP_OF, GROUPS

FOLDER = Path(__file__).parents[2] / "models" / "legends"
_CODE_LENGTH = 3
_MOSTLY = 2 / 3


class Meaning(NamedTuple):
    """A label's class and group, where it has them.

    A `varied` label, such as fallow, has no look of its own that a model could learn.
    """

    crop: str | None = None
    group: str | None = None
    name: str | None = None
    name_fr: str | None = None
    varied: bool = False
    fallow: bool = False


def spelling(label: object) -> str:
    """A label as text, so that 7, 7.0 and "7" meet while "07" stays apart."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return unicodedata.normalize("NFC", str(label)).strip()


def meanings(labels: Sequence[object], legend: Layer | None = None) -> list[Meaning | None]:
    """The meaning of each of a field's distinct labels; None for one that no legend holds.

    The user's `legend` comes first. Labels are read as RPG codes only when most of those that
    look like one are: in a farm's own list POT is potato, not pumpkin.
    """
    own = _read_own(Layer.parse(legend)) if legend else {}
    codes, names = _built_in()
    texts = [spelling(label) for label in labels]
    shaped = [text for text in texts if len(text) == _CODE_LENGTH and text.isupper()] or texts
    coded = sum(_loose(text) in codes for text in shaped) >= _MOSTLY * len(shaped)
    known = names | codes if coded else names
    alike = {_loose(text): meaning for text, meaning in own.items()}
    return [own.get(text) or alike.get(_loose(text)) or known.get(_loose(text)) for text in texts]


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
    letters = unicodedata.normalize("NFKD", plain(text).replace("’", "'"))
    return "".join(c for c in letters if not unicodedata.combining(c)).lstrip("0")


@cache
def _built_in() -> tuple[dict[str, Meaning], dict[str, Meaning]]:
    """The RPG codes, and every other spelling that is known."""

    def meaning_of(row: dict[str, str], name: str) -> Meaning:
        varied = {"varied": bool(row["varied"]), "fallow": row["varied"] == "fallow"}
        return Meaning(row["crop"], row["group"], name, row.get("name_fr"), **varied)

    codes, names = {}, {}
    for row in read_table(Layer(FOLDER / "rpg.csv")).to_pylist():
        codes[_loose(row["code"])] = meaning = meaning_of(row, row["name"])
        names[_loose(row["name"])] = names[_loose(row["name_fr"])] = meaning
    for row in read_table(Layer(FOLDER / "hcat.csv")).to_pylist():
        meaning = meaning_of(row, row["name"].replace("_", " ").capitalize())
        names[row["code"]] = names[row["name"]] = meaning
    for key, term in CROPS.items():
        meaning = _resolved(key, None)._replace(name=term.english, name_fr=term.french)
        names |= dict.fromkeys(map(_loose, (key, term.english, term.french)), meaning)
    return codes, names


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

    group, name = named("group"), named("name")
    code = named("code", "label") or columns[0]
    spare = [column for column in columns if column not in (code, group, name)]
    crop = named("crop", "class") or (spare[0] if len(spare) == 1 else None)
    headless = crop and plain(crop) in CROPS  # its first row was taken for the header
    if headless or code in (crop, group) or not (crop or group):
        raise ParcelCropError("legend_columns", path=path, columns=", ".join(columns))
    legend: dict[str, Meaning] = {}
    for row in table.to_pylist():
        text = {key: None if cell is None else spelling(cell) or None for key, cell in row.items()}
        if label := text[code]:
            meaning = _resolved(text.get(crop), text.get(group))._replace(name=text.get(name))
            if legend.setdefault(label, meaning)[:2] != meaning[:2]:
                raise ParcelCropError("legend_conflict", path=path, label=label)
    if not legend:
        raise ParcelCropError("legend_empty", path=path)
    return legend
