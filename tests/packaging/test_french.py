"""Every text that QGIS shows has its French, and the French fits where it is used."""

import ast
import json
import re
import string
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pyarrow as pa
import pytest
from parcelcrop import i18n
from parcelcrop.core import jobs
from parcelcrop.core.crops import mapstyle
from parcelcrop.core.errors import templates
from parcelcrop.core.explore.styles import temporal_style
from parcelcrop.core.jobs.impute import METHODS
from parcelcrop.core.monitor import styles as monitor_styles
from parcelcrop.core.terms.crops import CLASSES, CROPS
from parcelcrop.core.terms.reasons import REASONS
from parcelcrop.core.terms.statuses import INCOMPLETE, STATUSES, VERDICTS
from parcelcrop.processing.tags import TAGS

ROOT = Path(__file__).resolve().parents[2]
FRENCH = json.loads((ROOT / "i18n" / "fr.json").read_bytes())
TERMS = {term.english for terms in (CROPS, STATUSES, VERDICTS) for term in terms.values()}
# Calls and keywords through which a text reaches the screen.
SHOWING = re.compile(
    r"Q(Label|PushButton|CheckBox|Action)|QgsCollapsible\w+|plain_label|add(Row|Item)"
    r"|set(Text|ToolTip|WindowTitle|Help|PlaceholderText)|PluginError|push(Info|Warning)"
)


def calls():
    for path in [p for top in ("processing", "ui", "core") for p in (ROOT / top).rglob("*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call):
                yield getattr(node.func, "id", getattr(node.func, "attr", "")), node


def in_code():
    for name, call in calls():
        if name == "tr" and isinstance(call.args[0], ast.Constant):
            yield call.args[0].value


def in_declarations():
    for job in map(jobs.declaration, jobs.names()):
        yield from (job.title, job.group.value)
        yield from (" ".join(paragraph.split()) for paragraph in job.help().split("\n\n"))
        yield from (text for option in job.options() for text in (option.label, option.help))
        yield from (label for _, label in job.results.values())


def in_examples():
    for path in (ROOT / "processing" / "examples").glob("*.model3"):
        for option in ElementTree.parse(path).iter("Option"):
            if option.get("name") in ("model_name", "ALG_DESC", "description", "help"):
                yield from option.get("value", "").splitlines()


def in_styles():
    styles = (
        mapstyle.crop_style(
            CLASSES,
            pd.DataFrame(product(CLASSES, STATUSES), columns=["crop", "status"]).assign(
                crop_group="grass", group_ok=False
            ),
        ),
        mapstyle.verdict_style(),
        mapstyle.declared_style(CROPS),
        temporal_style(pa.table({"peak": pd.date_range("2024", periods=12, freq="MS")})),
        *map(monitor_styles.events_style, (False, True)),
        monitor_styles.outlook_style(),
        monitor_styles.zones_style(),
    )
    for style in map(ElementTree.fromstring, styles):
        yield from (
            rule.get("label").removesuffix(mapstyle.UNCERTAIN) for rule in style.iter("rule")
        )
        yield from (alias.get("name") for alias in style.iter("alias"))


def shown():
    """In the order of the catalogue."""
    texts = [*in_declarations(), *in_examples(), *in_styles(), *REASONS.values(), *in_code()]
    texts += [*METHODS.values(), "Visited", "To visit", *TAGS.values()]
    texts.append(INCOMPLETE)
    return [text for text in dict.fromkeys(texts) if text and text not in TERMS]


def test_every_text_is_translated():
    assert [text for text in shown() if not FRENCH.get(text)] == []


def test_every_error_is_translated():
    lines = [
        f' {json.dumps(english, ensure_ascii=False)}: "",'
        for english in templates().values()
        if not FRENCH.get(english)
    ]
    if lines:
        pytest.fail("\n".join(["Add these lines to i18n/fr.json, with their French:", *lines]))


def placeholders(text):
    return {(name, spec) for _, name, spec, _ in string.Formatter().parse(text) if name}


def test_an_errors_translation_has_its_placeholders_and_flags():
    """A comma is the decimal mark in French, so {count:,} must become {count}."""
    for code, english in templates().items():
        if french := FRENCH.get(english):
            wanted = {(name, spec.replace(",", "")) for name, spec in placeholders(english)}
            hint = f"The French of {code} needs the same placeholders, with {{n}} for {{n:,}}."
            assert placeholders(french) == wanted, hint
            flags = [set(re.findall(r"--[a-z][a-z\d-]+", text)) for text in (english, french)]
            assert flags[0] == flags[1], code


def test_no_translation_is_left_over():
    assert FRENCH.keys() - shown() - set(templates().values()) == set()


def test_no_sentence_reaches_a_widget_untranslated():
    bare = [
        ast.unparse(call)
        for name, call in calls()
        if SHOWING.fullmatch(name)
        for argument in call.args
        for part in getattr(argument, "values", [argument])
        if isinstance(part, ast.Constant) and re.search(r"[a-z]{3}", str(part.value))
        if part.value != "ParcelCrop"
    ]
    assert bare == []


@pytest.mark.parametrize("kept", [r"\{\w*\}", r"\b[a-z]+_[a-z]+\b", r"\bB\d[\dA]\b"])
def test_translations_keep_placeholders_fields_and_bands(kept):
    for english, french in FRENCH.items():
        english = re.sub(r":[^{} ]*\}", "}", english)
        french = re.sub(r":[^{} ]*\}", "}", french)
        assert set(re.findall(kept, french)) == set(re.findall(kept, english)), english


def test_a_language_without_a_catalogue_gets_english():
    i18n.set_language("fr_BE")
    assert (i18n.tr("Parcels"), i18n.tr("Winter wheat")) == ("Parcelles", "Blé d'hiver")
    i18n.set_language("nl_BE")
    assert (i18n.tr("Parcels"), i18n.tr("Winter wheat")) == ("Parcels", "Winter wheat")
    i18n.set_language(None)


def test_numbers_follow_the_language_and_users_text_does_not(monkeypatch):
    values = {"name": "1.5, {area}", "area": 1234.56}
    assert i18n.tr("{name}: {area:,.1f}", **values) == "1.5, {area}: 1,234.6"
    monkeypatch.setenv("PARCELCROP_LANGUAGE", "fr_FR")
    assert i18n.tr("{name}: {area:,.1f}", **values) == "1.5, {area}: 1\u202f234,6"
