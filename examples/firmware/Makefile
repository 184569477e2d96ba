# Needs clang and lld. docs/firmware.md walks through it.
thermostat.elf: thermostat.c thermostat.ld
	clang --target=thumbv7m-none-eabi -g -O1 -fno-inline -ffreestanding -c thermostat.c
	ld.lld -T thermostat.ld thermostat.o -o $@
