"""The national lists of crop codes, which EuroCrops has mapped to HCAT."""

from typing import NamedTuple


class CodeList(NamedTuple):
    """`files` are in models/legends/eurocrops. Where they disagree, the first one counts."""

    title: str
    region: str  # in regions.geojson
    files: tuple[str, ...]


CODE_LISTS = {
    "at": CodeList("Austria", "AT", ("at_2021",)),
    "be-flanders": CodeList("Flanders", "BE-VLG", ("be_vlg_2021",)),
    "be-wallonia": CodeList("Wallonia", "BE-WAL", ("be_wal_all_years",)),
    "cz": CodeList("Czechia", "CZ", ("cz_2023",)),
    "de": CodeList("Germany", "DE", ("de",)),
    "de-bb": CodeList("Brandenburg", "DE-BB", ("de_bb_2023", "de")),
    "de-bw": CodeList("Baden-Württemberg", "DE-BW", ("de_BW_2022", "de")),
    "de-ni": CodeList("Lower Saxony", "DE-NI", ("de_ls_2021", "de")),
    "de-nw": CodeList("North Rhine-Westphalia", "DE-NW", ("de_nrw_2021", "de")),
    "dk": CodeList("Denmark", "DK", ("dk_2019",)),
    "ee": CodeList("Estonia", "EE", ("ee_2021",)),
    "es": CodeList("Spain", "ES", ("es_2023",)),
    "es-land-use": CodeList("Spain (SIGPAC land uses)", "ES", ("es_ne_2021",)),
    "fi": CodeList("Finland", "FI", ("fi_2020",)),
    "fr": CodeList("France", "FR", ("fr_2018", "fr_other_years")),
    "hr": CodeList("Croatia", "HR", ("hr_2020",)),
    "ie": CodeList("Ireland", "IE", ("ie_2023",)),
    "lt": CodeList("Lithuania", "LT", ("lt_2021",)),
    "lv": CodeList("Latvia", "LV", ("lv_2021",)),
    "nl": CodeList("the Netherlands", "NL", ("nl_2020", "nl_other_years")),
    "pt": CodeList("Portugal", "PT", ("pt_2021",)),
    "ro": CodeList("Romania", "RO", ("ro_no_year",)),
    "se": CodeList("Sweden", "SE", ("se_2021",)),
    "si": CodeList("Slovenia", "SI", ("si_2021",)),
    "sk": CodeList("Slovakia", "SK", ("sk_2021",)),
}
