// Scattering a few terms into long lines. Only the places that have terms get a total, in a hash
// table, so the time does not grow with the lines.
#include <opsmith/kernels/cpu/index/scatter_methods.h>
#include <opsmith/kernels/cpu/support/packed_operands.h>

#include <algorithm>
#include <bit>
#include <vector>

namespace opsmith::cpu {
namespace {

/// Places are seldom in the cache, so each is asked for this many terms ahead.
constexpr int64_t kTermsAhead = 32;

using Line = ScatterLines::Operands;

int64_t place_of(const Line& line, int64_t term) {
  return static_cast<const int64_t*>(line.index.data)[term * line.index.stride];
}

template <class Stored>
Stored* element_at(const Line& line, int64_t place) {
  return static_cast<Stored*>(line.out.data) + place * line.out.stride;
}

template <class Total>
class PlaceTable {
 public:
  struct Entry {
    int64_t key = -1;
    int64_t terms = 0;
    Total total = 0;
  };

  /// For lines of `length` places, of which at most `count` are asked for.
  PlaceTable(int64_t count, int64_t length)
      : entries_(std::bit_ceil(static_cast<uint64_t>(3 * count))),
        mask_(entries_.size() - 1),
        shift_(std::countl_zero(mask_)),
        length_(length) {}

  /// A new entry has no terms.
  Entry& operator[](int64_t place) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;  // Knuth's multiplicative hash
    const int64_t key = first_key_ + place;
    uint64_t slot = static_cast<uint64_t>(place) * kGoldenRatio >> shift_;
    while (entries_[slot].key >= first_key_ && entries_[slot].key != key) {
      slot = (slot + 1) & mask_;
    }
    Entry& entry = entries_[slot];
    if (entry.key != key) entry = {key};
    return entry;
  }

  /// Each line has higher keys than the last, whose entries then count as free.
  void next_line() { first_key_ += length_; }

 private:
  std::vector<Entry> entries_;
  uint64_t mask_;
  int shift_;
  int64_t length_;
  int64_t first_key_ = 0;
};

/// `kOnlyAdds` spares the commonest case its tests.
template <class Element, class Total, bool kOnlyAdds = false>
void fold_line(const Scatter& scatter, Line line, Line next, PlaceTable<Total>& table) {
  // Foreign memory may hold bools other than 0 and 1.
  using Stored = std::conditional_t<std::same_as<Element, bool>, uint8_t, Element>;
  const auto widen = [](Stored value) { return cast_element<Total>(static_cast<Element>(value)); };
  const ScatterFold fold = kOnlyAdds ? ScatterFold::Sum : scatter.fold;
  const bool include_self = kOnlyAdds || scatter.include_self;
  const int64_t count = scatter.count();
  const int64_t ahead = std::min(kTermsAhead, count);
  const auto* const src = static_cast<const Stored*>(line.src.data);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t later = i + ahead;
    __builtin_prefetch(later < count ? element_at<Stored>(line, place_of(line, later))
                                     : element_at<Stored>(next, place_of(next, later - count)));
    const int64_t place = place_of(line, i);
    Stored& result = *element_at<Stored>(line, place);
    auto& [key, terms, total] = table[place];
    if (terms == 0) {
      terms = include_self ? 1 : 0;
      total = include_self ? widen(result) : identity_of<Total>(fold);
    }
    ++terms;
    total = fold_in(fold, total, widen(src[i * line.src.stride]));
    result = cast_element<Element>(fold == ScatterFold::Mean ? mean_of(total, terms) : total);
  }
  table.next_line();
}

template <class Total>
using FoldLine = void (*)(const Scatter&, Line, Line, PlaceTable<Total>&);

template <class Total>
void fold_lines(const Scatter& scatter, const ScatterLines& lines, FoldLine<Total> fold) {
  const Tiling tiling(lines.nest(), {1, 1});
  parallel_for(tiling.count(), grain_for(scatter.count()), [&](int64_t begin, int64_t end) {
    PlaceTable<Total> table(scatter.count(), scatter.length());
    Line next = lines.at(tiling[begin]);
    for (int64_t i = begin; i < end; ++i) {
      const Line line = std::exchange(next, lines.at(tiling[std::min(i + 1, end - 1)]));
      fold(scatter, line, next, table);
    }
  });
}

}  // namespace

void scatter_sparsely(const Scatter& scatter, const ScatterLines& lines) {
  if (scatter.out.dtype() == DType::Float32 && scatter.fold == ScatterFold::Sum &&
      scatter.include_self) {
    return fold_lines<double>(scatter, lines, fold_line<float, double, true>);
  }
  visit_dtype(scatter.out.dtype(), [&]<class Element>(std::type_identity<Element>) {
    only_for<dtype_of<Element>>();
    using Total = std::conditional_t<std::integral<Element>, int64_t, double>;
    fold_lines<Total>(scatter, lines, fold_line<Element, Total>);
  });
}

}  // namespace opsmith::cpu
