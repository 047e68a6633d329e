#!/bin/sh
# A gift shop's carousel, from the shell: scores, a late purchase and a new margin. Needs a running service.
set -eu
here=$(dirname "$0")
session=carousel-$$
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
scores='{"floral-lantern": 0.9, "striped-picnic-basket": 0.7, "spotted-mug": 0.4, "floral-bunting": 0.3,
  "striped-candle": 0.3, "spotted-purse": 0.2, "spotted-teapot": 0.1}'

combandit create "$here/session.json" --items "$here/products.csv" --list-column tags '|' --id "$session"

# The first visitor buys the lantern in time.
combandit select "$session" --unit visitor-1 --candidates "$scores" --pin floral-lantern
combandit observe "$session" --unit visitor-1 floral-lantern=1 --close

# The second pays only after the window, here one second, has closed and the lantern is withdrawn.
echo '{"rewards": {"window": 1}}' > "$work/change.json"
combandit change "$session" "$work/change.json"
combandit select "$session" --unit visitor-2 --candidates "$scores" --pin floral-lantern
combandit items "$session" "$here/changes.csv" --list-column tags '|'
sleep 1
combandit observe "$session" --unit visitor-2 floral-lantern=1

combandit report "$session" --top 61
combandit quotas "$session"
