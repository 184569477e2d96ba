sources += custom_target('page',
  output: 'page.c',
  command: [find_program('embed_page.py'), meson.current_source_dir() / 'page', '@OUTPUT@'],
  depend_files: run_command(list_files, '*', meson.current_source_dir() / 'page',
    check: true).stdout().strip().split('\n'))
