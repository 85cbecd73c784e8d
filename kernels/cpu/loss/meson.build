kernel_sources += files('margin_loss.cpp', 'nll_loss.cpp', 'reduce_losses.cpp')
