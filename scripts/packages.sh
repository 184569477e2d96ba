#!/bin/sh
# Checks for, or installs, the Debian packages that scripts/packages/ lists.
# Usage: packages.sh check|install GROUP...     (build, demo, test, lint or bench)
set -eu
action=$1
shift
lists=$(dirname "$0")/packages

if ! command -v dpkg-query >/dev/null; then
	echo "This is not Debian, so packages are not checked: see $lists for what is needed." >&2
	exit 0
fi

# A package that provides a name stands for it, as some builds of nodejs do for npm.
installed=$(dpkg-query -W -f '${db:Status-Status} ${Package},${Provides}\n' |
	sed -n 's/^installed //p' | tr , '\n' | awk 'NF { print $1 }')
missing=$(for group; do cat "$lists/$group"*.txt; done | sed 's/#.*//; /^ *$/d' | sort -u |
	grep -vxF "$installed" | xargs)
[ -n "$missing" ] || exit 0

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
if [ "$action" = check ]; then
	echo "These packages are missing: $missing" >&2
	echo "Install them with: ${sudo:+sudo }apt-get install $missing" >&2
	echo "or run make demo, which does that itself." >&2
	exit 1
fi
echo "Installing: $missing"
$sudo apt-get update -qq
# shellcheck disable=SC2086 # one word a package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
