#include <opsmith/core/parallel.h>
#include <opsmith/kernels/cpu/conv/filter_gradient.h>
#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/pool/pixel_loops.h>
#include <opsmith/kernels/cpu/pool/pixels.h>
#include <opsmith/kernels/cpu/support/packed_operands.h>

#include <algorithm>
#include <vector>

namespace opsmith::cpu {

void correlate_depthwise(const ForwardConv& conv) {
  const Pixels grads(conv.out);
  const Pixels inputs(conv.input);
  const int64_t taps = conv.taps();
  // With one input in a group, either layout packs each filter.
  const Target filters{conv.filters.mutable_data(), conv.filters.dtype(), taps, 1};

  visit_computed(filters.dtype, [&]<class T>(std::type_identity<T>) {
    const auto loops = WindowBackwardLoops<T>::best();
    const auto run = [&](int64_t begin, int64_t end) {
      RowBuffer<T> of_grad;
      RowBuffer<T> of_input;
      std::vector<T> sums(taps * kTileChannels);
      std::vector<double> totals;
      for (int64_t first = begin * kTileChannels; first < end * kTileChannels;
           first += kTileChannels) {
        const int64_t channels = std::min(kTileChannels, conv.groups() - first);
        totals.assign(taps * channels, 0);
        for (int64_t image = 0; image < conv.out.size(0); ++image) {
          loops.correlate(sums.data(),
                          {of_grad.read(grads.from(image, first), grads.count(), channels),
                           of_input.read(inputs.from(image, first), inputs.count(), channels),
                           channels, conv.axes});
          std::ranges::transform(totals, sums, totals.begin(), std::plus());
        }
        convert(filters.at(0, first), {totals.data(), DType::Float64, 1, channels}, channels, taps);
      }
    };
    parallel_for(divide_up(conv.groups(), kTileChannels),
                 grain_for(conv.out.size(0) * grads.count() * kTileChannels), run);
  });
}

}  // namespace opsmith::cpu
