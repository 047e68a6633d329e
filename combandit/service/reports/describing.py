"""An action as reports give it: by its items' ids and names, with its value."""

from typing import Any

from combandit.service.learning.arrays import Floats
from combandit.service.reports.action_outlook import ActionOutlook
from combandit.service.reports.outlook import Outlook
from combandit.service.reports.search import display_name
from combandit.service.runtime.engine import Placed
from combandit.service.runtime.live import LiveSession

AnyOutlook = Outlook | ActionOutlook


def described(
    session: LiveSession, placed: Placed, slots: list[str] | None, outlook: AnyOutlook, exposure: Floats
) -> dict[str, Any]:
    """The fields of a ValuedAction."""
    catalogue = session.document.listed
    chosen = [catalogue[item] for item in placed.answer.items.tolist()]
    return {
        "items": [item.id for item in chosen],
        "names": {item.id: name for item in chosen if (name := display_name(item.attributes))},
        "slots": [slots[slot] for slot in placed.slots] if slots and placed.slots is not None else None,
        "value": outlook.value(exposure),
        "interval": outlook.interval(exposure),
        "optimal": placed.answer.optimal,
    }
