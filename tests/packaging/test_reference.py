"""The algorithm reference is that of today's declarations."""

import reference
import stub
from parcelcrop.core import jobs


def test_the_reference_is_current():
    assert reference.TARGET.read_text(encoding="utf-8") == reference.page(), "Run: make docs"
    assert reference.STUB.read_text(encoding="utf-8") == stub.text(), "Run: make docs"


def test_the_reference_has_every_option_under_its_algorithm():
    sections = dict(part.split("\n", 1) for part in reference.page().split("\n### ")[1:])
    assert sorted(sections) == list(jobs.names())
    for name, text in sections.items():
        for option in jobs.declaration(name).options():
            assert f"| `{option.flag}` |" in text
