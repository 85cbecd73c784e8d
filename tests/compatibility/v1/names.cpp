// Every public C++ name but the ops, used as a program would. It is compiled, and never run.
#include <opsmith/core/dlpack.h>
#include <opsmith/dispatch/tensor_spec.h>
#include <opsmith/infer/checks.h>
#include <opsmith/opsmith.h>

#include <iostream>

namespace os = opsmith;
using os::DType;
using os::Tensor;

/// The values convert to `T`.
template <class T, std::convertible_to<T>... Values>
void are(const Values&...);

void dtypes(DType dtype) {
  are<DType>(DType::Bool, DType::UInt8, DType::Int8, DType::Int16, DType::Int32, DType::Int64,
             DType::Float16, DType::BFloat16, DType::Float32, DType::Float64, os::dtype_of<float>,
             os::promote_types(dtype, dtype));
  are<bool>(os::is_floating(dtype), os::is_integer(dtype), os::is_reduced_float(dtype),
            os::can_cast(dtype, dtype), os::DTypeSet{dtype}.contains(dtype));
  are<os::DTypeSet>(os::kFloatingDTypes | os::kIntegerDTypes, os::kNumericDTypes, os::kAllDTypes);
  are<int64_t>(os::element_size(dtype), os::kNumDTypes, os::cast_element<int>(1.5),
               os::Float16(1.0).bits, os::BFloat16(1.0F).bits,
               os::visit_dtype(dtype, []<class T>(std::type_identity<T>) { return sizeof(T); }));
  are<float>(os::Float16(1.0F), os::BFloat16(1.0));
  are<std::string>(os::dtype_name(dtype), os::to_string(dtype), os::to_string(os::kAllDTypes));
}

void small_values(const std::vector<int64_t>& numbers) {
  const os::Scalar scalar = 1.5;
  are<os::Scalar>(true, 1, os::Float16(1.0), scalar.to<int>(), scalar.is_floating());
  are<DType>(scalar.dtype());

  const os::IntList list = numbers;
  are<os::List<int64_t>>(os::IntList(list.data(), list.size()), list.first(1), list.last(1),
                         list.drop_first(1), list.drop_last(1));
  are<int64_t>(list[0], list.front(), list.back(), list.end() - list.begin(), list.empty());

  os::Dims dims{1, 2};
  dims.push_back(3);
  dims.append(list);
  dims.insert(0, 1);
  dims.erase(0);
  dims[0] = dims.back();
  are<os::IntList>(dims, os::Dims::filled(os::kMaxRank, 1), os::dense_strides(dims),
                   os::dense_strides_like(dims, {dims}));
  are<int64_t>(dims == list, dims.size(), dims.empty(), os::wrap_dim(-1, 2, "dim"),
               os::checked_numel(dims), os::is_dense(dims, dims, os::MemoryFormat::ChannelsLast));

  const os::Dimname name = "N";
  are<bool>(name.is_named(), name == os::Dimname());
  are<std::string_view>(name.text(), os::String("text"));

  const os::Device device = "cuda:1";
  are<os::Device>(os::kCpu, os::kMeta, os::Device(os::Backend::Cuda, 1), os::Backend::Meta);
  are<int>(device.index(), device.is_cpu(), device.is_meta(), device.backend() == os::Backend::Cpu);
  are<std::string>(os::to_string(scalar), os::to_string(list), os::to_string(os::FloatList()),
                   os::to_string(name), os::to_string(os::DimnameList()), os::to_string(device),
                   os::to_string(device.backend()), os::to_string(os::MemoryFormat::Contiguous));

  are<os::Bool>(true);
  are<os::RepeatedList<int64_t, 2>>(1, numbers);
  are<os::OptionalList<os::IntList>>(std::nullopt, numbers);
}

