"""Naming a language, and telling when a text is in another."""

import re
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator

from underspeech.names import caseless_key

# Everyday names and withdrawn codes that ISO 639 does not list, and varieties that recognisers file under the whole.
_SYNONYMS = {
    **{"greek": "el", "mandarin": "zh", "cantonese": "yue", "farsi": "fa", "slovene": "sl", "bangla": "bn"},
    **{"deutsch": "de", "français": "fr", "español": "es", "italiano": "it", "português": "pt", "nederlands": "nl"},
    **{"iw": "he", "in": "id", "jw": "jv", "cmn": "zh", "arb": "ar", "nb": "no", "fil": "tl"},
}
_SURE_ODDS = 100  # short texts often look a little more like some other language


def language_code(typed: str) -> str | None:
    """The shortest ISO 639 code for `de`, `DE`, `deu`, `de-DE`, `German` or `German (Austria)`; None if unknown."""
    if typed == "en":  # every plan checks the aligner's, and importing the list takes 50 ms
        return typed
    from iso639 import Lang, is_language

    name = re.sub(r"^([a-z]{2,3})[-_].*|\s*\(.*\)$", r"\1", caseless_key(typed))
    name = _SYNONYMS.get(name, name)
    for spelling in (name, name.title()):
        if is_language(spelling):
            language = Lang(spelling)
            code = language.pt1 or language.pt3
            return _SYNONYMS.get(code, code) or None
    return None


def other_language(text: str, language: str) -> str | None:
    """The text's likeliest language, if that is clearly not `language`. None where its letters cannot tell."""
    chances = dict(_identifier().rank(text.lower()))
    likeliest = max(chances, key=chances.__getitem__)
    return likeliest if chances[likeliest] > _SURE_ODDS * chances.get(language, 1) else None


def language_name(code: str) -> str:
    from iso639 import Lang, is_language

    return Lang(code).name if is_language(code) else code


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _known_language(typed: str) -> str:
    if not (code := language_code(typed)):
        raise ValueError(f"'{typed}' is no language. Write its English name or its ISO 639 code, such as de")
    return code


Language = Annotated[str, AfterValidator(_known_language)]  # a setting
