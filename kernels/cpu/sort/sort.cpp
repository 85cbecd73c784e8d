// sort and topk. Each element becomes one unsigned word: a key that orders as the element should,
// above its index. No two words are equal, so any correct algorithm gives the one stable answer.
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/scan/lines.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace opsmith::cpu {
namespace {

constexpr int64_t kRunLength = 512;

/// Up to this many wanted elements are kept in order by insertion.
constexpr int64_t kFew = 32;

enum Output : uint8_t { kValues, kIndices };

template <class T>
using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <class T>
using Word = std::conditional_t<sizeof(T) == 4, uint64_t, __uint128_t>;

/// Both zeros get one key, and every NaN gets the largest.
template <class T>
Key<T> key_of(T value) {
  constexpr Key<T> kSign = Key<T>{1} << (8 * sizeof(T) - 1);
  const auto bits = std::bit_cast<Key<T>>(value);
  if constexpr (std::is_integral_v<T>) {
    return bits ^ kSign;
  } else {
    const Key<T> key = bits >= kSign ? -bits : bits + kSign;
    return value == value ? key : ~Key<T>{0};
  }
}

struct Selection {
  int64_t length;
  int64_t count;  // how many of the sorted elements are wanted
  bool descending;

  int64_t capacity() const { return std::min(length, 2 * count); }
};

/// Calls `visit(word)` for each element of the line, in turn.
template <class T, class Visit>
void for_each_word(const Source& line, const Selection selection, const Visit& visit) {
  const Key<T> flip = selection.descending ? ~Key<T>{0} : 0;
  T values[kRunLength];
  Key<T> keys[kRunLength];
  for (int64_t start = 0; start < selection.length; start += kRunLength) {
    const int64_t run = std::min(kRunLength, selection.length - start);
    convert({values, dtype_of<T>}, line.at(0, start), run);
    // A loop of its own, so that the compiler vectorises it.
    for (int64_t i = 0; i < run; ++i) {
      keys[i] = key_of(values[i]) ^ flip;
    }
    for (int64_t i = 0; i < run; ++i) {
      visit(Word<T>{keys[i]} << 8 * sizeof(T) | static_cast<Key<T>>(start + i));
    }
  }
}

/// Leaves the line's `count` smallest words, in order, at the front of `words`.
template <class T>
void select_few(Word<T>* words, const Source& line, const Selection selection) {
  Word<T>* const last = words + selection.count - 1;
  Word<T>* end = words;
  Word<T> limit = ~Word<T>{0};  // no word from here up can be wanted
  for_each_word<T>(line, selection, [&](Word<T> word) {
    if (word >= limit) return;
    Word<T>* place = end > last ? last : end++;
    for (; place != words && place[-1] > word; --place) {
      *place = place[-1];
    }
    *place = word;
    if (end > last) limit = *last;
  });
}

/// The same for any count. Whenever `words` fills up, the larger half is dropped.
template <class T>
void select_many(Word<T>* words, const Source& line, const Selection selection) {
  Word<T>* const wanted_end = words + selection.count;
  Word<T>* const full = words + selection.capacity();
  Word<T>* end = words;
  Word<T> limit = ~Word<T>{0};
  const auto drop_losers = [&] {
    std::nth_element(words, wanted_end, end);
    limit = *wanted_end;
    end = wanted_end;
  };
  for_each_word<T>(line, selection, [&](Word<T> word) {
    if (word >= limit) return;
    if (end == full) drop_losers();
    *end++ = word;
  });
  if (end != wanted_end) drop_losers();
  std::sort(words, wanted_end);
}

template <int64_t kBytes>
void gather_as(const Target& values, const Source& line, const Target& indices, int64_t count) {
  auto* to = static_cast<char*>(values.data);
  const auto* from = static_cast<const char*>(line.data);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = static_cast<const int64_t*>(indices.data)[i * indices.stride];
    std::memcpy(to + i * values.stride * kBytes, from + index * line.stride * kBytes, kBytes);
  }
}

/// Values come from the input, since a key has lost the sign of a zero and the payload of a NaN.
void gather(const Target& values, const Source& line, const Target& indices, int64_t count) {
  switch (element_size(line.dtype)) {
    case 1:
      return gather_as<1>(values, line, indices, count);
    case 2:
      return gather_as<2>(values, line, indices, count);
    case 4:
      return gather_as<4>(values, line, indices, count);
    default:
      return gather_as<8>(values, line, indices, count);
  }
}

template <class T>
void select_group(const LineGroup& group, const Selection selection) {
  std::vector<Word<T>> words(selection.capacity());
  const auto select = selection.count <= kFew ? select_few<T> : select_many<T>;
  for (int64_t line = 0; line < group.count; ++line) {
    const Source input = group.input.at(line, 0);
    const Target indices = group.outputs[kIndices].at(line, 0);
    select(words.data(), input, selection);
    for (int64_t i = 0; i < selection.count; ++i) {
      static_cast<int64_t*>(indices.data)[i * indices.stride] = static_cast<Key<T>>(words[i]);
    }
    gather(group.outputs[kValues].at(line, 0), input, indices, selection.count);
  }
}

/// Works in the narrowest words that hold every value and every index exactly.
auto choose_words(DType dtype, int64_t length) {
  const bool is_narrow = element_size(dtype) <= 4 && length <= UINT32_MAX;
  if (is_floating(dtype)) return is_narrow ? select_group<float> : select_group<double>;
  return is_narrow ? select_group<int32_t> : select_group<int64_t>;
}

}  // namespace

/// Writes as many of each line's sorted elements as the outputs have room for.
void sort(const Tensor& values, const Tensor& indices, const Tensor& self, int64_t dim,
          bool descending) {
  const Lines lines(self, dim, {values, indices});
  const Selection selection{lines.length(), values.size(dim), descending};
  const auto select = choose_words(self.dtype(), lines.length());
  lines.for_each_group(divide_up(kParallelGrain, lines.length()),
                       [&](const LineGroup& group) { select(group, selection); });
}

void topk(const Tensor& values, const Tensor& indices, const Tensor& self, int64_t dim,
          bool largest) {
  cpu::sort(values, indices, self, dim, /*descending=*/largest);
}

}  // namespace opsmith::cpu