void tensors(const Tensor& t, os::OptionalTensor optional, os::TensorList list) {
  are<bool>(t.defined(), t.is_contiguous(), t.is_contiguous(os::MemoryFormat::ChannelsLast),
            t.is_read_only(), t.is_view(), t.is_same(t), t.has_names(), t.is_weight(),
            t.requires_grad(), t.is_leaf(), optional.has_value(), optional->defined());
  are<int64_t>(t.dim(), t.numel(), t.size(-1), t.stride(0), t.version(), t.position("N"),
               t.item<int>());
  are<os::IntList>(t.sizes(), t.strides(), t.to_vector<int64_t>());
  are<const void*>(t.data(), t.data<float>(), t.mutable_data(), t.mutable_data<float>());
  are<Tensor>(t.base(), t.to(t.dtype()), t.to(t.device()), t.copy_(t), t.rename(t.names()),
              t.mark_weight(), t.requires_grad_(false), t.grad(), t.detach(), *optional, list[0]);
  are<os::Scalar>(t.item());
  t.set_grad(Tensor());
  t.backward();
  t.backward(t, true);
  std::cout << t << os::describe(t) << os::to_string(t);

  const os::BlobOptions options{
      .strides = {}, .device = os::kCpu, .read_only = true, .release = free, .context = nullptr};
  are<Tensor>(os::allocate({2}, DType::Bool), os::allocate({2}, DType::Bool, os::kCpu, {1}, {"N"}),
              os::make_view(t, {2}, {1}), os::make_view(t, {2}, {1}, 1, {"N"}),
              os::from_blob(nullptr, {0}, DType::Bool, options), os::tensor<float>({1, 2}),
              os::tensor<float>({1, 2}, {2, 1}));
  are<Tensor>(os::from_dlpack(os::to_dlpack(t)),
              os::from_dlpack(os::to_unversioned_dlpack(t), free));
  are<int64_t>(os::dlpack_device(t.device()).device_id, os::kDLPackVersion.major);
}

void errors() {
  are<std::runtime_error>(os::Error("a", 1));
  are<os::Error>(os::ValueError("a"), os::TypeError("a"), os::IndexError("a"),
                 os::MemoryError("a"));
  os::Error("a").add_context("b");
}

os::TensorSpecs<2> shape_rule(const Tensor& t) {
  os::infer::check_rank("t", t, 1);
  os::infer::check_rank("t", t, 1, 2);
  os::infer::check_min_rank("t", t, 1);
  os::infer::check_sizes("t", t, {1});
  os::infer::check_dtype("t", t, {DType::Bool});
  os::infer::check_same_sizes("t", t, "u", t);
  os::infer::check_same_dtype("t", t, "u", t);
  os::infer::check_broadcasts_to("t", t, "the result", {1});
  os::infer::check_fits("n", os::infer::dim_mask("dim", {0}, 1), t.dtype());
  const os::Dims sizes = os::infer::broadcast_sizes("t", t.sizes(), "u", t.sizes());
  return {os::spec_like(t),
          os::TensorSpec{.sizes = sizes, .dtype = t.dtype(), .strides = {}, .names = {}}};
}

void settings() {
  os::set_num_threads(os::get_num_threads());
  os::parallel_for(8, 1, [](int64_t, int64_t) {});
  os::manual_seed(1);
  os::set_cpu_cache_limit(os::cpu_cache_limit() - os::cpu_cached_bytes());
  are<size_t>(os::kMaxBackends, os::kMaxArguments, os::kMaxResults, os::kAbiVersion);
}

void autocast(const os::Op& op) {
  os::Autocast region{DType::Float16, true};
  region.set_policy(op, os::autocast_policy(op));
  region.set_policy("mm", os::parse_policy(os::to_string(op.autocast)));
  region.end();
  using enum os::Policy;
  are<os::Policy>(None, Fp16, Fp32, Promote, SetDtype, AppendDtype, Banned);
  are<std::optional<DType>>(os::autocast_dtype());
  const os::CastReport report = region.report();
  const os::CastRecord& cast = report.casts[0];
  are<int64_t>(os::is_autocast_enabled(), report.count(os::CastMethod::Copied), cast.count,
               cast.bytes, cast.from == cast.to, cast.op == &op);
  are<os::CastMethod>(cast.how, os::CastMethod::Cached, os::CastMethod::Folded);
  std::cout << report << os::to_string(report) << os::to_string(cast.how) << cast.argument;
}

