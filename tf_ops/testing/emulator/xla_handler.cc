// The GPU's XLA handler with the emulator's stream, since the host has none.

#include <string>

#include "tf_ops/adapters/xla/handler.h"
#include "tf_ops/core/export.h"
#include "tf_ops/testing/emulator/stream.h"

namespace {

constexpr auto kRunInEmulator = [](auto... arguments) -> xla::ffi::Error {
  auto* const stream = seqops::emulator::TheStream();
  const xla::ffi::Error outcome = seqops::RunOnGpu(arguments..., stream);
  // XLA's CPU reads the results as soon as this returns.
  const std::string fault = stream->Finish();
  return fault.empty() ? outcome : xla::ffi::Error::Internal(fault);
};

}  // namespace

SEQOPS_EXPORT XLA_FFI_Error* seqops_xla_emulated_gpu(XLA_FFI_CallFrame* frame);
XLA_FFI_DEFINE_HANDLER_SYMBOL(seqops_xla_emulated_gpu, kRunInEmulator,
                              seqops::BindCustomCall());
