"""Reading and checking a request's parameters, which come as JSON, as a form or in the address."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from starlette.requests import Request

from mt.demo import limits
from mt.errors import UserError
from mt.languages import known_code
from mt.text.glossary import parse_glossary

Parameters = dict[str, Any]
TRADITIONAL = ("zt", "zh_hant", "zh_tw", "zh_hk")  # `zt` is LibreTranslate's older code


async def read_parameters(request: Request) -> Parameters:
    kind = request.headers.get("content-type", "").lower()
    if kind.startswith("multipart/form-data"):
        async with request.form(max_files=0) as form:
            return _fields(request.query_params.multi_items()) | _fields(form.multi_items())
    try:
        body = (await request.body()).decode("utf-8-sig")
        if body and ("json" in kind or body.lstrip().startswith("{")):  # `curl -d` calls anything a form
            fields = json.loads(body)
        else:
            fields = _fields(parse_qsl(body, keep_blank_values=True, errors="strict"))
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise UserError("Invalid request: send a JSON object or a form, in UTF-8.")
    return _fields(request.query_params.multi_items()) | fields


def _fields(pairs: Iterable[tuple[str, Any]]) -> Parameters:
    """A field that a form repeats becomes a list."""
    values: dict[str, list[Any]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: found if len(found) > 1 else found[0] for name, found in values.items()}


@dataclass(frozen=True)
class Query:
    texts: list[str]
    is_list: bool
    source: str | None  # None asks for detection
    target: str
    is_html: bool
    alternatives: int
    model: str | None
    beam_size: int
    glossary: dict[str, str]

    @classmethod
    def read(cls, parameters: Parameters) -> "Query":
        texts, source = read_texts(parameters), _language(parameters, "source")
        if (kind := str(parameters.get("format") or "text").lower()) not in ("text", "html"):
            raise UserError(f"{kind:.40} format is not supported: choose text or html.")
        alternatives = _number(parameters, "alternatives", 0)
        if alternatives >= limits.BEAM_SIZE:
            raise UserError(f"Invalid request: alternatives parameter must be <= {limits.BEAM_SIZE - 1}.")
        return cls(
            texts=texts,
            is_list=isinstance(parameters["q"], list),
            source=None if source == "auto" else source,
            target=_language(parameters, "target"),
            is_html=kind == "html",
            alternatives=max(0, alternatives),
            model=limits.check_text("model", parameters.get("model")) or None,
            beam_size=limits.check_beam_size(_number(parameters, "beam_size", 4)),
            glossary=_glossary(parameters.get("glossary") or {}),
        )


def read_texts(parameters: Parameters) -> list[str]:
    given = _required(parameters, "q")
    texts = given if isinstance(given, list) else [given]
    if not all(isinstance(text, str) for text in texts):
        raise UserError("Invalid request: q must be a string or a list of strings.")
    if len(texts) > limits.ROWS or sum(map(len, texts)) > limits.TEXT_CHARACTERS:
        raise UserError(
            f"Invalid request: q has more than {limits.TEXT_CHARACTERS:,} characters in all, or {limits.ROWS:,} texts: "
            "send it in parts."
        )
    return [limits.check_text("text", text) for text in texts]


def public_code(language: str) -> str:
    """LibreTranslate's code for one of our languages."""
    return "zh-Hans" if language == "zh" else language


def _language(parameters: Parameters, name: str) -> str:
    """Our code for one of LibreTranslate's, or for a locale such as `de-AT`."""
    code = str(_required(parameters, name))[:20].strip().lower().replace("-", "_")
    if code.startswith(TRADITIONAL):
        return "zh-Hant"
    language, _, rest = code.partition("_")
    language, script = known_code(language) or language, rest.partition("_")[0]
    return f"{language}-{script.title()}" if len(script) == 4 and language != "zh" else language


def _required(parameters: Parameters, name: str) -> Any:
    if not parameters.get(name):
        raise UserError(f"Invalid request: missing {name} parameter")
    return parameters[name]


def _number(parameters: Parameters, name: str, default: int) -> int:
    given = parameters.get(name)
    if given in (None, ""):
        return default
    with suppress(ValueError):
        return int(str(given).removesuffix(".0"))
    raise UserError(f"Invalid request: {name} parameter is not a whole number.")


def _glossary(given: object) -> dict[str, str]:
    """An object, or a string with one in JSON or with `term = translation` lines. A string is never a path."""
    if isinstance(given, str):
        text = limits.check_text("glossary", given)
        try:
            given = json.loads(text)
        except (ValueError, RecursionError):
            return parse_glossary(text)
    if not (isinstance(given, dict) and all(isinstance(translation, str) for translation in given.values())):
        raise UserError('Invalid request: glossary must be an object of strings, such as {"Hund": "hound"}.')
    limits.check_text("glossary", "".join(term + translation for term, translation in given.items()))
    return {limits.check_text("term", term): limits.check_text("term", given[term]) for term in given}
