# The translator writes x86-64 code. On other CPUs only capture.c is built, and it refuses.
if host_machine.cpu_family() != 'x86_64'
  x86_only = files(run_command(list_files, '*.[cS]',
    meson.current_source_dir() / 'code', meson.current_source_dir() / 'control',
    check: true).stdout().strip().split('\n'))
  portable = []
  foreach source : sources
    if source not in x86_only
      portable += source
    endif
  endforeach
  sources = portable
endif
