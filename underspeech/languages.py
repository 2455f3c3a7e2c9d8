"""Naming a spoken language."""

import re

# Everyday names and withdrawn codes that ISO 639 does not list, and varieties that recognisers file under the whole.
_SYNONYMS = {
    **{"greek": "el", "mandarin": "zh", "cantonese": "yue", "farsi": "fa", "slovene": "sl", "bangla": "bn"},
    **{"deutsch": "de", "français": "fr", "español": "es", "italiano": "it", "português": "pt", "nederlands": "nl"},
    **{"iw": "he", "in": "id", "jw": "jv", "cmn": "zh", "arb": "ar", "nb": "no", "fil": "tl"},
}


def language_code(typed: str) -> str | None:
    """The shortest ISO 639 code for `de`, `DE`, `deu`, `de-DE`, `German` or `German (Austria)`; None if unknown."""
    from iso639 import Lang, is_language

    name = re.sub(r"^([a-z]{2,3})[-_].*|\s*\(.*\)$", r"\1", typed.strip().lower())
    name = _SYNONYMS.get(name, name)
    for spelling in (name, name.title()):
        if is_language(spelling):
            language = Lang(spelling)
            code = language.pt1 or language.pt3
            return _SYNONYMS.get(code, code) or None
    return None
