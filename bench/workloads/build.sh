#!/bin/sh
# A build: 200 short processes of gcc, cc1, as, collect2 and ld.
. "$(dirname "$0")/common.sh"
# shellcheck disable=SC2016 # the inner shell expands these
exec "$@" /bin/sh -c 'for i in $(seq "$1"); do echo "int main(){}" | gcc -xc - -o "$2"; done' - "$(scaled 40)" "$DIR/built"
