copied_files += import('fs').copyfile('weir.lua')
install_data('weir.lua', install_dir: get_option('datadir') / 'weir')
