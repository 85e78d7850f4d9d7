"""Holds requests and replies to GitHub's own description of its API."""

import json
import re
from pathlib import Path

from jsonschema import Draft4Validator
from jsonschema.exceptions import best_match

FILE = Path(__file__).parents[2] / ".cache/github/api.github.com.json"
# GitHub documents these once for the whole API, and lists them under only some operations.
_GENERAL = (301, 304, 307, 401, 403, 404, 429, 502)
_BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


def _as_json_schema(node):
    """It also forbids keys that are not described, so that a misspelt one is found."""
    if node.get("type") == "object" and node.get("properties"):
        node.setdefault("additionalProperties", False)
        node["properties"] = {name: {} for name in node.get("required", ())} | node["properties"]
    for extension in node.get("allOf", ()):
        extension.pop("additionalProperties", None)
    return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") is True else node


class Description:
    def __init__(self):
        self.document = json.loads(FILE.read_bytes(), object_hook=_as_json_schema)
        self.validator = Draft4Validator(self.document)
        templates = sorted(self.document["paths"], key=lambda template: template.count("{"))
        self.patterns = {
            each: re.sub(r"\{[^}]+\}", "([^/]+)", each) for each in templates if "/repos/" in each
        }

    def _resolved(self, node):
        while "$ref" in node:
            _, section, kind, name = node["$ref"].split("/")
            node = self.document[section][kind][name]
        return node

    def _check(self, value, schema, what):
        error = best_match(self.validator.evolve(schema=schema).iter_errors(value))
        assert not error, f"{what}, at {error.json_path}: {error.message[:300]}"

    def check_request(self, method, path, query, body):
        """Returns the operation, and the values in its path."""
        for template, pattern in self.patterns.items():
            if found := re.fullmatch(pattern, path):
                operation = self.document["paths"][template].get(method.lower())
                break
        assert found and operation, f"{method} {path} is not described"
        in_path = dict(zip(re.findall(r"\{([^}]+)\}", template), found.groups(), strict=True))
        known = {(each["in"], each["name"]): each for each in map(self._resolved, operation["parameters"])}
        for place, values in (("path", in_path), ("query", query)):
            for name, text in values.items():
                assert (place, name) in known, f"{method} {path} has no parameter {name}"
                schema = self._resolved(known[place, name]["schema"])
                value = int(text) if schema.get("type") == "integer" and text.isdecimal() else text
                self._check(value, schema, f"{name} of {method} {path}")
        if body is not None or operation.get("requestBody", {}).get("required"):
            assert "requestBody" in operation, f"{method} {path} takes no body"
            self._check(
                body, operation["requestBody"]["content"]["application/json"]["schema"], "The request"
            )
        return operation, list(in_path.values())

    def _reply_schema(self, operation, status):
        if response := operation["responses"].get(str(status)):
            return self._resolved(response).get("content", {}).get("application/json", {}).get("schema")
        assert status in _GENERAL, f"{operation['operationId']} never answers {status}"
        return None if status == 304 else {"$ref": "#/components/schemas/basic-error"}

    def check_reply(self, operation, status, body):
        schema = self._reply_schema(operation, status) or {"type": "null"}
        self._check(body, schema, f"The {status} of {operation['operationId']}")

    def completed(self, operation, status, body):
        """The reply with a blank for each required field that it lacks."""
        schema = self._reply_schema(operation, status)
        return self._completed(body, schema) if schema else None

    def _completed(self, value, schema):
        schema = self._resolved(schema)
        if value is None:
            return None
        if choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            if value is ... and {"type": "null"} in choices:
                return None
            objects = [
                each for each in choices if isinstance(value, dict) and "properties" in self._resolved(each)
            ]
            return self._completed(value, (objects or choices)[0])
        if value is ...:
            value = schema["enum"][0] if "enum" in schema else _BLANKS.get(schema.get("type"), {})
        if isinstance(value, list):
            return [self._completed(each, schema["items"]) for each in value]
        if isinstance(value, dict):
            fields = dict.fromkeys(schema.get("required", ()), ...) | value
            return {
                key: self._completed(each, schema.get("properties", {}).get(key, {}))
                for key, each in fields.items()
            }
        return value
