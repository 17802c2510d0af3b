// Runs the custom call that custom_call.h describes. Anyone can write such a
// call, so nothing in it is trusted.

#include "tf_ops/adapters/xla/handler.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <variant>

#include "tf_ops/adapters/xla/custom_call.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/core/shape_inference.h"

namespace seqops {
namespace {

namespace ffi = ::xla::ffi;

Status ToArray(std::string_view name, const ffi::AnyBuffer& buffer,
               Array& array) {
  constexpr std::pair<ffi::DataType, DType> kTypes[] = {
      {ffi::F32, DType::kFloat32}, {ffi::S32, DType::kInt32},
      {ffi::S64, DType::kInt64},   {ffi::PRED, DType::kBool},
      {ffi::F16, DType::kFloat16}, {ffi::BF16, DType::kBFloat16},
      {ffi::F64, DType::kFloat64}};
  for (const auto& [theirs, ours] : kTypes) {
    if (theirs != buffer.element_type()) continue;
    const auto dims = buffer.dimensions();
    array = {true, true, Shape(dims.begin(), dims.end()), ours,
             buffer.untyped_data()};
    return {};
  }
  return Status::Invalid(name, " is ", buffer.element_type(),
                         ", which no op of tf-seqops takes or gives.");
}

// One custom call, read into a Call and checked against the op's schema.
class CustomCall {
 public:
  explicit CustomCall(const Op& op) : call_(op), shapes_(call_) {}

  Status Read(std::string_view names, const ffi::Dictionary& attrs,
              ffi::RemainingArgs operands, ffi::RemainingRets results) {
    SEQOPS_RETURN_IF_ERROR(ReadAttrs(attrs));
    SEQOPS_RETURN_IF_ERROR(ReadOperands(names, operands));
    SEQOPS_RETURN_IF_ERROR(shapes_.Run());
    SEQOPS_RETURN_IF_ERROR(ReadDynamicSizes());
    return ReadResults(results);
  }

  // On a GPU the sizes lie in its memory, so the kernel checks them.
  Status CheckDynamicSizes() const { return shapes_.CheckDynamicSizes(); }

  // Runs `kernel` on its pool or stream, if the workspace has the bytes needed.
  template <typename Kernel, typename Executor>
  Status Run(const Kernel& kernel, int64_t needed, Executor& executor) const {
    if (workspace_bytes_ < needed) {
      return Status::Invalid(call_.op->name, " needs a workspace of ", needed,
                             " bytes, but has ", workspace_bytes_, ".");
    }
    Workspace workspace(workspace_, workspace_bytes_);
    return kernel.run(call_, workspace, executor);
  }

  const Call& call() const { return call_; }

 private:
  Status ReadAttrs(const ffi::Dictionary& given) {
    size_t known = 0;
    for (size_t i = 0; i < call_.attrs.size(); ++i) {
      const char* name = call_.op->attrs[i].name;
      if (!given.contains(name)) continue;
      ++known;
      const auto read = [&](auto& value) {
        const auto decoded = given.get<std::decay_t<decltype(value)>>(name);
        if (decoded.has_value()) value = *decoded;
        return decoded.has_value();
      };
      if (!std::visit(read, call_.attrs[i])) {
        return Status::Invalid(name, " must be ", KindOf(call_.attrs[i]),
                               ". Ints have 64 bits, and floats 32.");
      }
    }
    if (known == given.size()) return {};
    return Status::Invalid(call_.op->name,
                           " was given an attribute that it does not have.");
  }

  Status ReadOperands(std::string_view names, ffi::RemainingArgs operands) {
    size_t count = 0;
    for (; !names.empty() && count < operands.size(); ++count) {
      const std::string_view name = names.substr(0, names.find(' '));
      names.remove_prefix(std::min(name.size() + 1, names.size()));
      const auto buffer = operands.get<ffi::AnyBuffer>(count);
      if (!buffer.has_value()) return Status::Invalid(name, " is no array.");
      Array array;
      SEQOPS_RETURN_IF_ERROR(ToArray(name, *buffer, array));
      if (name == kDynamicSizes) {
        sizes_ = std::move(array);
      } else {
        SEQOPS_RETURN_IF_ERROR(call_.SetInput(name, std::move(array)));
      }
    }
    if (names.empty() && count == operands.size()) return {};
    return Status::Invalid(call_.op->name, " has ", operands.size(),
                           " operands, and must have a name for each.");
  }

  Status ReadDynamicSizes() {
    if (!sizes_.present) return {};
    const Shape expected = {2, shapes_.axis_count()};
    if (sizes_.dtype != DType::kInt32 || sizes_.shape != expected) {
      return Status::Invalid(kDynamicSizes, " must be int32 ",
                             ToString(expected), ".");
    }
    call_.dynamic_sizes = sizes_.As<int32_t>();
    return {};
  }

