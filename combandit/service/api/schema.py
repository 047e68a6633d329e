"""The OpenAPI schema: FastAPI's, with our errors and keys, in the forms that SDK generators handle well.

No rewrite here changes which JSON is valid.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from fastapi import FastAPI

from combandit.service.api.errors import PROBLEM_TYPE
from combandit.service.api.examples import REQUESTS, SESSION
from combandit.service.api.routing import Route
from combandit.service.messages.problems import CODES
from combandit.solvers.fields import field_descriptions

Schema = dict[str, Any]

_COMPONENTS = "#/components/schemas/"
_NULL = {"type": "null"}
_PROBLEM = {PROBLEM_TYPE: {"schema": {"$ref": f"{_COMPONENTS}ProblemDocument"}}}
_ERRORS = {
    "4XX": {"description": "The request was refused, and changed nothing.", "content": _PROBLEM},
    "5XX": {"description": "The service could not answer. Retry after `Retry-After`.", "content": _PROBLEM},
}
_TAGGED = ("SessionView", "ItemsChanged", "Restored")
_ETAG = {"description": "Stands for the session's document, in `If-Match`.", "schema": {"type": "string"}}
_KEY = {
    "type": "http",
    "scheme": "bearer",
    "description": "Needed on any address but loopback, and wherever `COMBANDIT_API_KEY` is set.",
}
_INTRODUCTION = (
    "Create a session with your items and rules, ask `/select` for an action, and report each item's reward "
    "to `/observe`. Durations are in seconds. Errors are RFC 9457 problem documents with a stable `code`."
)
# A generator makes a class for every place where a union is spelled out, unless the union has a name.
_UNIONS = {
    ("boolean", "integer", "number", "string"): ("Value", "A value, or a member of a list."),
    ("boolean", "integer", "number", "string", "array"): ("Attribute", "A value, or a list of strings."),
    ("boolean", "integer", "number", "string", "Condition"): ("Wanted", "A value, or a condition."),
    ("boolean", "integer", "number", "string", "array", "Comparison"): ("Unwanted", "What `not` rules out."),
    ("boolean", "number", "string"): ("FeatureValue", "A feature's value."),
    ("string", "integer"): ("Node", "A value of the attribute `from` or `to`."),
    ("string", "SlotPin"): ("Pin", "An item's id, or an item and its slot."),
    ("Selection", "ProblemDocument"): ("SelectResult", "A selection, or a problem if it has a `code`."),
    ("Receipt", "ProblemDocument"): ("ObserveResult", "A receipt, or a problem if it has a `code`."),
}
_FORMATS = {"integer": "int64", "number": "double"}


def describe(app: FastAPI, routes: Iterable[Route]) -> Schema:
    if app.openapi_schema is None:
        schema = FastAPI.openapi(app)
        schema["info"]["description"] = _INTRODUCTION
        schema["security"] = [{"key": []}]
        schema["components"]["securitySchemes"] = {"key": _KEY}
        by_name = {route.name: route for route in routes}
        for operations in schema["paths"].values():
            for operation in operations.values():
                _describe_operation(operation, by_name[operation["operationId"]])
        _describe_models(schema["components"]["schemas"])
        app.openapi_schema = schema
    return app.openapi_schema


def _describe_operation(operation: Schema, route: Route) -> None:
    name = route.name
    if route.terms.public:
        operation["security"] = []
    operation["summary"] = name.replace("_", " ").capitalize()
    operation["responses"].pop("422", None)
    operation["responses"] |= _ERRORS
    for answer in operation["responses"].values():
        model = answer.get("content", {}).get("application/json", {}).get("schema", {})
        if _type_name(model) in _TAGGED:
            answer["headers"] = {"ETag": _ETAG}
    if name in REQUESTS:
        operation["requestBody"]["content"]["application/json"]["example"] = REQUESTS[name]
    texts = field_descriptions(route.query) if route.query else {}
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "query" and parameter["name"] in texts:
            parameter["description"] = texts[parameter["name"]]
        if parameter["name"] == "id":
            parameter |= {"description": "The session's id.", "example": SESSION}


def _describe_models(models: dict[str, Schema]) -> None:
    del models["HTTPValidationError"], models["ValidationError"]
    models["ProblemDocument"]["properties"]["code"]["enum"] = list(CODES)
    for part in [part for model in models.values() for part in _parts(model)]:
        _tell_default(part)
        _name_union(part, models)
        if "properties" in part and part["title"] in models:  # A batch has its entries' model inline.
            _replace(part, _reference(part["title"]))
        part.pop("title", None)
        if part.get("type") in _FORMATS:
            part["format"] = _FORMATS[part["type"]]
    for name in ("SelectResult", "ObserveResult"):
        _list_fields(models[name], models)


def _parts(schema: Schema) -> Iterator[Schema]:
    """Every schema inside this one, innermost first."""
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *schema.get("oneOf", ())]
    for part in (*inner, schema.get("items"), schema.get("additionalProperties")):
        if isinstance(part, dict):
            yield from _parts(part)
            yield part


def _tell_default(field: Schema) -> None:
    """Moves a default into the description. A generated client would send it as if the caller had set it."""
    if "default" in field:
        default = json.dumps(field.pop("default"))
        field["description"] = f"{field.get('description', '')} Default: `{default}`.".lstrip()


def _name_union(field: Schema, models: dict[str, Schema]) -> None:
    if "discriminator" in field:
        union = {"oneOf": field.pop("oneOf"), "discriminator": field.pop("discriminator")}
        models["Actions"] = union | {"description": "Which sets of items may be chosen."}
        field |= _reference("Actions")
    choices = [choice for choice in field.get("anyOf", ()) if choice != _NULL]
    if named := _UNIONS.get(tuple(map(_type_name, choices))):
        name, description = named
        models[name] = {"anyOf": choices, "description": description}
        nullable = _NULL in field.pop("anyOf")
        field |= {"anyOf": [_reference(name), _NULL]} if nullable else _reference(name)


def _list_fields(union: Schema, models: dict[str, Schema]) -> None:
    """Lets a generator make one plain class. Java's unions would read a problem as an empty answer."""
    answer, problem = (models[_type_name(choice)]["properties"] for choice in union["anyOf"])
    either = {"description": "The answer's text, or the problem's number."}
    union["type"] = "object"
    union["properties"] = answer | problem | dict.fromkeys(answer.keys() & problem.keys(), either)


def _type_name(schema: Schema) -> str:
    return str(schema.get("type") or schema.get("$ref", "").removeprefix(_COMPONENTS))


def _reference(name: str) -> Schema:
    return {"$ref": _COMPONENTS + name}


def _replace(schema: Schema, other: Schema) -> None:
    schema.clear()
    schema.update(other)
