"""The catalogues of translations. `core/terms/language.py` reads them."""

from ..core.terms.language import set_language, tr

__all__ = ["set_language", "tr"]
