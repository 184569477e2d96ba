# What runtime.S knows of C's structures and constants comes from the compiler.
if host_machine.cpu_family() == 'x86_64'
  sources += custom_target(input: 'code/runtime_offsets.c', output: 'runtime_offsets.h',
    depfile: 'runtime_offsets.h.d',
    command: [find_program('list-offsets'), '@OUTPUT@', compiler.cmd_array(), '-D_GNU_SOURCE',
              '-I' + meson.project_source_root() / 'src', '@INPUT@'])
endif
