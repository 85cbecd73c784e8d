#include <opsmith/kernels/cpu/normalize/moments.h>

#include <algorithm>

namespace opsmith::cpu {

Moments wide_moments_about(double center, const Source& elements, int64_t count) {
  constexpr int64_t kBlock = 256;
  double block[kBlock];
  double sum = 0;
  double squares = 0;
  for (int64_t first = 0; first < count; first += kBlock) {
    const int64_t length = std::min(kBlock, count - first);
    convert({block, DType::Float64}, elements.at(0, first), length);
    for (int64_t i = 0; i < length; ++i) {
      const double deviation = block[i] - center;
      sum += deviation;
      squares += deviation * deviation;
    }
  }
  const auto divisor = static_cast<double>(count);
  return {center, sum / divisor, squares / divisor};
}

Moments wide_moments(const Source& elements, int64_t count) {
  const double mean = wide_moments_about(0, elements, count).mean();
  const double center = elements.dtype == DType::Float64 ? mean : static_cast<float>(mean);
  return wide_moments_about(center, elements, count);
}

Moments pool_moments(const Moments* parts, int64_t count, int64_t stride, double last_share) {
  if (count == 1) return parts[0];
  const auto share = [&](int64_t part) { return part == count - 1 ? last_share : 1; };
  const double total = static_cast<double>(count - 1) + last_share;
  double means = 0;
  for (int64_t i = 0; i < count; ++i) {
    means += share(i) * parts[i * stride].mean();
  }
  const double center = means / total;
  double offsets = 0;
  double squares = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Moments& part = parts[i * stride];
    const double offset = (part.center - center) + part.offset;
    offsets += share(i) * offset;
    squares += share(i) * (part.variance() + offset * offset);
  }
  return {center, offsets / total, squares / total};
}

}  // namespace opsmith::cpu
