#!/bin/sh
# A parallel build: 32 runs of GCC's compiler proper at -O2, eight at a time.
. "$(dirname "$0")/common.sh"
input make.c awk -v n=12 -f "$(dirname "$0")/gen-c.awk"
input make.list seq "$(scaled 32)"
exec "$@" xargs -a "$IN" -P 8 -I N "$(/usr/bin/gcc -print-prog-name=cc1)" -quiet -nostdinc -O2 \
	-frandom-seed=N "$DIR/make.c" -o /dev/null
