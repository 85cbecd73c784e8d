"""Names that generated code could trip over. The checker may refuse any of them."""

_AWKWARD = """
    new delete this template register auto int char double union switch default operator friend
    export final override module restrict typeof asm
    errno unix linux stdin assert offsetof va_arg alloca si_pid sa_handler st_mtime htole32 setjmp
    sched_priority math_errhandling I EOF NULL NAN M_PI M_PIf PRId64 L_tmpnam HWY_ONCE OPSMITH_API
    time index y0 y1 j0 gamma signgam environ optarg rand signal read free printf div uint size_t
    int64_t int32_t uint8_t uint32_t FILE tm half float2 dim3 main
    std opsmith detail host hwy hn cpu cuda infer formula any_backend register_ops
    op run run_shared run_parts run_backward enter call kernel kernel_row specs outputs inputs
    scalars faults variants cpu_kernel boxed_adapter autocast_wrapper box_results kept_apart
    backward backward_formula backward_results target_device tensor_arguments op_scope_ out_0_ d v0
    Tensor Scalar Value Result Kernel Call Dims DType Form Op kRun kPlainCall kFormula0 kCpuKernel
    x x_ x_out x_op x__y _x _1 X X_ self other a_op_b
"""
AWKWARD = tuple(_AWKWARD.split())

# These mean something to a schema, so only entries that need not make sense take them by chance.
MEANINGFUL = (
    *("dim", "keepdim", "dtype", "device", "reduction", "stride", "grad", "result", "out"),
    *("exp", "sum", "add", "where", "len", "min", "size", "pi", "float32"),
)


class Namer:
    """Hands out names, none of them twice."""

    def __init__(self, random, pool, is_legal):
        self._random, self._is_legal = random, is_legal
        self._left = random.sample(pool, len(pool))
        self._count = 0

    def take(self):
        while self._left and self._random.random() < 0.8:
            if self._is_legal(name := self._left.pop()):
                return name
        self._count += 1
        return f"plain{self._count}"
