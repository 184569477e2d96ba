/* Everything in RAM from BASE, which the command line defines. */
ENTRY(reset)
SECTIONS
{
    . = BASE;
    .text : { KEEP(*(.vectors)) *(.text*) }
    .note : { *(.note.Xen) }
    .rodata : { *(.rodata*) *(.srodata*) }
    .eh_frame : { *(.eh_frame) }
    .ARM.exidx : { *(.ARM.exidx*) }
    . = ALIGN(4096);
    .data : { *(.data*) *(.sdata*) }
    .bss : { *(.bss*) *(.sbss*) }
    . = ALIGN(4096) + 0x10000;
    stack_top = .;
}
