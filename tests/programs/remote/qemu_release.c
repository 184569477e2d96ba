/* Looks like the QEMU of -DRELEASE, and prints the version that a plugin offers to it. */
#include <dlfcn.h>
#include <stdio.h>

#ifndef RELEASE
#define RELEASE "7.2.0"
#endif

const char banner[] = "\0QEMU emulator version " RELEASE "\nand the rest of what --version prints";

void qemu_plugin_tb_n_insns(void)
{
}

void qemu_plugin_scoreboard_new(void)
{
}

int main(int count, char **arguments)
{
    printf("%d\n", *(int *)dlsym(dlopen(arguments[1], RTLD_LAZY), "qemu_plugin_version"));
}
