// quantized_conv2d and quantized_linear, as an implicit matrix product of windows and filters.
#include <opsmith/kernels.h>
#include <opsmith/kernels/cpu/conv/boxes.h>
#include <opsmith/kernels/cpu/gemm/workspace.h>
#include <opsmith/kernels/cpu/quantized/loops.h>
#include <opsmith/kernels/cpu/quantized/padded_images.h>
#include <opsmith/kernels/cpu/quantized/scales.h>

#include <vector>

namespace opsmith::cpu {
namespace {

/// The windows of one task. Their sums stay in the L1 cache until they are rounded.
constexpr int64_t kTaskRows = 48;

/// With this many windows each, threads share the windows and not the panels. Each then packs every
/// panel, but reads the input that it copied, and shares no cache lines of the result.
constexpr int64_t kLeastBandRows = 384;

/// For so few windows, reading the filters in place is quicker than packing them, if each sum has
/// this many terms for each window to make up for adding across its lanes.
constexpr int64_t kMostDotRows = 24;
constexpr int64_t kLeastDotTerms = 16;

Tensor contiguous_copy_if(bool is_needed, const Tensor& tensor) {
  if (!is_needed) return tensor;
  Tensor copy = allocate(tensor.sizes(), tensor.dtype());
  cpu::copy(copy, tensor);
  return copy;
}

/// The weights as a matrix with a column for each filter, and its terms in the order of memory.
class FilterMatrix {
 public:
  explicit FilterMatrix(const QuantizedConv& conv)
      : inputs_(conv.group_inputs()),
        taps_(conv.height.kernel * conv.width.kernel),
        is_channels_last_(conv.weight.values.is_contiguous(MemoryFormat::ChannelsLast)),
        weight_(contiguous_copy_if(
            taps_ > 1 && !is_channels_last_ && !conv.weight.values.is_contiguous(),
            conv.weight.values)) {}

  Source source() const {
    return {weight_.data(), DType::UInt8, weight_.stride(0), taps_ > 1 ? 1 : weight_.stride(1)};
  }

  int32_t row_of(int64_t tap, int64_t channel) const {
    return static_cast<int32_t>(is_channels_last_ ? tap * inputs_ + channel
                                                  : channel * taps_ + tap);
  }

 private:
  int64_t inputs_;
  int64_t taps_;
  bool is_channels_last_;
  Tensor weight_;
};

class Convolver {
 public:
  explicit Convolver(const QuantizedConv& conv)
      : conv_(conv),
        images_(conv),
        filters_(conv),
        out_(conv.out.values.mutable_data()),
        requantizer_(ChannelValues<uint8_t>(conv.out.zero_point)[0], conv.out.sign_bit(),
                     conv.order),
        is_depthwise_(conv.groups > 1 && conv.group_inputs() == 1 && conv.group_outputs() == 1),
        takes_dots_(suits_dots()),
        bundle_outputs_(std::max<int64_t>(kQuantizedPanel / conv.group_outputs(), 1) *
                        conv.group_outputs()),
        part_columns_(is_depthwise_ ? kQuantizedPanel
                                    : std::min(conv.group_outputs(), kQuantizedPanel)) {
    if (!takes_dots_) pair_terms();
  }

  /// A task is some windows of one panel. They go band by band, and within a band panel by panel.
  void run() const {
    const int64_t threads = threads_for(static_cast<double>(conv_.out.values.numel()) *
                                        static_cast<double>(conv_.depth()));
    const int64_t bands = conv_.positions() >= threads * kLeastBandRows ? threads : 1;
    const int64_t band_rows = divide_up(conv_.positions(), bands);
    share_tasks(bands * panels() * divide_up(band_rows, kTaskRows), threads,
                [&](int64_t begin, int64_t end) { run_tasks(begin, end, band_rows); });
  }

 private:
  enum Part : uint8_t { kTransposed, kPacked };

  /// The windows must be whole pixels, which lie one after another in the copy.
  bool suits_dots() const {
    return conv_.positions() <= std::min(kMostDotRows, conv_.depth() / kLeastDotTerms) &&
           conv_.groups == 1 && conv_.depth() == conv_.group_inputs() &&
           filters_.source().row_stride == 1;
  }

  int64_t panels_per_bundle() const { return divide_up(bundle_outputs_, kQuantizedPanel); }
  int64_t panels() const {
    return divide_up(conv_.weight.values.size(0), bundle_outputs_) * panels_per_bundle();
  }

