CFLAGS ?= -O2
LDFLAGS = -Wl,--gc-sections

all: build/test build/bench

build/%: tests/%.c src/units.c
	@mkdir -p build
	$(CC) $(CFLAGS) -ffunction-sections $^ $(LDFLAGS) -o $@

check: build/test
	build/test
