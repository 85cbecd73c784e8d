#include <opsmith/core/late_error.h>
#include <opsmith/kernels/cuda/runtime/capture.h>
#include <opsmith/kernels/cuda/runtime/fault_records.h>
#include <opsmith/kernels/cuda/runtime/op_scope.h>

#include <atomic>
#include <map>
#include <mutex>

namespace opsmith::cuda {
namespace {

constexpr size_t kRecordsPerBatch = 256;

bool is_taken(FaultRecord& record) { return std::atomic_ref(record.is_taken).load() != 0; }

class Records {
 public:
  FaultRecord& of(StreamId stream) {
    const std::lock_guard lock(mutex_);
    FaultRecord*& record = streams_[stream].record;
    if (record == nullptr) record = make_record();
    return *record;
  }

  void inherit(StreamId waiting, StreamId awaited) {
    const std::lock_guard lock(mutex_);
    const FaultTime now = ++time_;
    Sources& sources = streams_[waiting].sources;
    sources[awaited] = now;
    for (const auto& [source, time] : streams_[awaited].sources) {
      sources[source] = now;
    }
  }

  FaultTime time() const { return time_; }

  /// The stream whose record holds a fault that awaiting `stream` should raise.
  std::optional<StreamId> find_faulty(StreamId stream, FaultTime wait_began) {
    const std::lock_guard lock(mutex_);
    return find_among_sources(stream, wait_began);
  }

  std::optional<StreamId> find_faulty(Device device, FaultTime wait_began) {
    const std::lock_guard lock(mutex_);
    for (const auto& [stream, state] : streams_) {
      if (stream.device != device) continue;
      if (const auto found = find_among_sources(stream, wait_began)) return found;
    }
    return std::nullopt;
  }

 private:
  using Sources = std::map<StreamId, FaultTime, StreamOrder>;

  struct State {
    FaultRecord* record = nullptr;
    Sources sources;  // what it has waited for since it was last awaited

    bool has_fault() const { return record != nullptr && is_taken(*record); }
  };

  std::optional<StreamId> find_among_sources(StreamId stream, FaultTime wait_began) {
    State& state = streams_[stream];
    // A source's fault comes first, since it may have caused this stream's.
    for (const auto& [source, time] : state.sources) {
      if (streams_[source].has_fault()) return source;
    }
    std::erase_if(state.sources, [&](const auto& item) { return item.second <= wait_began; });
    return state.has_fault() ? std::optional(stream) : std::nullopt;
  }

  FaultRecord* make_record() {
    if (spare_count_ == 0) {
      const RelaxedCapture relaxed;
      void* memory = nullptr;
      check(cudaHostAlloc(&memory, kRecordsPerBatch * sizeof(FaultRecord),
                          cudaHostAllocPortable | cudaHostAllocMapped),
            "cudaHostAlloc");
      spares_ = static_cast<FaultRecord*>(memory);
      spare_count_ = kRecordsPerBatch;
    }
    return new (spares_ + --spare_count_) FaultRecord{};
  }

  std::mutex mutex_;
  std::map<StreamId, State, StreamOrder> streams_;
  std::atomic<FaultTime> time_ = 0;
  FaultRecord* spares_ = nullptr;
  size_t spare_count_ = 0;
};

Records& records() {
  static auto& instance = *new Records;  // ops may run after statics are destroyed
  return instance;
}

template <class Kind>
[[noreturn]] void throw_late(Kind& error, const char* op) {
  error.add_context(op);
  throw detail::LateError<Kind>(error);
}

void throw_fault(const FaultRecord& record) {
  // An op that waits for its own kernel fails like one on the CPU, under its callers' names.
  if (std::string_view(record.op) == OpScope::active_name()) return record.raise(record.fault);
  try {
    record.raise(record.fault);
  } catch (IndexError& error) {
    throw_late(error, record.op);
  } catch (ValueError& error) {
    throw_late(error, record.op);
  } catch (Error& error) {
    throw_late(error, record.op);
  }
}

/// The kernel that took the record may be later than the awaited work, and still be filling it in.
/// Only `awaited` is sure to exist still, so for another stream the whole device is awaited.
void raise_once_complete(StreamId faulty, std::optional<StreamId> awaited) {
  // One thread at a time, or another could free the record for a kernel that this wait misses.
  static constinit std::mutex mutex;
  const std::lock_guard lock(mutex);
  FaultRecord& record = records().of(faulty);
  if (!is_taken(record)) return;

  const DeviceScope scope(faulty.device);
  if (faulty == awaited) {
    check(cudaStreamSynchronize(handle_of(faulty)), "cudaStreamSynchronize");
  } else if (may_wait_for(faulty.device)) {
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  } else {
    throw Error(
        "a kernel met a bad element, which cannot be named while a graph is being captured");
  }
  const FaultRecord complete = record;
  std::atomic_ref(record.is_taken).store(0);
  throw_fault(complete);
}

}  // namespace

FaultRecord& fault_record_of(StreamId stream) { return records().of(stream); }

void inherit_faults(StreamId waiting, StreamId awaited) { records().inherit(waiting, awaited); }

FaultTime fault_time() { return records().time(); }

void raise_fault_of(StreamId stream, FaultTime wait_began) {
  const std::optional<StreamId> faulty = records().find_faulty(stream, wait_began);
  if (faulty) raise_once_complete(*faulty, stream);
}

void raise_fault_of(Device device, FaultTime wait_began) {
  const std::optional<StreamId> faulty = records().find_faulty(device, wait_began);
  if (faulty) raise_once_complete(*faulty, std::nullopt);
}

}  // namespace opsmith::cuda