  IndexRange outputs_of(int64_t panel) const {
    return IndexRange{0, conv_.weight.values.size(0)}
        .from(panel / panels_per_bundle() * bundle_outputs_, bundle_outputs_)
        .from(panel % panels_per_bundle() * kQuantizedPanel, kQuantizedPanel);
  }

  /// The size of one part's packed filters.
  int64_t part_words() const { return std::ssize(pairs_) * round_up(part_columns_, kColumnSlack); }

  /// A transposed panel ends in a row of zero points, which a lone term takes as its partner.
  void pair_terms() {
    if (conv_.depth() >= INT32_MAX) {
      throw ValueError("a filter must have fewer than 2^31 - 1 weights, but has ", conv_.depth());
    }
    const auto zero_row = static_cast<int32_t>(conv_.depth());
    const int64_t channels = conv_.group_inputs();
    pairs_.reserve(conv_.depth());
    for (int64_t tap = 0; tap * channels < conv_.depth(); ++tap) {
      const int64_t offset = images_.tap_offset(tap / conv_.width.kernel, tap % conv_.width.kernel);
      int64_t channel = 0;
      if (tap > 0 && pairs_.back().weights[1] == zero_row && pairs_.back().input + 1 == offset) {
        pairs_.back().weights[1] = filters_.row_of(tap, channel++);
      }
      for (; channel < channels; channel += 2) {
        const int32_t partner =
            channel + 1 < channels ? filters_.row_of(tap, channel + 1) : zero_row;
        pairs_.push_back({offset + channel, {filters_.row_of(tap, channel), partner}});
      }
    }
  }

  void run_tasks(int64_t begin, int64_t end, int64_t band_rows) const {
    const int64_t panel_tasks = divide_up(band_rows, kTaskRows);
    const int64_t parts = kQuantizedPanel / part_columns_;
    Workspace workspace({takes_dots_ ? 0 : (conv_.depth() + 1) * kQuantizedPanel + kColumnSlack,
                         parts * part_words() * int64_t{sizeof(uint32_t)}});
    auto* const transposed = reinterpret_cast<uint8_t*>(workspace.part(kTransposed));
    auto* const packed = reinterpret_cast<uint32_t*>(workspace.part(kPacked));
    alignas(64) uint32_t sums[kTaskRows * kSumsStride];
    alignas(64) uint8_t bytes[kTaskRows * kQuantizedPanel];
    PanelScaling scaling{};
    IndexRange outputs;

    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % panel_tasks * kTaskRows;
      if (task == begin || first == 0) {
        outputs = outputs_of(task / panel_tasks % panels());
        read_scaling(scaling, outputs);
        if (!takes_dots_) pack_panel(packed, transposed, outputs);
      }
      const IndexRange positions = IndexRange{0, conv_.positions()}
                                       .from(task / panel_tasks / panels() * band_rows, band_rows)
                                       .from(first, kTaskRows);
      if (positions.size() <= 0) continue;  // the last band may be shorter
      takes_dots_ ? take_dots(sums, outputs) : multiply(sums, packed, positions, outputs);
      loops_.requantize(bytes, sums, positions.size(), outputs.size(), scaling, requantizer_);
      write(bytes, positions, outputs);
    }
  }

  void read_scaling(PanelScaling& scaling, IndexRange outputs) const {
    const float input_scale = ChannelValues<float>(conv_.input.scale)[0];
    const float output_scale = ChannelValues<float>(conv_.out.scale)[0];
    const ChannelValues<float> weight_scales(conv_.weight.scale);
    const ChannelValues<uint32_t> biases(conv_.bias);
    for (int64_t i = 0; i < outputs.size(); ++i) {
      const int64_t output = outputs.begin + i;
      scaling.biases[i] = biases[output];
      scaling.multipliers[i] = sum_multiplier(input_scale, weight_scales[output], output_scale);
    }
  }

  /// Once the bytes are transposed, any order of the terms is only a choice of rows.
  void pack_panel(uint32_t* packed, uint8_t* transposed, IndexRange outputs) const {
    convert({transposed, DType::UInt8, 1, kQuantizedPanel}, filters_.source().at(0, outputs.begin),
            outputs.size(), conv_.depth());
    uint8_t* const zero_row = transposed + conv_.depth() * kQuantizedPanel;
    const ChannelValues<uint8_t> zero_points(conv_.weight.zero_point);
    for (int64_t i = 0; i < outputs.size(); ++i) {
      zero_row[i] = zero_points[outputs.begin + i];
    }
    for (int64_t i = 0; i < outputs.size(); i += part_columns_, packed += part_words()) {
      loops_.pack_filters(packed, {transposed + i, zero_row + i, conv_.weight.sign_bit()}, pairs_,
                          outputs.from(i, part_columns_).size());
    }
  }

