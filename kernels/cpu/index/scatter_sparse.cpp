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

template <class Stored>
struct Place {
  int64_t index;
  Stored* element;
};

template <class Stored>
Place<Stored> place_of(const Line& line, int64_t term) {
  const int64_t offset = term * line.index.stride;
  const int64_t index = line.index.dtype == DType::Int32
                            ? static_cast<const int32_t*>(line.index.data)[offset]
                            : static_cast<const int64_t*>(line.index.data)[offset];
  return {index, static_cast<Stored*>(line.out.data) + index * line.out.stride};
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

template <class Element, class Total>
void fold_line(const Scatter& scatter, Line line, Line next, PlaceTable<Total>& table) {
  // Foreign memory may hold bools other than 0 and 1.
  using Stored = std::conditional_t<std::same_as<Element, bool>, uint8_t, Element>;
  const auto widen = [](Stored value) { return cast_element<Total>(static_cast<Element>(value)); };
  const Fold fold = scatter.fold;
  const int64_t count = scatter.count();
  const int64_t ahead = std::min(kTermsAhead, count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t later = i + ahead;
    __builtin_prefetch(later < count ? place_of<Stored>(line, later).element
                                     : place_of<Stored>(next, later - count).element);
    const auto [place, result] = place_of<Stored>(line, i);
    auto& [key, terms, total] = table[place];
    if (terms == 0) {
      terms = scatter.include_self ? 1 : 0;
      total = scatter.include_self ? widen(*result) : identity_of<Total>(fold);
    }
    ++terms;
    total =
        fold_in(fold, total, widen(static_cast<const Stored*>(line.src.data)[i * line.src.stride]));
    *result = cast_element<Element>(fold == Fold::Mean ? mean_of(total, terms) : total);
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
  visit_dtype(scatter.out.dtype(), [&]<class Element>(std::type_identity<Element>) {
    only_for<dtype_of<Element>>();
    using Total = std::conditional_t<std::integral<Element>, int64_t, double>;
    fold_lines<Total>(scatter, lines, fold_line<Element, Total>);
  });
}

}  // namespace opsmith::cpu
