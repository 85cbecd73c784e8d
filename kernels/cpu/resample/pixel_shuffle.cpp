// A pixel shuffle is a strided copy. Between channels-last images that copy's loops would be a
// channel or a block long, so those go pixel by pixel.
#include <opsmith/kernels.h>
#include <opsmith/kernels/common/resample_geometry.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/resample/words.h>
#include <opsmith/kernels/cpu/support/row_buffer.h>

namespace opsmith::cpu {
namespace {

/// One row of the deep images. The compiler vectorises the usual `kFactor` of 2; 0 stands for any.
template <bool kToWide, int64_t kFactor, class Word>
[[gnu::noinline]] void shuffle_row(Word* __restrict to, const Word* __restrict from, int64_t width,
                                   int64_t channels, int64_t any_factor) {
  const int64_t factor = kFactor != 0 ? kFactor : any_factor;
  const auto move = [&](int64_t column, int64_t channel, int64_t y, int64_t x) {
    const int64_t deep = ((column * channels + channel) * factor + y) * factor + x;
    const int64_t wide = ((y * width + column) * factor + x) * channels + channel;
    to[kToWide ? wide : deep] = from[kToWide ? deep : wide];
  };
  if constexpr (kFactor == 2) {
    for (int64_t column = 0; column < width; ++column) {
#ifndef __clang__
#pragma GCC ivdep  // the four streams of the wide row never meet
#endif
      for (int64_t channel = 0; channel < channels; ++channel) {
        move(column, channel, 0, 0);
        move(column, channel, 0, 1);
        move(column, channel, 1, 0);
        move(column, channel, 1, 1);
      }
    }
  } else {
    for (int64_t y = 0; y < factor; ++y) {
      for (int64_t x = 0; x < factor; ++x) {
        for (int64_t column = 0; column < width; ++column) {
          for (int64_t channel = 0; channel < channels; ++channel) {
            move(column, channel, y, x);
          }
        }
      }
    }
  }
}

template <bool kToWide>
void shuffle(const Tensor& out, const Tensor& self, int64_t factor) {
  const bool is_planar = out.is_contiguous();
  const Tensor input =
      packed_in(is_planar ? MemoryFormat::Contiguous : MemoryFormat::ChannelsLast, self);
  const Tensor& deep = kToWide ? input : out;
  const Tensor& wide = kToWide ? out : input;
  if (is_planar) {
    const BlockViews views(deep, wide, factor);
    return kToWide ? cpu::copy(views.wide, views.deep) : cpu::copy(views.deep, views.wide);
  }
  const int64_t length = deep.size(1) * deep.size(3);
  visit_word(out.dtype(), [&]<class Word>(std::type_identity<Word>) {
    const auto shuffle_one =
        factor == 2 ? shuffle_row<kToWide, 2, Word> : shuffle_row<kToWide, 0, Word>;
    auto* const to = static_cast<Word*>(out.mutable_data());
    const auto* const from = static_cast<const Word*>(input.data());
    parallel_for(
        out.numel() / length, divide_up(kCheapGrain, length), [&](int64_t begin, int64_t end) {
          for (int64_t row = begin; row < end; ++row) {
            shuffle_one(to + row * length, from + row * length, deep.size(3), wide.size(1), factor);
          }
        });
  });
}

}  // namespace

void pixel_shuffle(const Tensor& out, const Tensor& self, int64_t upscale_factor) {
  shuffle<true>(out, self, upscale_factor);
}

void pixel_unshuffle(const Tensor& out, const Tensor& self, int64_t downscale_factor) {
  shuffle<false>(out, self, downscale_factor);
}

}  // namespace opsmith::cpu
