#!/bin/sh
# A shell script: 600 processes that each live for a millisecond.
. "$(dirname "$0")/common.sh"
# shellcheck disable=SC2016 # the inner shell expands these
exec "$@" /bin/sh -c 'i=0; while [ $i -lt $1 ]; do echo "line $i" | sed s/line/row/; i=$((i + 1)); done' - "$(scaled 300)" >/dev/null
