import pandas as pd
import pytest
from parcelcrop.core.crops.labels import Labels
from parcelcrop.core.crops.legends import FOLDER, meanings
from parcelcrop.core.crops.mapstyle import colours
from parcelcrop.core.errors import ParcelCropError
from parcelcrop.core.terms.crops import CLASSES, CROPS, GROUP_OF, GROUPS


@pytest.mark.parametrize(
    ("label", "crop", "group"),
    [
        ("BTH", "winter_wheat", "winter_cereal"),
        (" mis", "maize", "summer_crop"),
        ("FVP", "pulses", "spring_crop"),
        ("LU7", "grassland", "grass"),
        ("TTH", None, "winter_cereal"),
        ("JAC", None, None),
        ("J6S", None, None),
        ("vineyards_wine_vine_rebland_grapes", "vineyard", "permanent_crop"),
        (3301060401, "rapeseed", "winter_oilseed"),
        (3301010301.0, None, "winter_cereal"),
        ("MAIS", "maize", "summer_crop"),
        ("Blé tendre d’hiver", "winter_wheat", "winter_cereal"),
        ("lucerne", "grassland", "grass"),
        ("Winter wheat", "winter_wheat", "winter_cereal"),
    ],
)
def test_codes_and_names_need_no_legend(label, crop, group):
    assert meanings([label])[0][:2] == (crop, group)


def test_a_farms_own_abbreviations_are_not_read_as_rpg_codes():
    assert meanings(["POT", "BAR", "WHE", "MAI"]) == [None] * 4
    assert meanings(["early", "mid", "late"]) == [None] * 3
    assert meanings(["POT", "BTH", "MIS", "XYZ"])[0].crop == "other"


def test_every_code_of_the_registers_is_known(data):
    def column(name, field, **options):
        table = pd.read_csv(data / "codes" / name, dtype=str, keep_default_na=False, **options)
        return list(table[field].unique())

    for codes in (
        column("rpg.csv", "CODE_CULTURE", sep=";"),
        column("rpg-recent.csv", "code_pac"),
        column("hcat3.csv", "HCAT3_name"),
        column("hcat3.csv", "HCAT3_code"),
    ):
        assert [code for code, found in zip(codes, meanings(codes), strict=True) if not found] == []


@pytest.mark.parametrize("name", ["rpg.csv", "hcat.csv"])
def test_shipped_legends_agree_with_the_classes(name):
    legend = pd.read_csv(FOLDER / name, dtype=str, keep_default_na=False)
    named = legend[legend["crop"] != ""]
    assert legend["code"].is_unique
    assert list(named["crop"].map(GROUP_OF)) == list(named["group"])
    assert set(legend["group"]) <= {*GROUPS, ""}


def test_own_legend_as_a_spreadsheet_saves_it(tmp_path):
    legend = tmp_path / "légende.csv"
    rows = "Code;Crop\n01;Maize\n1;winter_cereal\n2;Épeautre bio\n3;\n007;rice\n"
    legend.write_bytes(rows.encode("cp1252"))
    found = meanings(["01", 1, 2, 3, 7, "BTH", 9], legend)
    assert [meaning and meaning[:2] for meaning in found] == [
        ("maize", "summer_crop"),
        (None, "winter_cereal"),
        ("Épeautre bio", None),
        (None, None),
        ("rice", "summer_crop"),
        ("winter_wheat", "winter_cereal"),
        None,
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("code,crop\nA,maize\nA,rice\n", "'A' two meanings"),
        ("a,b,c\n1,2,3\n", "named code"),
        ("A,maize\nB,rice\n", "named code"),
        ("code,crop\n", "no code under"),
    ],
)
def test_ambiguous_legend_is_refused(tmp_path, text, message):
    (tmp_path / "legend.csv").write_text(text)
    with pytest.raises(ParcelCropError, match=message):
        meanings(["A"], tmp_path / "legend.csv")


def test_case_and_spaces_do_not_make_another_label():
    labels = Labels.of(pd.Series(["Maïs", "maïs ", "Maïs", " ", None, "01", "1"]))
    assert labels.values == ["01", "1", "Maïs"]
    assert list(labels.number) == [2, 2, 2, -1, -1, 0, 1]


def test_each_class_has_its_own_colour_and_known_crops_keep_theirs():
    assert len(set(colours(CLASSES).values())) == len(CLASSES)
    own = colours(["MIE", "maize", "PPH", *range(40)])
    assert own["maize"] == CROPS["maize"].colour
    assert own["PPH"] == CROPS["grassland"].colour
    assert len(set(own.values())) == len(own)
