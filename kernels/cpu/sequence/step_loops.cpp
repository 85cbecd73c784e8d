#include <opsmith/kernels/cpu/sequence/step_loops.h>
#include <opsmith/kernels/cpu/simd/targets.h>
#include <opsmith/kernels/cpu/support/selected.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opsmith/kernels/cpu/sequence/step_loops.cpp"
#include <hwy/foreach_target.h>

#include <opsmith/kernels/cpu/simd/math/hyperbolic-inl.h>
#include <opsmith/kernels/cpu/simd/math/log-inl.h>
#include <opsmith/kernels/cpu/support/elements-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsmith::cpu::HWY_NAMESPACE {
namespace {

/// Up to a vector of the units in one row of a step. A short vector costs a call for each access,
/// which spares compiling every loop twice.
template <class T>
struct Place {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  int64_t row;
  int64_t unit;
  int64_t units;
  int64_t lanes;

  /// From run `run` of the `runs` that a row of `matrix` has.
  HWY_INLINE V load(const T* matrix, int64_t run = 0, int64_t runs = 1) const {
    const T* const from = matrix + (row * runs + run) * units + unit;
    if (HWY_LIKELY(lanes == kLanes)) return hn::LoadU(D(), from);
    T padded[kLanes];
    pad(padded, from, lanes);
    return hn::LoadU(D(), padded);
  }

  HWY_INLINE void store(V values, T* matrix, int64_t run = 0, int64_t runs = 1) const {
    T* const to = matrix + (row * runs + run) * units + unit;
    if (HWY_LIKELY(lanes == kLanes)) return hn::StoreU(values, D(), to);
    T padded[kLanes];
    hn::StoreU(values, D(), padded);
    trim(to, padded, lanes);
  }

  static HWY_NOINLINE void pad(T* padded, const T* from, int64_t count) {
    hn::StoreU(load_first_elements(D(), from, count), D(), padded);
  }

