// What Python asks about the library. These are C functions and not ops, so
// that asking does not start TensorFlow's runtime.

#include <iomanip>
#include <string>

#include "tf_ops/adapters/c_api/json.h"
#include "tf_ops/core/export.h"
#include "tf_ops/core/host/interruption.h"
#include "tf_ops/core/limits.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/simd/instruction_set.h"

namespace seqops {
namespace {

std::string Describe() {
  const auto op_name = [](const auto& kernel) {
    return Quoted(kernel.op->name);
  };
  const auto limit = [](const auto& entry) {
    return Concat("[", Quoted(entry.first), ", ", std::setprecision(17),
                  entry.second, "]");
  };
  const auto input = [](const Input& declared) {
    return Concat("[", Quoted(declared.name), ", ",
                  declared.optional ? Quoted(declared.type.variable) : "null",
                  "]");
  };
  const auto attr = [](const AnyAttr& declared) {
    return Quoted(declared.name);
  };
  const auto schema = [&](const Op* op) {
    return Concat("[", Quoted(op->name), ", ", JsonList(op->inputs, input),
                  ", ", JsonList(op->attrs, attr), "]");
  };
  return Concat(R"({"schemas": )", JsonList(Ops(), schema), R"(, "cpu_ops": )",
                JsonList(CpuKernels(), op_name), R"(, "gpu_ops": )",
                JsonList(GpuKernels(), op_name), R"(, "instruction_sets": )",
                JsonList(simd::kInstructionSetNames, Quoted), R"(, "limits": )",
                JsonList(kSharedLimits, limit), "}");
}

}  // namespace
}  // namespace seqops

// Returns JSON: the ops that have a kernel for each device, the names of the
// instruction sets, and the limits that Python shares, as [name, value]. Each
// schema is [op, inputs, attributes], where an input is [name, null] or, if it
// is optional, [name, its type variable].
SEQOPS_EXPORT const char* seqops_describe() {
  static const auto* const text = new std::string(seqops::Describe());
  return text->c_str();
}

// Has the calling thread's kernels stop once `flag` is not 0, or never if it is
// null.
SEQOPS_EXPORT void seqops_watch(const seqops::InterruptionFlag* flag) {
  seqops::interruption_flag = flag;
}

// Returns the name of the instruction set in use.
SEQOPS_EXPORT const char* seqops_simd() {
  return NameOf(seqops::simd::ActiveInstructionSet());
}

// Caps the instruction set. Returns 0 if there is none of that name.
SEQOPS_EXPORT int seqops_limit_simd(const char* name) {
  return seqops::simd::CapInstructionSet(name);
}