  Status ReadResults(ffi::RemainingRets results) {
    const Op& op = *call_.op;
    if (results.size() != op.outputs.size() + 1) {
      return Status::Invalid(op.name, " must have ", op.outputs.size() + 1,
                             " results, with the workspace, but has ",
                             results.size(), ".");
    }
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      const char* name = op.outputs[i].name;
      auto buffer = results.get<ffi::AnyBuffer>(i);
      if (!buffer.has_value()) return Status::Invalid(name, " is no array.");
      Array& output = call_.outputs[i];
      SEQOPS_RETURN_IF_ERROR(ToArray(name, **buffer, output));
      const Array& expected = shapes_.outputs()[i];
      if (output.dtype != expected.dtype || output.shape != expected.shape) {
        return Status::Invalid(name, " must be ", NameOf(expected.dtype), " ",
                               ToString(expected.shape), ", but is ",
                               NameOf(output.dtype), " ",
                               ToString(output.shape), ".");
      }
    }
    auto workspace = results.get<ffi::Buffer<ffi::U8>>(op.outputs.size());
    if (!workspace.has_value()) {
      return Status::Invalid("The workspace of ", op.name, " must be uint8.");
    }
    workspace_ = (*workspace)->untyped_data();
    workspace_bytes_ = (*workspace)->element_count();
    return {};
  }

  Call call_;
  ShapeInference shapes_;
  Array sizes_;
  void* workspace_ = nullptr;
  int64_t workspace_bytes_ = 0;
};

class XlaPool : public ThreadPool {
 public:
  XlaPool(ffi::ThreadPool pool, int64_t limit)
      : pool_(pool),
        size_(std::max<int64_t>(std::min<int64_t>(pool.num_threads(), limit),
                                1)) {}

  int size() const override { return size_; }
  void Schedule(std::function<void()> work) override {
    pool_.Schedule(std::move(work));
  }

 private:
  ffi::ThreadPool pool_;
  const int size_;
};

ffi::Error ToError(const Status& status) {
  if (status.ok()) return ffi::Error::Success();
  switch (status.kind()) {
    case Status::Kind::kInvalid:
      return ffi::Error::InvalidArgument(status.message());
    case Status::Kind::kExhausted:
      return ffi::Error(ffi::ErrorCode::kResourceExhausted, status.message());
    default:
      return ffi::Error::Internal(status.message());
  }
}

ffi::Error NoKernel(std::string_view op, const char* device) {
  return ffi::Error::InvalidArgument(Concat("This build of tf-seqops has no ",
                                            device, " kernel for ", op, "."));
}

}  // namespace

ffi::Error RunOnCpu(std::string_view op, std::string_view names,
                    ffi::Dictionary attrs, int64_t threads,
                    ffi::RemainingArgs operands, ffi::RemainingRets results,
                    ffi::ThreadPool xla_pool) {
  const CpuKernel* kernel = FindCpuKernel(op);
  if (kernel == nullptr) return NoKernel(op, "CPU");
  CustomCall given(*kernel->op);
  Status status = given.Read(names, attrs, operands, results);
  if (status.ok()) status = given.CheckDynamicSizes();
  if (!status.ok()) return ToError(status);
  XlaPool pool(xla_pool, threads);
  return ToError(given.Run(
      *kernel, kernel->workspace_bytes(given.call(), pool.size()), pool));
}

ffi::Error RunOnGpu(std::string_view op, std::string_view names,
                    ffi::Dictionary attrs, int64_t /*threads*/,
                    ffi::RemainingArgs operands, ffi::RemainingRets results,
                    Stream stream) {
  const GpuKernel* kernel = FindGpuKernel(op);
  if (kernel == nullptr) return NoKernel(op, "GPU");
  CustomCall given(*kernel->op);
  const Status status = given.Read(names, attrs, operands, results);
  if (!status.ok()) return ToError(status);
  return ToError(
      given.Run(*kernel, kernel->workspace_bytes(given.call()), stream));
}

Status RegisterHandler(const XLA_FFI_Api* api, const char* target,
                       const char* platform, XLA_FFI_Handler* handler) {
  XLA_FFI_Error* error =
      ffi::Ffi::RegisterStaticHandler(api, target, platform, handler);
  if (error == nullptr) return {};
  const Status status = Status::Internal(
      "XLA refused the handler of tf-seqops for the platform ", platform, ": ",
      ffi::internal::GetErrorMessage(api, error));
  ffi::internal::DestroyError(api, error);
  return status;
}

}  // namespace seqops

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    seqops_xla_cpu, seqops::RunOnCpu,
    seqops::BindCustomCall().Ctx<xla::ffi::ThreadPool>());

// It must not be marked as fit for XLA's command buffers. Those are CUDA
// graphs, in which a bad value could only mark its row.
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    seqops_xla_gpu, seqops::RunOnGpu,
    seqops::BindCustomCall().Ctx<xla::ffi::PlatformStream<seqops::Stream>>());
