#include "preprocess.h"

#include <opsmith/opsmith.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace resnet {
namespace {

namespace os = opsmith;
using os::Tensor;

constexpr int64_t kColours = 3;

/// Pillow's weights have this many bits of fraction.
constexpr int kFractionBits = 22;

/// Rows of pixels, of which each has `channels` bytes and starts with its colours.
struct Pixels {
  const uint8_t* bytes;
  int64_t height;
  int64_t width;
  int64_t channels;
};

/// The weights of the source's pixels from `first` on.
struct Blend {
  int64_t first;
  std::vector<int32_t> weights;
};

double radius_of(Filter filter) { return filter == Filter::Bilinear ? 1 : 2; }

/// The cubic is Keys's, with a = -0.5.
double weight_at(Filter filter, double offset) {
  const double x = std::abs(offset);
  if (x >= radius_of(filter)) return 0;
  if (filter == Filter::Bilinear) return 1 - x;
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2;
}

/// For a pixel that lies at `centre` of a row of `width` pixels, and stands for `step` of them.
Blend blend_at(double centre, double step, int64_t width, Filter filter) {
  const double stretch = std::max(step, 1.0);  // shrinking widens the filter, against aliasing
  const double reach = radius_of(filter) * stretch;
  Blend blend{std::max<int64_t>(std::llround(centre - reach), 0), {}};
  const int64_t end = std::min<int64_t>(std::llround(centre + reach), width);
  std::vector<double> weights;
  for (int64_t x = blend.first; x < end; ++x) {
    weights.push_back(weight_at(filter, (static_cast<double>(x) + 0.5 - centre) / stretch));
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (const double weight : weights) {
    blend.weights.push_back(
        static_cast<int32_t>(std::round(std::ldexp(weight / total, kFractionBits))));
  }
  return blend;
}

uint8_t apply(const Blend& blend, const uint8_t* row, int64_t stride) {
  int32_t sum = 1 << (kFractionBits - 1);
  for (int64_t k = 0; k < std::ssize(blend.weights); ++k) {
    sum += blend.weights[k] * row[(blend.first + k) * stride];
  }
  return static_cast<uint8_t>(std::clamp(sum >> kFractionBits, 0, 255));
}

/// The middle columns that `image` would have if it were resized to `width`, each as a row.
std::vector<uint8_t> resize_and_transpose(const Pixels& image, int64_t width,
                                          const Preprocessing& settings) {
  const double step = static_cast<double>(image.width) / static_cast<double>(width);
  const double first = std::nearbyint(static_cast<double>(width - settings.size) / 2);
  std::vector<uint8_t> result;
  result.reserve(settings.size * image.height * kColours);
  for (int64_t x = 0; x < settings.size; ++x) {
    const double centre = (first + static_cast<double>(x) + 0.5) * step;
    const Blend blend = blend_at(centre, step, image.width, settings.filter);
    for (int64_t y = 0; y < image.height; ++y) {
      const uint8_t* row = image.bytes + y * image.width * image.channels;
      for (int64_t colour = 0; colour < kColours; ++colour) {
        result.push_back(apply(blend, row + colour, image.channels));
      }
    }
  }
  return result;
}

}  // namespace

Tensor preprocess(const Tensor& image, const Preprocessing& settings) {
  const Pixels source{image.data<uint8_t>(), image.size(0), image.size(1), image.size(2)};
  const int64_t size = settings.size;
  const int64_t shorter = std::min(source.height, source.width);
  const auto new_shorter = static_cast<int64_t>(static_cast<double>(size) / settings.crop_fraction);

  // Columns and then rows, with 8 bits between them, give Pillow's pixels.
  const std::vector<uint8_t> columns =
      resize_and_transpose(source, source.width * new_shorter / shorter, settings);
  const std::vector<uint8_t> square =
      resize_and_transpose({columns.data(), size, source.height, kColours},
                           source.height * new_shorter / shorter, settings);

  const std::vector<float> levels(square.begin(), square.end());
  const Tensor mean = os::tensor<float>({settings.mean.data(), kColours});
  const Tensor deviation = os::tensor<float>({settings.deviation.data(), kColours});
  const Tensor pixels = os::tensor<float>(levels, {1, size, size, kColours});
  return os::permute((pixels / 255 - mean) / deviation, {0, 3, 1, 2});
}

}  // namespace resnet
