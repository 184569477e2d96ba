install_data('gdbpmp.py', install_dir: get_option('datadir') / 'footfall')