void gradients(const Tensor& t) {
  const os::NoGrad off;
  const os::GradMode on{true};
  os::set_grad_enabled(os::is_grad_enabled());
  const os::Vjp way = os::vjp([](os::TensorList in) { return std::vector{in[0]}; }, {t});
  are<std::vector<Tensor>>(way.pull_back(way.results()));

  os::GradScaler scaler(os::GradScalerOptions{
      .init_scale = 2, .growth_factor = 2, .backoff_factor = 0.5, .growth_interval = 1});
  are<bool>(scaler.unscale({scaler.scale(t)}));
  scaler.update();
  scaler.set_state(os::GradScaler::State{scaler.state().scale, scaler.state().good_steps});
}

void tables(const os::Op& op, const os::Parameter& parameter) {
  const os::Library& library = os::load_library("libfirst.so");
  are<const os::Op*>(library.ops[0], &os::find_op("mm"), os::find_overloads("add")[0]);
  are<std::string>(os::libraries()[0]->name, op.library, op.name, op.overload, op.signature, op.doc,
                   op.instead, op.symbol, os::qualified_name(op), parameter.name,
                   os::type_name(parameter));
  are<os::List<os::Parameter>>(op.arguments, op.results);
  are<bool>(op.has_out, op.has_in_place, op.crosses_devices, op.differentiable,
            op.dtypes.contains(DType::Bool), parameter.is_list, parameter.repeat,
            parameter.optional, parameter.keyword_only, parameter.aliased, parameter.mutated,
            parameter.make_default().is_none());
  are<os::Body>(op.body, os::Body::Pointwise, os::Body::Reduce, os::Body::Window,
                os::Body::Composite, os::Body::Kernels, os::Body::AnyBackend);
  using Type = os::BaseType;
  are<Type>(parameter.type, Type::Tensor, Type::Scalar, Type::Int, Type::Float, Type::Bool,
            Type::String, Type::DType, Type::Device, Type::Dimname, Type::MemoryFormat);
}

void boxed_values(const os::Op& op, const Tensor& t, const os::Value& v) {
  are<os::Value>(std::nullopt, true, 1, 1.5, "text", std::string(), t, t.dtype(), t.device(),
                 t.sizes(), t.names(), std::vector<double>(), std::optional<int64_t>(),
                 os::MemoryFormat::Contiguous, v.tensors(), v.is_number());
  are<os::Value>(v.as<Tensor>(), v.as<os::OptionalTensor>(), v.as<os::Scalar>(), v.as<bool>(),
                 v.as<int64_t>(), v.as<double>(), v.as<DType>(), v.as<os::Device>(),
                 v.as<os::Dimname>(), v.as<os::MemoryFormat>(), v.as<std::string_view>(),
                 v.as<os::IntList>(), v.as<os::FloatList>(), v.as<os::DimnameList>(),
                 v.as<os::TensorList>(), v.as<std::vector<Tensor>>(), v.as<std::optional<DType>>());
  using Kind = os::Value::Kind;
  are<Kind>(Kind::None, Kind::Bool, Kind::Int, Kind::Float, Kind::DType, Kind::Device,
            Kind::Dimname, Kind::MemoryFormat, Kind::Tensor, Kind::String, Kind::IntList,
            Kind::FloatList, Kind::DimnameList, Kind::TensorList);
  are<std::string>(os::to_string(v), os::to_string(v.kind()));
  are<std::vector<os::Value>>(os::call("add", {t, 1}), os::call(op, {t, t}, {t}));
}

struct Watcher : os::Observer {
  void before(const os::ObservedCall& call) override {
    os::call(call.op, call.arguments, call.out);
  }
  void after(const os::ObservedCall& call) override { are<int>(call.results.size(), call.depth); }
  void failed(const os::ObservedCall& call) noexcept override {
    are<os::Form>(call.form, os::Form::Plain, os::Form::Out, os::Form::InPlace);
  }
  void cast(const os::ObservedCast& cast) override {
    are<bool>(cast.op.has_out, cast.argument, cast.from == cast.to, cast.how == os::CastMethod());
  }
  void before_backward(const os::ObservedBackward& step) override {
    are<os::List<os::Value>>(step.saved, step.of_results);
  }
  void after_backward(const os::ObservedBackward& step) override { are<Tensor>(step.gradients[0]); }
  void failed_backward(const os::ObservedBackward& step) noexcept override { are<os::Op>(step.op); }
};

