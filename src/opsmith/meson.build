subdir('core')
subdir('dispatch')
subdir('infer')
subdir('autocast')
