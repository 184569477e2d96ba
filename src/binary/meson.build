dependencies += dependency('libdeflate')
