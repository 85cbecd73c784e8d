#include <opsmith/kernels/cpu/copy/tiling.h>
#include <opsmith/kernels/cpu/pool/tile_folder.h>

namespace opsmith::cpu {
namespace {

constexpr size_t kDepth = 0;
constexpr size_t kHeight = 1;
constexpr size_t kWidth = 2;

/// From one tap to the next. A dilation that leaves no room for a second might overflow.
int64_t tap_step(const WindowAxis& axis, int64_t stride) {
  return axis.dilation < axis.input ? axis.dilation * stride : 0;
}

}  // namespace

TileFolder::TileFolder(const WindowPlan& plan)
    : plan_(plan),
      axes_(plan.geometry().axes()),
      padded_rows_(axes_[kWidth], plan.loops(), plan.op().neutral) {
  sweep_.op = &plan.op();
  int64_t weight_step = plan.op().fold == Fold::WeightedSum ? plan.channels() : 0;
  for (size_t axis = kMaxSpatialDims; axis-- > 0; weight_step *= axes_[axis].kernel) {
    sweep_.weight_steps[axis] = weight_step;
    if (plan.geometry().is_adaptive()) continue;
    unclipped_[axis] = {axes_[axis].windows_inside(0).begin,
                        axes_[axis].windows_inside(axes_[axis].kernel - 1).end};
  }
}

void TileFolder::fold(const BoxView<void>& out, const BoxView<const void>& input) {
  const WindowLoops& loops = plan_.loops();
  out_ = out;
  take_input(input);
  sweep_.input = input_.data;
  sweep_.out = out.data;
  sweep_.store = out.dtype == loops.total_dtype ? loops.store_totals : loops.store_elements;
  sweep_.out_element_size = element_size(out.dtype);
  sweep_.out_is_like_input = out.dtype == input_.dtype;
  sweep_.plane_step = tap_step(axes_[kDepth], input_.strides[1 + kDepth]);
  sweep_.row_step = tap_step(axes_[kHeight], input_.strides[1 + kHeight]);

  for (int64_t z = out.box[1 + kDepth].begin; z < out.box[1 + kDepth].end; ++z) {
    const Place plane = enter({{.channel = out.box[0].begin}, 1}, kDepth, z);
    if (plan_.stack_shape()) {
      fold_stacks(plane);
    } else {
      fold_rows(plane);
    }
  }
}

void TileFolder::take_input(const BoxView<const void>& input) {
  const WindowAxis& width = axes_[kWidth];
  if (plan_.lanes() == Lanes::Columns) {
    input_ = padded_rows_.hold(input, out_.box[1 + kWidth]);
    sweep_.run_length = out_.box[1 + kWidth].size();
    sweep_.taps[kWidth] = width.kernel;
    sweep_.column_offsets = padded_rows_.tap_offsets();
    if (plan_.op().fold == Fold::Mean && plan_.op().divisor == 0) measure_columns();
    return;
  }

  input_ = input;
  if (!plan_.can_read(input.dtype, input.strides[0])) {
    const auto copy = buffer_.hold(input.box, plan_.loops().element_dtype, Lanes::Channels);
    copy_box(copy, input);
    input_ = copy;
  }
  column_offsets_.resize(std::min(width.kernel, width.input));
  for (size_t tap = 0; tap < column_offsets_.size(); ++tap) {
    column_offsets_[tap] = static_cast<int64_t>(tap) * tap_step(width, input_.strides[1 + kWidth]);
  }
  sweep_.run_length = out_.box[0].size();
  sweep_.column_offsets = column_offsets_.data();
}

void TileFolder::measure_columns() {
  const IndexRange columns = out_.box[1 + kWidth];
  if (columns.begin == measured_columns_.begin && columns.end == measured_columns_.end) return;
  measured_columns_ = columns;

  // Lanes past the last column are divided too.
  std::vector<int64_t> sizes(std::max(columns.size(), kWidestVector), axes_[kWidth].kernel);
  for (int64_t x = columns.begin; x < columns.end; x += count_alike(kWidth, x)) {
    const WindowSpan span = plan_.geometry().span(kWidth, x);
    sizes[x - columns.begin] = plan_.op().counts_padding ? span.padded_count : span.count;
  }
  const DType dtype = plan_.loops().total_dtype;
  const Box row{{{0, 1}, {0, 1}, {0, 1}, {0, std::ssize(sizes)}}};
  void* const converted = column_sizes_.hold(row, dtype, Lanes::Columns).data;
  store_run(sizes.data(), converted, dtype, 1, std::ssize(sizes));
  sweep_.column_sizes = converted;
}

TileFolder::Place TileFolder::enter(Place place, size_t axis, int64_t window) {
  const WindowSpan span = plan_.geometry().span(axis, window);
  const size_t dim = 1 + axis;
  sweep_.taps[axis] = span.count;
  if (span.count > 0) {
    place.offsets.input += (span.first - input_.box[dim].begin) * input_.strides[dim];
  }
  place.offsets.weight += span.first_tap * sweep_.weight_steps[axis];
  place.offsets.out += (window - out_.box[dim].begin) * out_.strides[dim];
  place.size *= plan_.op().counts_padding ? span.padded_count : span.count;
  return place;
}

int64_t TileFolder::count_alike(size_t axis, int64_t window) const {
  const IndexRange unclipped = unclipped_[axis];
  if (window < unclipped.begin || window >= unclipped.end) return 1;
  return std::min(unclipped.end, out_.box[1 + axis].end) - window;
}

void TileFolder::aim(const Place& place, int64_t runs, const Sweep::Offsets& run_step) {
  sweep_.first = place.offsets;
  sweep_.size = plan_.op().divisor != 0 ? plan_.op().divisor : place.size;
  sweep_.runs = runs;
  sweep_.run_step = run_step;
}

template <class Loop>
void TileFolder::sweep_row(const Place& row, const Loop& loop) {
  if (plan_.lanes() == Lanes::Columns) {
    aim(row, out_.box[0].size(),
        {.input = input_.strides[0], .out = out_.strides[0], .channel = 1});
    return loop(sweep_);
  }
  constexpr size_t kDim = 1 + kWidth;
  for (int64_t x = out_.box[kDim].begin; x < out_.box[kDim].end; x += sweep_.runs) {
    const int64_t pixels = count_alike(kWidth, x);
    const int64_t input_step = pixels > 1 ? axes_[kWidth].stride * input_.strides[kDim] : 0;
    aim(enter(row, kWidth, x), pixels, {.input = input_step, .out = out_.strides[kDim]});
    loop(sweep_);
  }
}

void TileFolder::fold_rows(const Place& plane) {
  constexpr size_t kDim = 1 + kHeight;
  const auto loop = plan_.loops().along(plan_.lanes()).sweep;
  const int64_t channels = out_.box[0].size();
  for (int64_t y = out_.box[kDim].begin; y < out_.box[kDim].end;) {
    Place row = enter(plane, kHeight, y);
    const int64_t rows = count_alike(kHeight, y);
    if (plan_.lanes() == Lanes::Channels || rows <= channels) {
      sweep_row(row, loop);
      ++y;
      continue;
    }
    // Sweeps are longer down the rows of each channel than across the channels of each row.
    for (int64_t c = 0; c < channels; ++c) {
      aim(row, rows,
          {.input = axes_[kHeight].stride * input_.strides[kDim], .out = out_.strides[kDim]});
      loop(sweep_);
      row.offsets.input += input_.strides[0];
      row.offsets.out += out_.strides[0];
      ++row.offsets.channel;
    }
    y += rows;
  }
}

void TileFolder::fold_stacks(const Place& plane) {
  const IndexRange rows = out_.box[1 + kHeight];
  const int64_t spacing = plan_.stack_spacing();
  for (int64_t top = rows.begin; top < rows.end; top += kStackRows * spacing) {
    for (int64_t y = top; y < std::min(top + spacing, rows.end); ++y) {
      fold_stack(plane, y, spacing, std::min(kStackRows, divide_up(rows.end - y, spacing)));
    }
  }
}

void TileFolder::fold_stack(const Place& plane, int64_t first_row, int64_t spacing, int64_t rows) {
  constexpr size_t kDim = 1 + kHeight;
  const WindowAxis& height = axes_[kHeight];
  const size_t shape = plan_.stack_shape().value_or(0);
  const auto [taps, stride] = kStackShapes[shape];
  const int64_t input_spacing = taps > 1 ? height.dilation : height.stride;
  sweep_.row_step = input_spacing * input_.strides[kDim];

  tap_groups_.clear();
  for (int64_t z = 0; z < sweep_.taps[kDepth]; ++z) {
    for (int64_t tap = 0; tap < height.kernel; tap += taps) {
      const int64_t top = height.index(first_row, tap);
      const WindowAxis input_rows{.input = height.input,
                                  .kernel = (rows - 1) * stride + taps,
                                  .padding = -top,
                                  .dilation = input_spacing};
      const IndexRange present = input_rows.taps_inside(0);
      if (present.size() == 0) continue;
      tap_groups_.push_back(
          {z * sweep_.plane_step + (top - input_.box[kDim].begin) * input_.strides[kDim],
           z * sweep_.weight_steps[kDepth] + tap * sweep_.weight_steps[kHeight],
           (1U << present.end) - (1U << present.begin)});
    }
  }

  Stack stack{.groups = tap_groups_, .rows = rows};
  for (int64_t row = 0; row < rows; ++row) {
    stack.out_offsets[row] =
        (first_row + row * spacing - out_.box[kDim].begin) * out_.strides[kDim];
  }
  const auto loop = plan_.loops().along(plan_.lanes()).stacks[shape];
  sweep_row(plane, [&](const Sweep& sweep) { loop(sweep, stack); });
}

}  // namespace opsmith::cpu
