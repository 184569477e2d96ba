sources += custom_target('flame_graph_script',
  input: 'flame_graph.js', output: 'flame_graph_script.c',
  command: [find_program(meson.project_source_root() / 'scripts/embed-text'),
            'flame_graph_script', '@INPUT@', '@OUTPUT@'])
