# src/capture/remote/qemu/plugin_path.c looks for it here, and in ../lib/footfall once installed.
# It is loaded into a QEMU that was not built with sanitizers.
shared_module('footfall-qemu', 'plugin.c', 'start.c', 'guest.c', 'rings.c', 'files.c',
  name_prefix: '', include_directories: includes, gnu_symbol_visibility: 'hidden',
  c_args: ['-O2', '-fno-sanitize=all'], override_options: ['b_sanitize=none'],
  dependencies: [dependency('threads'), dependency('dl')],
  install: true, install_dir: get_option('bindir') / '..' / 'lib' / 'footfall')
