#include <opsmith/observers/data_flow.h>

#include <algorithm>

namespace opsmith::detail {

DataFlow::Deed::Deed(const Tensor& tensor, size_t node, uint64_t time)
    : header(&tensor.impl()),
      data(tensor.impl().data),
      sizes(tensor.sizes()),
      strides(tensor.strides()),
      node(node),
      time(time) {
  const int64_t width = element_size(tensor.dtype());
  if (tensor.device().is_meta()) {
    end = UINTPTR_MAX;
  } else if (tensor.numel() != 0) {
    begin = reinterpret_cast<uintptr_t>(data);
    end = begin + width;
    for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
      const int64_t reach = (sizes[dim] - 1) * strides[dim] * width;
      (reach < 0 ? begin : end) += static_cast<uintptr_t>(reach);
    }
  }
}

bool DataFlow::Deed::is_laid_out_like(const Deed& other) const {
  return data == other.data && sizes == other.sizes && strides == other.strides;
}

bool DataFlow::Deed::is_on_same_tensor(const Deed& other) const {
  return header == other.header && is_laid_out_like(other);
}

bool DataFlow::Deed::is_on_same_elements(const Deed& other) const {
  return data != nullptr ? is_laid_out_like(other) : is_on_same_tensor(other);
}

DataFlow::Sources DataFlow::sources_of(const Tensor& tensor) {
  const History& history = history_of(tensor);

  // No op makes an alias, or a view with other names. The first that is like it stands for it.
  const Deed read(tensor, 0, time_);
  const auto find = [&](bool (Deed::*matches)(const Deed&) const) {
    return std::ranges::find_if(history.makings, [&](const Deed& d) { return (d.*matches)(read); });
  };
  auto making = find(&Deed::is_on_same_tensor);
  if (making == history.makings.end()) making = find(&Deed::is_laid_out_like);
  if (making == history.makings.end()) making = find(&Deed::spans);

  Sources sources;
  uint64_t since = 0;
  if (making != history.makings.end()) {
    sources.maker = making->node;
    since = making->time;
  }
  for (const Deed& write : history.writes) {
    const bool overlaps = write.begin < read.end && read.begin < write.end;
    if (write.time > since && overlaps) sources.writers.push_back(write.node);
  }
  return sources;
}

void DataFlow::note_made(const Tensor& tensor, size_t node) {
  const Deed making(tensor, node, ++time_);
  std::vector<Deed>& makings = history_of(tensor).makings;
  const auto earlier =
      std::ranges::find_if(makings, [&](const Deed& d) { return d.is_on_same_tensor(making); });
  if (earlier != makings.end()) {
    *earlier = making;
  } else {
    makings.push_back(making);
  }
}

void DataFlow::note_input(const Tensor& tensor, size_t node) {
  history_of(tensor).makings.emplace_back(tensor, node, 0);
}

void DataFlow::note_written(const Tensor& tensor, size_t node) {
  History& history = history_of(tensor);
  const Deed write(tensor, node, ++time_);
  const bool fills_its_range = write.data != nullptr && tensor.is_contiguous();
  std::erase_if(history.writes, [&](const Deed& earlier) {
    return write.is_on_same_elements(earlier) || (fills_its_range && write.spans(earlier));
  });
  history.writes.push_back(write);
  for (Deed& making : history.makings) {
    if (!making.is_on_same_elements(write)) continue;
    making.node = node;
    making.time = write.time;
  }
  note_made(tensor, node);
}

}  // namespace opsmith::detail
