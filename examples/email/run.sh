#!/bin/sh
# An email campaign, from the shell: chosen in bulk, with results back as CSV. Needs a running service.
set -eu
here=$(dirname "$0")
session=email-$$
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

combandit create "$here/session.json" --items "$here/stories.csv" --id "$session"

awk 'BEGIN {
    print "email,plan"
    for (n = 1; n <= 1000; n++) print "reader" n "@example.com," (n % 2 ? "free" : "paid")
}' > "$work/recipients.csv"
combandit select "$session" "$work/recipients.csv" --output "$work/choices.csv"
head -3 "$work/choices.csv"

# This stands in for the mail tool's report of the next day. Readers like the discount and the tutorial.
tr -d '\r' < "$work/choices.csv" | awk -F, 'BEGIN { srand(1); print "Email;Story;Clicked" } NR > 1 {
    for (n = 4; n <= NF; n++) print $1 ";" $n ";" (rand() < ($n ~ /discount|tutorial/ ? 0.4 : 0.03) ? "yes" : "no")
}' > "$work/results.csv"

combandit import "$session" "$work/results.csv" --item-column Story --dry-run
combandit import "$session" "$work/results.csv" --item-column Story
combandit report "$session"
