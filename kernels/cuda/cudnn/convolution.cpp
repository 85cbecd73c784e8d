#include <opsmith/core/make_tensor.h>
#include <opsmith/kernels.h>
#include <opsmith/kernels/cuda/conv/epilogue.h>
#include <opsmith/kernels/cuda/copy/copy.h>
#include <opsmith/kernels/cuda/cudnn/convolution.h>
#include <opsmith/kernels/cuda/cudnn/run.h>

namespace opsmith::cuda::cudnn {
namespace {

using namespace conv;

/// Up to this many multiply-adds, our kernel takes about as long as cuDNN and a second launch.
constexpr double kCheapMultiplyAdds = 1 << 24;

/// Earlier versions index with 32 bits.
constexpr size_t kFirstVersionForHugeTensors = 90300;

bool is_within_limits(const Convolution& conv) {
  if (!is_floating(conv.out.dtype()) || conv.input.numel() == 0) return false;
  for (const WindowAxis& axis : conv.geometry.axes()) {
    // cuDNN finds a window's place with 32-bit arithmetic.
    if (axis.input + 2 * axis.padding + axis.stride + axis.dilation > INT32_MAX) return false;
  }
  return std::max({conv.out.numel(), conv.input.numel(), conv.weight.numel()}) <= INT32_MAX ||
         cudnnGetVersion() >= kFirstVersionForHugeTensors;
}

/// That of `out`. Where its sizes leave both open, the one that spares the input a copy.
MemoryFormat format_of(const Convolution& conv) {
  const Tensor& out = conv.out;
  if (out.dim() == 3 || !is_dense(out.sizes(), out.strides(), MemoryFormat::ChannelsLast)) {
    return MemoryFormat::Contiguous;
  }
  return out.is_contiguous() && conv.input.is_contiguous() ? MemoryFormat::Contiguous
                                                           : MemoryFormat::ChannelsLast;
}

/// The fast engines want dense operands of one format, fully aligned. So others are copied.
Tensor dense(const Tensor& tensor, IntList sizes, MemoryFormat format) {
  if (tensor.sizes() == sizes && is_dense(sizes, tensor.strides(), format) &&
      alignment_of(tensor.data()) == kFullAlignment) {
    return tensor;
  }
  Tensor copy = allocate(sizes, tensor.dtype(), tensor.device(), dense_strides(sizes, format));
  copy_on_device(copy, tensor);
  return copy;
}

/// For a smooth activation.
cudnnPointwiseMode_t mode_of(Activation activation) {
  switch (activation) {
    case Activation::Gelu:
      return CUDNN_POINTWISE_GELU_FWD;
    case Activation::GeluTanh:
      return CUDNN_POINTWISE_GELU_APPROX_TANH_FWD;
    case Activation::Silu:
      return CUDNN_POINTWISE_SWISH_FWD;
    case Activation::Sigmoid:
      return CUDNN_POINTWISE_SIGMOID_FWD;
    default:
      return CUDNN_POINTWISE_TANH_FWD;
  }
}

cudnnDataType_t compute_type(const Convolution& conv) {
  return conv.out.dtype() == DType::Float64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

EngineRules rules_for(const Convolution& conv, const Settings& settings, bool use_fallback) {
  return {.allow_tensor_cores = settings.allow_tf32 || conv.out.dtype() != DType::Float32,
          .deterministic = settings.deterministic,
          .benchmark = settings.benchmark,
          .use_fallback = use_fallback};
}

/// cuDNN takes a sequence as an image of one row.
Dims image_sizes(Dims sizes) {
  if (sizes.size() == 3) sizes.insert(2, 1);
  return sizes;
}

/// cuDNN tells the format by the strides, even by those of dimensions of size 1.
Graph::Value add_memory(Graph& graph, MemoryFormat format, const Tensor& tensor,
                        IntList sizes = {}) {
  const Dims described = image_sizes(sizes.empty() ? tensor.sizes() : sizes);
  return graph.memory(tensor, described, dense_strides(described, format));
}

List<WindowAxis> image_axes(const Convolution& conv) {
  return List<WindowAxis>(conv.geometry.axes()).last(image_sizes(conv.out.sizes()).size() - 2);
}

/// One call's operands as cuDNN wants them.
class DenseConvolution {
 public:
  DenseConvolution(const Convolution& conv, const Settings& settings)
      : conv_(conv),
        settings_(settings),
        format_(format_of(conv)),
        input_(dense(conv.input, conv.input.sizes(), format_)),
        weight_(dense(conv.weight, conv.weight.sizes(), format_)) {
    if (conv.bias) bias_ = dense(*conv.bias, conv.bias->sizes(), MemoryFormat::Contiguous);
    if (conv.residual) residual_ = dense(*conv.residual, conv.out.sizes(), format_);
  }

  /// Only with the engines that the heuristics favour: a fast convolution and a pass beat the rest.
  bool try_fused(Activation activation) const {
    Graph graph(compute_type(conv_));
    Graph::Value value = add_convolution(graph);
    // The precompiled engines know only this order, and need a bias.
    if (residual_.defined()) {
      value = graph.pointwise(CUDNN_POINTWISE_ADD, value, add_memory(graph, format_, residual_));
    }
    const Tensor bias = bias_.defined() ? bias_ : zero_bias();
    Dims sizes = Dims::filled(conv_.out.dim(), 1);
    sizes[1] = bias.numel();
    value = graph.pointwise(CUDNN_POINTWISE_ADD, value, add_memory(graph, format_, bias, sizes));
    if (activation != Activation::None) value = graph.pointwise(mode_of(activation), value);
    graph.store(value, conv_.out);
    return try_run(graph, rules_for(conv_, settings_, false));
  }

  bool try_plain() const {
    Graph graph(compute_type(conv_));
    graph.store(add_convolution(graph), conv_.out);
    return try_run(graph, rules_for(conv_, settings_, true));
  }

  void apply_epilogue() const {
    apply_epilogue_in_place(conv_.out, bias_, residual_, conv_.activation);
  }

 private:
  Tensor zero_bias() const {
    Tensor zeros = allocate({conv_.out.size(1)}, conv_.out.dtype(), conv_.out.device());
    fill(zeros, 0);
    return zeros;
  }

  Graph::Value add_convolution(Graph& graph) const {
    const Dims sizes = image_sizes(conv_.out.sizes());
    const Graph::Value input = add_memory(graph, format_, input_);
    const Graph::Value weight = add_memory(graph, format_, weight_);
    return graph.convolve(
        graph.temporary(compute_type(conv_), sizes, dense_strides(sizes, format_)), input, weight,
        image_axes(conv_),
        conv_.geometry.is_transposed() ? Graph::Pass::InputGradient : Graph::Pass::Forward);
  }

  const Convolution& conv_;
  const Settings& settings_;
  MemoryFormat format_;
  Tensor input_;
  Tensor weight_;
  Tensor bias_;
  Tensor residual_;
};

}  // namespace

bool try_convolution(const Convolution& conv, const Settings& settings) {
  if (!is_within_limits(conv)) return false;
  const DenseConvolution operands(conv, settings);
  const bool is_narrow = is_reduced_float(conv.out.dtype());

  // No fast engine promises that a NaN gets through its ReLU: they all lack the note
  // STRICT_NAN_PROP. So ReLU gets a pass of its own, which has nothing to round.
  const bool is_relu = conv.activation == Activation::Relu;
  const Activation smooth = is_relu ? Activation::None : conv.activation;
  const bool needs_fusion = conv.bias || conv.residual || smooth != Activation::None;
  // cuDNN promises no accuracy for its smooth activations, and only 16 bits would hide the lack.
  const bool may_fuse = is_narrow || smooth == Activation::None;
  if (needs_fusion ? may_fuse && operands.try_fused(smooth) : operands.try_plain()) {
    if (is_relu) apply_epilogue_in_place(conv.out, {}, {}, Activation::Relu);
    return true;
  }
  if (!needs_fusion) return false;

  // A second pass rounds a 16-bit result twice, which our own kernel does not.
  if (is_narrow && conv.multiply_adds() <= kCheapMultiplyAdds) return false;
  if (!operands.try_plain()) return false;
  operands.apply_epilogue();
  return true;
}

bool try_filter_gradient(const Convolution& conv, const Settings& settings) {
  if (!is_within_limits(conv)) return false;
  const bool is_channels_last = conv.weight.dim() > 3 &&
                                conv.weight.is_contiguous(MemoryFormat::ChannelsLast) &&
                                !(conv.weight.is_contiguous() && conv.input.is_contiguous());
  const auto format = is_channels_last ? MemoryFormat::ChannelsLast : MemoryFormat::Contiguous;
  const Tensor input = dense(conv.input, conv.input.sizes(), format);
  const Tensor grad = dense(conv.out, conv.out.sizes(), format);

  Graph graph(compute_type(conv));
  const Graph::Value of_input = add_memory(graph, format, input);
  const Graph::Value of_grad = add_memory(graph, format, grad);
  graph.convolve(add_memory(graph, format, conv.weight), of_input, of_grad, image_axes(conv),
                 Graph::Pass::FilterGradient);
  return try_run(graph, rules_for(conv, settings, true));
}

}  // namespace opsmith::cuda::cudnn