  /// Sums past the end of a part are overwritten by the next.
  void multiply(uint32_t* sums, const uint32_t* packed, IndexRange positions,
                IndexRange outputs) const {
    int64_t windows[kTaskRows];
    images_.list_windows(positions, windows);
    for (int64_t i = 0; i < outputs.size(); i += part_columns_, packed += part_words()) {
      const int64_t group = (outputs.begin + i) / conv_.group_outputs();
      loops_.multiply({.sums = sums + i,
                       .input = images_.data() + group * conv_.group_inputs(),
                       .windows = List<int64_t>(windows).first(positions.size()),
                       .pairs = pairs_,
                       .filters = packed,
                       .columns = outputs.from(i, part_columns_).size(),
                       .is_depthwise = is_depthwise_});
    }
  }

  void take_dots(uint32_t* sums, IndexRange outputs) const {
    static_assert(kMostDotRows <= kTaskRows);
    const ChannelValues<uint8_t> zero_points(conv_.weight.zero_point);
    const Source filters = filters_.source();
    FilterDots dots{.sums = sums,
                    .input = images_.data(),
                    .rows = conv_.positions(),
                    .depth = conv_.depth(),
                    .filter = nullptr,
                    .zero_point = 0,
                    .sign_bit = conv_.weight.sign_bit()};
    for (int64_t output = outputs.begin; output < outputs.end; ++output, ++dots.sums) {
      dots.filter = static_cast<const uint8_t*>(filters.at(0, output).data);
      dots.zero_point = zero_points[output];
      loops_.take_dots(dots);
    }
  }

  void write(const uint8_t* bytes, IndexRange positions, IndexRange outputs) const {
    const Tensor& out = conv_.out.values;
    const Source from{bytes, DType::UInt8, 1, kQuantizedPanel};
    if (out.stride(1) == 1) {
      const Target pixels{out_, DType::UInt8, 1, out.size(1)};
      return convert(pixels.at(positions.begin, outputs.begin), from, outputs.size(),
                     positions.size());
    }
    const int64_t area = out.stride(1);
    const Target planes{out_, DType::UInt8, area, 1};
    for (int64_t position = positions.begin; position < positions.end;) {
      const int64_t count = std::min(positions.end - position, area - position % area);
      const Target image = planes.advanced(position / area * area * out.size(1));
      convert(image.at(position % area, outputs.begin), from.at(position - positions.begin, 0),
              outputs.size(), count);
      position += count;
    }
  }

  const QuantizedLoops& loops_ = quantized_loops();
  const QuantizedConv& conv_;
  PaddedImages images_;
  FilterMatrix filters_;
  void* out_;
  Requantizer requantizer_;
  bool is_depthwise_;
  bool takes_dots_;
  int64_t bundle_outputs_;  // of one group with several panels, or of the groups that share one
  int64_t part_columns_;    // of a panel that one call multiplies: those of a group, or all
  std::vector<TermPair> pairs_;
};

void convolve(const QuantizedConv& conv) {
  conv.check_scales(check_scale);
  if (conv.out.values.numel() > 0) Convolver(conv).run();
}

}  // namespace

void quantized_linear(const Tensor& out, const Tensor& input, const Tensor& input_scale,
                      const Tensor& input_zero_point, const Tensor& weight,
                      const Tensor& weight_scale, const Tensor& weight_zero_point,
                      const Tensor& output_scale, const Tensor& output_zero_point,
                      OptionalTensor bias) {
  const Tensor rows = contiguous_copy_if(!input.is_contiguous(), input);
  convolve(QuantizedConv::of_linear({out, output_scale, output_zero_point},
                                    {rows, input_scale, input_zero_point},
                                    {weight, weight_scale, weight_zero_point}, bias));
}

void quantized_conv2d(const Tensor& out, const Tensor& input, const Tensor& input_scale,
                      const Tensor& input_zero_point, const Tensor& weight,
                      const Tensor& weight_scale, const Tensor& weight_zero_point,
                      const Tensor& output_scale, const Tensor& output_zero_point,
                      OptionalTensor bias, IntList stride, IntList padding, IntList dilation,
                      int64_t groups) {
  convolve(QuantizedConv::of_conv2d(
      {out, output_scale, output_zero_point}, {input, input_scale, input_zero_point},
      {weight, weight_scale, weight_zero_point}, bias, stride, padding, dilation, groups));
}

}  // namespace opsmith::cpu
