"""The JSON Schema of a schema file, for editors."""

import json

from .forms import Json
from .keys import BODY_KEYS, SCHEMA_KEYS, Key, Keys


def render_json_schema() -> str:
    heading = {
        # The latest draft that every common editor reads.
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A library of opsmith ops",
    }
    return json.dumps(heading | _mapping(SCHEMA_KEYS), indent=2) + "\n"


def _mapping(keys: Keys) -> Json:
    described: Json = {
        "type": "object",
        "properties": {name: _value(key) for name, key in keys.items()},
        "additionalProperties": False,
    }
    if required := [name for name, key in keys.items() if key.if_missing]:
        described["required"] = required
    if bodies := [name for name in keys if name in BODY_KEYS]:
        described["oneOf"] = [{"required": [name]} for name in bodies]
    return described


def _value(key: Key) -> Json:
    described = {"description": key.description} | key.form.json
    if key.keys is None:
        return described
    inner = _mapping(key.keys)
    return described | ({"items": inner} if described["type"] == "array" else inner)
