#!/bin/sh
# A landing page of three parts with one sign-up, from the shell. Needs a running service.
set -eu
here=$(dirname "$0")
session=landing-$$

combandit create "$here/session.json" --items "$here/parts.csv" --id "$session"

# Ann signs up, and Bob leaves.
combandit select "$session" --unit ann
combandit observe "$session" --unit ann --reward 1
combandit select "$session" --unit bob
combandit observe "$session" --unit bob --close

# Bob comes back to the same page, and signs up. Reporting that twice counts it once.
combandit select "$session" --unit bob
combandit observe "$session" --unit bob --reward 1
combandit observe "$session" --unit bob --reward 1

combandit report "$session"
