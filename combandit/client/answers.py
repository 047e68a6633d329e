"""The types of most answers, each imported on first use. Importing all would slow every command."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_NAMES = {
    "audit": "AuditEntry AuditPage",
    "imports": "ImportPage ImportResult ImportView",
    "items": "ItemsChanged",
    "keys": "Keys KeyView Role",
    "quotas": "QuotaList",
    "repairs": "Erased RetractionPage RetractionView",
    "reports": "Best EffectsReport FeatureList ItemPage ItemStatistics LiftReport Timeline Trend WhatIf",
    "revisions": "Restored Revision RevisionPage",
    "sessions": "SessionPage SessionSummary SessionView",
    "solving": "Solved Solvers",
}

if TYPE_CHECKING:
    from combandit.service.messages.audit import *  # noqa: F403
    from combandit.service.messages.imports import *  # noqa: F403
    from combandit.service.messages.items import *  # noqa: F403
    from combandit.service.messages.keys import *  # noqa: F403
    from combandit.service.messages.quotas import *  # noqa: F403
    from combandit.service.messages.repairs import *  # noqa: F403
    from combandit.service.messages.reports import *  # noqa: F403
    from combandit.service.messages.revisions import *  # noqa: F403
    from combandit.service.messages.sessions import *  # noqa: F403
    from combandit.service.messages.solving import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES.items():
            if name in names.split():
                found = globals()[name] = getattr(import_module(f"combandit.service.messages.{module}"), name)
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
