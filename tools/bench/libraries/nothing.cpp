// The CPU kernel of nothing::noop.
#include <nothing/kernels.h>

void nothing::cpu::noop(const opsmith::Tensor& /*self*/) {}