  static HWY_NOINLINE void trim(T* to, const T* padded, int64_t count) {
    store_first_elements(D(), hn::LoadU(D(), padded), to, count);
  }
};

template <class T, class Visit>
HWY_INLINE void for_each_place(const StepPart& part, int64_t units, const Visit& visit) {
  constexpr int64_t kLanes = Place<T>::kLanes;
  for (int64_t row = part.first_row; row < part.end_row; ++row) {
    for (int64_t unit = part.first_column; unit < part.end_column; unit += kLanes) {
      visit(Place<T>{row, unit, units, HWY_MIN(kLanes, part.end_column - unit)});
    }
  }
}

template <class T>
HWY_INLINE auto hidden_term(const CellStep<T>& step, const Place<T>& at, int64_t gate) {
  const auto product = at.load(step.hidden_terms, gate, gate_count(step.cell));
  return step.bias != nullptr ? hn::Add(product, at.load(step.bias, gate, 0)) : product;
}

template <class T>
HWY_INLINE auto both_terms(const CellStep<T>& step, const Place<T>& at, int64_t gate) {
  return hn::Add(at.load(step.input_terms, gate, gate_count(step.cell)),
                 hidden_term(step, at, gate));
}

constexpr int64_t kKept = kept_count(Cell::Lstm);

template <class T, class... Vectors>
HWY_INLINE void store_runs(const Place<T>& at, T* matrix, Vectors... values) {
  int64_t run = 0;
  (at.store(values, matrix, run++, sizeof...(Vectors)), ...);
}

template <class T>
HWY_INLINE void advance_lstm(const CellStep<T>& step, const Place<T>& at) {
  const hn::ScalableTag<T> d;
  const auto input = math::sigmoid(d, both_terms(step, at, 0));
  const auto forget = math::sigmoid(d, both_terms(step, at, 1));
  const auto candidate = math::tanh(d, both_terms(step, at, 2));
  const auto output = math::sigmoid(d, both_terms(step, at, 3));
  const auto old = at.load(step.memory);
  const auto memory = hn::MulAdd(forget, old, hn::Mul(input, candidate));
  at.store(memory, step.memory);
  at.store(hn::Mul(output, math::tanh(d, memory)), step.hidden);
  if (step.kept != nullptr) store_runs(at, step.kept, input, forget, candidate, output, old);
}

template <class T>
HWY_INLINE void advance_gru(const CellStep<T>& step, const Place<T>& at) {
  const hn::ScalableTag<T> d;
  const auto reset = math::sigmoid(d, both_terms(step, at, 0));
  const auto update = math::sigmoid(d, both_terms(step, at, 1));
  const auto recalled = hidden_term(step, at, 2);
  const auto candidate =
      math::tanh(d, hn::MulAdd(reset, recalled, at.load(step.input_terms, 2, 3)));
  const auto old = at.load(step.memory);
  const auto hidden = hn::MulAdd(update, hn::Sub(old, candidate), candidate);
  at.store(hidden, step.memory);
  at.store(hidden, step.hidden);
  if (step.kept != nullptr) store_runs(at, step.kept, reset, update, candidate, recalled, old);
}

template <class T>
HWY_INLINE void advance_plain(const CellStep<T>& step, const Place<T>& at) {
  const hn::ScalableTag<T> d;
  const auto sum = both_terms(step, at, 0);
  const auto hidden = step.cell == Cell::Tanh ? math::tanh(d, sum)
                                              : hn::IfThenZeroElse(hn::Le(sum, hn::Zero(d)), sum);
  at.store(hidden, step.hidden);
  if (step.kept != nullptr) at.store(hidden, step.kept);
}

template <class T>
void advance(const CellStep<T>& given, const StepPart& part) {
  const CellStep<T> step = given;  // a copy, which no store can change
  for_each_place<T>(part, step.units, [&](const Place<T>& at) HWY_ATTR {
    if (step.cell == Cell::Lstm) return advance_lstm(step, at);
    if (step.cell == Cell::Gru) return advance_gru(step, at);
    advance_plain(step, at);
  });
}

// The gradient of a function's argument, from that of its result and the result.

template <class V>
HWY_INLINE V before_sigmoid(V gradient, V result) {
  return hn::Mul(gradient, hn::NegMulAdd(result, result, result));
}

template <class V>
HWY_INLINE V before_tanh(V gradient, V result) {
  return hn::Mul(gradient, hn::NegMulAdd(result, result, hn::Set(hn::DFromV<V>(), 1)));
}

template <class T, class V>
HWY_INLINE void retreat_lstm(const CellStepBackward<T>& step, const Place<T>& at, V of_hidden) {
  const V input = at.load(step.kept, 0, kKept);
  const V forget = at.load(step.kept, 1, kKept);
  const V candidate = at.load(step.kept, 2, kKept);
  const V output = at.load(step.kept, 3, kKept);
  const V old = at.load(step.kept, 4, kKept);
  const V shown = math::tanh(hn::DFromV<V>(), hn::MulAdd(forget, old, hn::Mul(input, candidate)));
  const V of_memory =
      hn::Add(at.load(step.of_memory), before_tanh(hn::Mul(of_hidden, output), shown));
  at.store(hn::Mul(of_memory, forget), step.of_memory);
  store_runs(at, step.of_input_terms, before_sigmoid(hn::Mul(of_memory, candidate), input),
             before_sigmoid(hn::Mul(of_memory, old), forget),
             before_tanh(hn::Mul(of_memory, input), candidate),
             before_sigmoid(hn::Mul(of_hidden, shown), output));
}

template <class T, class V>
HWY_INLINE void retreat_gru(const CellStepBackward<T>& step, const Place<T>& at, V of_hidden) {
  const V reset = at.load(step.kept, 0, kKept);
  const V update = at.load(step.kept, 1, kKept);
  const V candidate = at.load(step.kept, 2, kKept);
  const V recalled = at.load(step.kept, 3, kKept);
  const V old = at.load(step.kept, 4, kKept);
  const V total = hn::Add(of_hidden, at.load(step.of_memory));
  const V of_candidate = before_tanh(hn::NegMulAdd(total, update, total), candidate);
  const V of_reset = before_sigmoid(hn::Mul(of_candidate, recalled), reset);
  const V of_update = before_sigmoid(hn::Mul(total, hn::Sub(old, candidate)), update);
  at.store(hn::Mul(total, update), step.of_memory);
  store_runs(at, step.of_input_terms, of_reset, of_update, of_candidate);
  store_runs(at, step.of_hidden_terms, of_reset, of_update, hn::Mul(of_candidate, reset));
}

template <class T>
void retreat(const CellStepBackward<T>& given, const StepPart& part) {
  const CellStepBackward<T> step = given;
  const hn::ScalableTag<T> d;
  for_each_place<T>(part, step.units, [&](const Place<T>& at) HWY_ATTR {
    const auto of_hidden = hn::Add(at.load(step.of_output), at.load(step.of_hidden));
    if (step.cell == Cell::Lstm) return retreat_lstm(step, at, of_hidden);
    if (step.cell == Cell::Gru) return retreat_gru(step, at, of_hidden);
    const auto hidden = at.load(step.kept);
    at.store(step.cell == Cell::Tanh ? before_tanh(of_hidden, hidden)
                                     : hn::IfThenZeroElse(hn::Le(hidden, hn::Zero(d)), of_hidden),
             step.of_input_terms);
  });
}

CellLoops<float> float_cell_loops() { return {advance<float>, retreat<float>}; }

CellLoops<double> double_cell_loops() {
  only_for<DType::Float64>();
  return {advance<double>, retreat<double>};
}

int64_t count_vector_bytes() { return sizeof(Place<float>::V); }

void arrive(double* next, const double* last, const double* may_skip, int64_t count) {
  const hn::ScalableTag<double> d;
  const auto never = hn::Neg(hn::Inf(d));
  for_each_place<double>({0, 1, 0, count}, count, [&](const Place<double>& at) HWY_ATTR {
    const auto stays = at.load(last);
    const auto moves = at.load(last - 1);
    const auto skips =
        hn::IfThenElse(hn::Eq(at.load(may_skip), hn::Zero(d)), never, at.load(last - 2));
    const auto most = hn::Max(hn::Max(stays, moves), skips);
    const auto shift = hn::IfThenZeroElse(hn::Eq(most, never), most);
    const auto sum =
        hn::Add(hn::Add(math::exp(d, hn::Sub(stays, shift)), math::exp(d, hn::Sub(moves, shift))),
                math::exp(d, hn::Sub(skips, shift)));
    at.store(hn::Add(hn::Add(math::log(d, sum), shift), at.load(next)), next);
  });
}

}  // namespace
}  // namespace opsmith::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsmith::cpu {

HWY_EXPORT(float_cell_loops);
HWY_EXPORT(double_cell_loops);
HWY_EXPORT(count_vector_bytes);
HWY_EXPORT(arrive);

template <class T>
CellLoops<T> CellLoops<T>::best() {
  if constexpr (std::is_same_v<T, float>) {
    return HWY_DYNAMIC_DISPATCH(float_cell_loops)();
  } else {
    return HWY_DYNAMIC_DISPATCH(double_cell_loops)();
  }
}

template struct CellLoops<float>;
template struct CellLoops<double>;

int64_t vector_bytes() { return HWY_DYNAMIC_DISPATCH(count_vector_bytes)(); }

void add_arrivals(double* next, const double* last, const double* may_skip, int64_t count) {
  HWY_DYNAMIC_DISPATCH(arrive)(next, last, may_skip, count);
}

}  // namespace opsmith::cpu
#endif
