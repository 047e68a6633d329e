#!/bin/sh
# Rewrite requirements/ from pyproject.toml. Needs uv. Pass --upgrade to move to newer releases.
set -eu
cd "$(dirname "$0")/.."
compile="uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate"
$compile "$@" --output-file requirements/runtime.txt
for group in test delivery benchmark; do
    $compile "$@" --extra $group --constraints requirements/runtime.txt --output-file requirements/$group.txt
done
