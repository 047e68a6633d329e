"""Write openapi/openapi.json from the application."""

import json
from pathlib import Path

from combandit.service.api.framework import API

if __name__ == "__main__":
    path = Path(__file__).parents[1] / "openapi" / "openapi.json"
    path.write_text(json.dumps(API.openapi(), indent=2, ensure_ascii=False) + "\n", "utf-8")
