#!/bin/sh
# A Java program, with the JVM's start-up.
. "$(dirname "$0")/common.sh"
source=$(dirname "$0")/Words.java
# shellcheck disable=SC3013 # every sh that matters has -nt
[ "$DIR/Words.class" -nt "$source" ] || javac -d "$DIR" "$source"
exec "$@" java -cp "$DIR" Words "$(scaled 300)" >/dev/null
