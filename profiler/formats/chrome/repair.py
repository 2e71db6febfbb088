"""Reads a JSON object that is not valid JSON, as profilers write them.

Names are written unescaped and numbers as `inf`. Each field that is valid is kept as it is;
one that is not runs to the next key, and is taken literally.
"""

import json
import re

import msgspec

EVENT_KEYS = "ph|cat|name|pid|tid|ts|dur|args|id|bp|cname"

_KEY = re.compile(r'\s*,?\s*("(?:[^"\\\x00-\x1f]){0,200}")\s*:\s*')
_NEXT_KEY = re.compile(r'\s*,\s*"[^"\\\x00-\x1f]{0,200}"\s*:')
_NEXT_EVENT_KEY = re.compile(rf'\s*,\s*"({EVENT_KEYS})"\s*:')
_KEY_AFTER_OBJECT = re.compile(rf'(?<=\}})\s*,\s*"({EVENT_KEYS})"\s*:')
_DECODER = json.JSONDecoder(parse_int=str)


def repaired_event(text: str) -> str:
    return _repaired(text, is_event=True)


def repaired_object(text: str) -> str:
    return _repaired(text, is_event=False)


def _repaired(text: str, is_event: bool) -> str:
    body = text.strip().removeprefix("{").removesuffix("}").rstrip().removesuffix(",")
    fields: dict[str, str] = {}
    at = 0
    while key := _KEY.match(body, at):
        at = _valid_until(body, key.end())
        if at:
            value = body[key.end() : at]
        else:
            is_object = is_event and body.startswith("{", key.end())
            at = _next_key(body, key.end(), is_event, is_object, fields)
            value = body[key.end() : at].strip()
            value = repaired_object(value) if is_object else _literal(value)
        fields.setdefault(key[1], value)
    if rest := body[at:].strip():
        fields['"unreadable"'] = _literal(rest)
    return "{" + ",".join(f"{key}:{value}" for key, value in fields.items()) + "}"


def _valid_until(body: str, start: int) -> int:
    """Where a valid value ends, if a key or the object's end follows it; else 0."""
    try:
        end = _DECODER.raw_decode(body, start)[1]
        msgspec.json.decode(body[start:end], type=msgspec.Raw)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return 0
    return end if end == len(body) or _NEXT_KEY.match(body, end) else 0


def _next_key(body: str, start: int, is_event: bool, is_object: bool, seen: dict[str, str]) -> int:
    if not is_event:
        found = _NEXT_KEY.search(body, start)
        return found.start() if found else len(body)
    keys = (_KEY_AFTER_OBJECT if is_object else _NEXT_EVENT_KEY).finditer(body, start)
    return next((key.start() for key in keys if f'"{key[1]}"' not in seen), len(body))


def _literal(value: str) -> str:
    return json.dumps(value.removeprefix('"').removesuffix('"'))
