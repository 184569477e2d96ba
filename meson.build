project('footfall', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['prefix=/', 'libdir=lib',
                    'c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'])

compiler = meson.get_compiler('c')
filesystem = import('fs')
list_files = find_program('scripts/list-files')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DFOOTFALL_VERSION="@0@"'.format(meson.project_version()),
  compiler.get_supported_arguments(
    '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wvla', '-Wundef',
    '-Wno-format-nonliteral', '-Wno-format-truncation', '-Wno-missing-field-initializers',
    '-Wno-unused-parameter', '-fstack-protector-strong'),
  language: 'c')

if get_option('fuzzers')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all', language: 'c')
  add_project_link_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

includes = [include_directories('src')]
dependencies = [
  dependency('threads'),
  dependency('libelf'),
  dependency('libdw'), # its constants; only a test calls it
  dependency('libzstd'),
  dependency('zlib'),
  dependency('liblzma'),
  dependency('ncursesw'),
  dependency('jansson'),
  dependency('expat'),
  dependency('libmd'),
  compiler.find_library('Zydis'),
  compiler.find_library('iberty', static: true),
  compiler.find_library('m'),
  # Headers only: base/library.h loads these when they are needed.
  dependency('libcurl').partial_dependency(compile_args: true, includes: true),
  dependency('libdebuginfod').partial_dependency(compile_args: true, includes: true),
]

# Every C file under src/ is part of the program. A folder that generates, embeds or installs
# something has a meson.build of its own, which may add to `sources` and `dependencies`.
sources = []
foreach path : run_command(list_files, '*.[cS]', 'src', check: true).stdout().split()
  # The translator's subfolders are x86-64 code; the file above them refuses on other machines.
  foreign = (host_machine.cpu_family() != 'x86_64'
             and filesystem.parent(path).startswith('src/capture/trace/translate/'))
  if path != 'src/cli/main.c' and not foreign
    sources += files(path)
  endif
endforeach
foreach path : run_command(list_files, 'meson.build', 'src', 'plugins', check: true).stdout().split()
  subdir(filesystem.parent(path))
endforeach

core = static_library('footfall', sources,
  include_directories: includes, dependencies: dependencies)

# Linked whole: nothing refers by name to what base/registry.h gathers.
footfall = executable('footfall', 'src/cli/main.c',
  link_whole: core, include_directories: includes, dependencies: dependencies, install: true)

install_data('packaging/footfall.service', install_dir: 'lib/systemd/system')
install_data('README.md', 'SECURITY.md', install_dir: get_option('datadir') / 'doc/footfall')
install_subdir('docs', install_dir: get_option('datadir') / 'doc/footfall')
if not meson.is_cross_build()
  meson.add_install_script('packaging/install-extras',
    get_option('bindir'), get_option('datadir'), get_option('mandir'))
endif

# Each file in tests/unit/ is a program; `make unit` builds and runs them.
cmocka = dependency('cmocka', required: false)
if cmocka.found()
  foreach path : run_command(list_files, '*_test.c', 'tests/unit', check: true).stdout().split()
    test(filesystem.stem(path),
      executable(filesystem.stem(path), path,
        link_whole: core, include_directories: includes + [include_directories('tests/unit')],
        dependencies: dependencies + [cmocka], build_by_default: false),
      workdir: meson.project_source_root(), timeout: 300)
  endforeach
endif

if get_option('fuzzers')
  foreach path : run_command(list_files, '*_fuzz.c', 'tests/fuzz', check: true).stdout().split()
    executable(filesystem.stem(path), path,
      link_whole: core, link_args: ['-fsanitize=fuzzer'], include_directories: includes,
      dependencies: dependencies, build_by_default: false)
  endforeach
endif
