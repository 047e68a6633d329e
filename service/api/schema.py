"""The OpenAPI schema: FastAPI's, with our errors and keys."""

from typing import Any

from fastapi import FastAPI

from combandit.service.api.errors import PROBLEM_TYPE

_PROBLEM = {PROBLEM_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}}
_ERRORS = {
    "4XX": {"description": "The request was refused, and changed nothing.", "content": _PROBLEM},
    "5XX": {"description": "The service could not answer. Retry after `Retry-After`.", "content": _PROBLEM},
}


def describe(app: FastAPI) -> dict[str, Any]:
    if app.openapi_schema is None:
        schema = FastAPI.openapi(app)
        for operations in schema["paths"].values():
            for operation in operations.values():
                operation["responses"].pop("422", None)
                operation["responses"] |= _ERRORS
        components = schema["components"]
        del components["schemas"]["HTTPValidationError"], components["schemas"]["ValidationError"]
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
        app.openapi_schema = schema
    return app.openapi_schema
