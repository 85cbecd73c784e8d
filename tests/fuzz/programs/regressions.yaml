# Entries that a random one seldom resembles, and whose C++ is easy to get wrong.
version: 1
namespace: regressions
ops:
  - func: locals(Tensor kept_apart, Tensor box_results, int op_scope_, int si_pid) -> Tensor
    autocast: none
    in_place: true
    runs_in_place: true
    infer: locals
    kernels: {cpu: locals, cuda: locals}
    grad: kept_apart * box_results

  - func: two_outputs(Tensor out_0_, Tensor out_1_) -> (Tensor, Tensor)
    autocast: none
    infer: two_outputs
    kernels: {cpu: two_outputs}

  - func: shared_mark(Tensor(a)[] read, Tensor(a!)? maybe, Tensor(a!) written) -> Tensor(a!)
    autocast: none
    kernels: {cpu: shared_mark}

  # A list that is computed converts as well to an optional list as to a plain one.
  - func: optional_list(int[]? a) -> int
    autocast: none
    kernels: {any: takes_list}

  - func: written_list(int a) -> int
    autocast: none
    kernels: {any: "takes_list([a, 1])"}

  - func: chosen_list(int[] a, bool b) -> int
    autocast: none
    kernels: {any: "takes_list(a + a if b else (a, 1)[0])"}

  - func: >-
      defaults(Dimname[2] a="N", Dimname[1]? b="N", float[2]? c=1, Device? d="cuda:1", str? e="",
      Scalar? f=-9223372036854775808, int[1] g=0, float[] h=[0], Dimname[]? i=[], bool? j=True) -> ()
    autocast: none
    composite: None

  - func: optionals(int? a, str? b, Device? c, bool d, Scalar? e) -> (bool, bool)
    autocast: none
    require: (a if d else 0.5) == 1 and (b if d else c) != "cpu" and (a if d else e) == 2
    let:
      nothing: ()
      nested: ((a, [1.5]), ("text",), ((),))
    composite: (nested[0][0] is None, nested[1][0] == "")

  - func: dropped_list(Dimname[]? names) -> ()
    autocast: none
    composite: names

  - func: not_a_number(Tensor x, float a) -> Tensor
    autocast: none
    pointwise: x if a != -nan else x * (inf - inf)

  - func: contested(Tensor x, bool flag=True, int n=0) -> (Tensor, Tensor)
    autocast: none
    composite: (x + n, x * flag)

  - func: contested.Scalar(Tensor x, Scalar? flag=None) -> Tensor
    autocast: none
    composite: contested(x, True)[0]
