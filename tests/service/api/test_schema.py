import json

from combandit.service.api.examples import REQUESTS, SESSION
from combandit.service.api.framework import API
from tests.support.data import ROOT

SCHEMA = API.openapi()
OPERATIONS = {
    operation["operationId"]: (method, path, operation)
    for path, methods in SCHEMA["paths"].items()
    for method, operation in methods.items()
}


def test_the_exported_schema_matches_the_app():
    exported = json.loads((ROOT / "openapi" / "openapi.json").read_text("utf-8"))
    assert exported == SCHEMA, "run `python scripts/export_schema.py`"


def test_every_operation_has_a_short_id_a_description_and_typed_errors():
    assert len(OPERATIONS) == sum(map(len, SCHEMA["paths"].values()))
    for name, (_, _, operation) in OPERATIONS.items():
        assert len(name) <= 24
        assert operation["description"]
        for status in ("4XX", "5XX"):
            problem = operation["responses"][status]["content"]["application/problem+json"]
            assert problem["schema"]["$ref"].endswith("/ProblemDocument")


def test_every_model_is_described_and_declares_no_default_for_a_client_to_send():
    models = SCHEMA["components"]["schemas"]
    assert [name for name, model in models.items() if not model.get("description")] == []
    assert not any(
        "default" in field for model in models.values() for field in model.get("properties", {}).values()
    )
    assert models["RewardSettings"]["properties"]["window"]["description"].endswith("Default: `600`.")


def test_the_examples_work_in_order(sqlite_api):
    for name in REQUESTS:
        method, path, operation = OPERATIONS[name]
        example = operation["requestBody"]["content"]["application/json"]["example"]
        response = sqlite_api.http.request(
            method, path.format(id=SESSION, name="reader", number=1), json=example
        )
        assert response.is_success, response.text
        assert not any("code" in result for result in response.json().get("results", ()))
