"""Short forms of the calls that take or give files, on session `s`."""

from tests.support.api import ok


def send(api, text, key=None, **options):
    headers = {"Idempotency-Key": key} if key else {}
    return api.http.post("/sessions/s/imports", content=text, params=options, headers=headers)


def imported(api, text, **options):
    return ok(send(api, text, **options))


def undo(api, number):
    return api.post(f"/sessions/s/imports/{number}/undo")


def table(header, *rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def rewards_of(api, selection):
    return ok(api.http.get(f"/decisions/{selection['decision']}"))["rewards"]
