# A short front for Meson. `make` installs nothing; `make demo` and `make test` install what is missing.
BUILD ?= build
PREFIX ?= /usr/local
MESON_OPTIONS ?=

.PHONY: all configure unit clean

all: configure
	@ninja -C $(BUILD)

# Meson runs again when a source file is added or removed.
configure:
	@test -f $(BUILD)/build.ninja || meson setup $(BUILD) $(MESON_OPTIONS)
	@scripts/list-files '*' src plugins tests/unit | cmp -s - $(BUILD)/files || \
		{ meson setup --reconfigure $(BUILD) >/dev/null && \
		scripts/list-files '*' src plugins tests/unit >$(BUILD)/files; }

unit: configure
	meson test -C $(BUILD) --print-errorlogs $(UNIT)

clean:
	rm -rf $(BUILD)
