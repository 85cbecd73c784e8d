// A batch of images or volumes as matrices with a row for each pixel and a column for each channel.
#pragma once

#include <opsmith/kernels/common/window_geometry.h>
#include <opsmith/kernels/cpu/support/row_buffer.h>

namespace opsmith::cpu {

class Pixels {
 public:
  /// `volumes` are not empty. They are copied if their rows have gaps.
  explicit Pixels(const Tensor& volumes)
      : volumes_(has_even_pixels(volumes) ? volumes
                                          : packed_in(MemoryFormat::Contiguous, volumes)) {}

  int64_t count() const { return checked_numel(volumes_.sizes().last(kMaxSpatialDims)); }

  Source from(int64_t image, int64_t channel) const { return at(volumes_.data(), image, channel); }

  /// Only for a dense tensor, which is never copied.
  Target to(int64_t image, int64_t channel) const {
    return at(volumes_.mutable_data(), image, channel);
  }

 private:
  /// That of the innermost dimension with several pixels.
  static int64_t pixel_stride(const Tensor& volumes) {
    return volumes.stride(volumes.size(4) > 1 ? 4 : volumes.size(3) > 1 ? 3 : 2);
  }

  static bool has_even_pixels(const Tensor& volumes) {
    const auto follows = [&](int64_t dim, int64_t pixels) {
      return volumes.size(dim) == 1 || volumes.stride(dim) == pixels * pixel_stride(volumes);
    };
    return follows(3, volumes.size(4)) && follows(2, volumes.size(3) * volumes.size(4));
  }

  template <class Void>
  Strided<Void> at(Void* data, int64_t image, int64_t channel) const {
    const Strided<Void> first{data, volumes_.dtype(), volumes_.stride(1), pixel_stride(volumes_)};
    return first.advanced(image * volumes_.stride(0)).at(0, channel);
  }

  Tensor volumes_;
};

}  // namespace opsmith::cpu
