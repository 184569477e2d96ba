# The names of system calls come from the kernel's headers.
system_call_headers = {'native': 'asm/unistd.h'}
if host_machine.cpu_family() == 'x86_64'
  system_call_headers += {'i386': 'asm/unistd_32.h'}
endif
foreach abi, header : system_call_headers
  sources += custom_target(output: 'system_calls_@0@.h'.format(abi), capture: true,
    command: [find_program('list-system-calls'), header, compiler.cmd_array()])
endforeach
