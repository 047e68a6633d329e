#!/bin/sh
# A shop's carousel, from the shell: a late click, and a catalogue that changes. Needs a running service.
set -eu
here=$(dirname "$0")
session=carousel-$$
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

combandit create "$here/session.json" --items "$here/products.csv" --id "$session"

# The first visitor sees the boots, and clicks them in time.
combandit select "$session" --unit visitor-1 --pin boots
combandit observe "$session" --unit visitor-1 boots=1 --close

# The second clicks only after the window, here one second, has closed and the boots have sold out.
echo '{"rewards": {"window": 1}}' > "$work/change.json"
combandit change "$session" "$work/change.json"
combandit select "$session" --unit visitor-2 --pin boots
combandit items "$session" "$here/changes.csv"
sleep 1
combandit observe "$session" --unit visitor-2 boots=1

combandit report "$session"
