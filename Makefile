# A short front for Meson. Plain `make` installs no packages; demo, test, lint and bench do.
BUILD ?= build
PREFIX ?= /usr/local
MESON_OPTIONS ?=
SECONDS ?= 300
PYTHON := /usr/bin/python3
PYTEST := $(PYTHON) -m pytest -n $(shell nproc)
SOURCE_FILES := scripts/list-files '*' src plugins tests/unit tests/fuzz | grep -v /seeds/
export FOOTFALL_BUILD := $(abspath $(BUILD))

.PHONY: all configure configure-sanitized demo test unit unit-sanitized test-slow test-arm64 \
	lint fuzz bench install deb clean

all: configure
	@ninja -C $(BUILD)

# Meson runs again when a source file is added or removed.
configure:
	@test -f $(BUILD)/build.ninja || { scripts/packages.sh check build && \
		meson setup $(BUILD) $(MESON_OPTIONS) && \
		$(SOURCE_FILES) >$(BUILD)/files; }
	@$(SOURCE_FILES) | cmp -s - $(BUILD)/files || \
		{ meson setup --reconfigure $(BUILD) >/dev/null && $(SOURCE_FILES) >$(BUILD)/files; }

configure-sanitized:
	@CC=$${FUZZ_CC:-clang} $(MAKE) configure BUILD=build-sanitized MESON_OPTIONS="-Dwerror=true \
		-Doptimization=1 -Db_sanitize=address,undefined -Db_lundef=false -Dfuzzers=true"

demo:
	@scripts/packages.sh install build demo
	@$(MAKE) --no-print-directory all
	bench/workloads/sqlite.sh $(BUILD)/footfall record -q -o $(BUILD)/demo.rec --
	PAGER= $(BUILD)/footfall report --limit 15 $(BUILD)/demo.rec

test:
	@scripts/packages.sh install build test
	@$(MAKE) --no-print-directory all unit
	$(PYTEST)

unit: configure
	meson test -C $(BUILD) --print-errorlogs $(UNIT)

unit-sanitized: configure-sanitized
	meson test -C build-sanitized --print-errorlogs $(UNIT)

test-slow: all
	$(PYTEST) -m slow

test-arm64:
	scripts/test-arm64

lint:
	@scripts/packages.sh install build test lint
	@$(MAKE) --no-print-directory all
	scripts/lint

fuzz:
	scripts/fuzz $(FUZZ) -max_total_time=$(SECONDS)

$(BUILD)/conda/py-spy: | configure
	micromamba create -q -y -p $(abspath $@) --override-channels -c conda-forge py-spy

bench: export PATH := $(PATH):$(abspath $(BUILD))/conda/py-spy/bin
bench:
	@scripts/packages.sh install build bench
	@$(MAKE) --no-print-directory all $(BUILD)/conda/py-spy
	@for script in $(filter-out bench/harness.py,$(wildcard bench/*.py)); do \
		$(PYTHON) $$script || exit; done

# Nothing that is installed holds its own path, so Meson's prefix stays / and PREFIX goes with DESTDIR.
install: all
	DESTDIR=$(abspath $(DESTDIR)$(PREFIX)) meson install -C $(BUILD) --no-rebuild

deb:
	@scripts/packages.sh install build deb
	packaging/build-deb $(BUILD)

clean:
	rm -rf $(BUILD) build-sanitized
