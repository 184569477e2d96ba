# Headers only: libbpf is loaded when it is needed.
dependencies += dependency('libbpf').partial_dependency(compile_args: true, includes: true)
sources += custom_target(output: 'bpf_object.h', input: 'programs.bpf.c', capture: true,
  depend_files: ['bpf_records.h'],
  command: [find_program('compile-bpf'), find_program('clang', native: true), '@INPUT@',
            meson.project_source_root() / 'src'])
