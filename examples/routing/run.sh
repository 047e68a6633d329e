#!/bin/sh
# Routing on measured travel times, from the shell. Needs a running service.
set -eu
here=$(dirname "$0")
session=routing-$$
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

combandit create "$here/session.json" --items "$here/streets.csv" --id "$session"

# This stands in for last month's measurements, which give the session a warm start.
awk -F, 'BEGIN { srand(1); print "street,seconds" } NR > 1 {
    for (n = 0; n < 20; n++) print $1 "," int($2 * (0.8 + 0.4 * rand()))
}' "$here/true-seconds.csv" > "$work/history.csv"
combandit import "$session" "$work/history.csv" --item-column street --reward-column seconds

# One van is held to the ring road. Its times are reported as it goes.
combandit select "$session" --unit van-1 --only ring-north --only ring-east --only tunnel
combandit observe "$session" --unit van-1 ring-north=148
combandit observe "$session" --unit van-1 ring-east=181.5 tunnel=176

# The next finds the tunnel closed.
combandit select "$session" --unit van-2 --exclude tunnel

combandit report "$session"