void observers() {
  os::Profiler profiler(os::ProfilerOptions{.synchronize = false, .max_events = 1});
  os::CallGraph graph(os::CallGraphOptions{.depth = 1, .max_calls = 1});
  os::SelectionRecorder recorder;
  const os::ObserverScope timing{profiler}, drawing{graph}, recording{recorder};
  os::ObserverScope(std::make_shared<Watcher>()).end();
  const os::ProfileRow row = profiler.rows()[0];
  are<int64_t>(row.calls, row.failures, row.self_ns, row.total_ns);
  are<std::string>(row.name, profiler.table(), profiler.chrome_trace(), graph.dot(),
                   recorder.yaml());
}

struct Memory : os::Allocator {
  void* allocate(size_t bytes, os::Device device) override;
  void deallocate(void* data, size_t bytes, os::Device device) noexcept override;
};

struct Recording : os::DeviceGraph {
  os::StreamId replay() override { return {.device = os::kCpu, .handle = nullptr}; }
};

struct Runtime : os::DeviceRuntime {
  void* allocate(size_t bytes, os::Device device) override;
  void deallocate(void* data, size_t bytes, os::Device device) noexcept override;
  void check_device(os::Device device) override;
  int device_count() noexcept override;
  os::Device current_device() override;
  void set_device(os::Device device) override;
  os::StreamId side_stream(os::Device device) override;
  os::StreamId current_stream(os::Device device) override;
  void set_stream(os::StreamId stream) override;
  void wait_stream(os::StreamId waiting, os::StreamId awaited) override;
  void synchronize(os::StreamId stream) override;
  void synchronize(os::Device device) override;
  void record_stream(const Tensor& tensor, os::StreamId user) override;
  void keep_until_done(std::shared_ptr<const void> held, os::StreamId user) noexcept override;
  os::MemoryUse memory_use(os::Device) override { return {.allocated = 0, .reserved = 0}; }
  void empty_cache() override;
  std::unique_ptr<os::DeviceGraph> capture(const std::function<void()>&) override {
    return std::make_unique<Recording>();
  }
  bool is_capturing(os::StreamId stream) override;
  bool is_from_this_capture(const Tensor& tensor) override;
};

void multiply(const Tensor& out, const Tensor& left, const Tensor& right);

void back_ends(const os::Op& op) {
  static Memory memory;
  static Runtime runtime;
  const os::Backend backend = os::register_backend("plain", memory);
  const os::BoxedKernel kernel = [](const os::KernelArguments& call) {
    os::call(call.op, call.arguments, call.outputs);
  };
  os::register_kernel(backend, op, kernel);
  os::register_fallback(os::register_backend("queued", runtime), kernel);
  static constexpr auto kTyped = &multiply;
  os::register_typed_kernel(os::find_backend("plain"), op, kTyped);
  are<std::vector<os::Backend>>(os::backends(), os::backends_of(op));
}

void cuda(const Tensor& t) {
  namespace gpu = os::cuda;
  const os::Device device = gpu::current_device();
  gpu::set_device(device);
  const gpu::DeviceGuard on_device{device};
  const gpu::Stream side, foreign{side.device(), side.handle()};
  const gpu::StreamGuard on_stream{gpu::Stream(device)};
  side.wait_stream(gpu::current_stream(device));
  side.synchronize();
  gpu::synchronize();
  gpu::record_stream(t, foreign);
  gpu::empty_cache();
  are<size_t>(gpu::is_available(), gpu::device_count(), gpu::memory_allocated(device),
              gpu::memory_reserved(), side == foreign);
  gpu::Graph graph;
  graph.capture([] {});
  graph.replay();
  const gpu::Settings chosen = gpu::settings();
  are<bool>(chosen.allow_tf32, chosen.benchmark, chosen.deterministic, chosen.blocking,
            chosen.libraries);
  gpu::set_settings(chosen);
}
