// Plans and runs any op from C. seqops_describe, which this header does not
// declare, gives the ops' names and arguments.
//
// No call leaves any state behind. Every function of the library that can fail
// returns null on success. Otherwise it returns "ValueError", "MemoryError" or
// "RuntimeError", then a space and the cause. The caller frees that string, and
// any JSON, with seqops_free.

#ifndef TF_OPS_ADAPTERS_C_API_INTERFACE_H_
#define TF_OPS_ADAPTERS_C_API_INTERFACE_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// An input, or an attribute as a scalar of int64, bool or float32. Optional
// inputs, and attributes that keep their defaults, are left out.
typedef struct {
  const char* name;
  const char* dtype;  // As NumPy names it.
  // For a plan, the rank or any size may be -1, which is unknown.
  int64_t rank;
  const int64_t* shape;
  // Row-major. A plan reads only that of the attributes.
  void* data;
} SeqOpsArgument;

typedef struct {
  const char* op;  // Such as "SeqOps>CtcLoss".
  const SeqOpsArgument* arguments;
  int64_t count;
  // "cpu" or "gpu". A plan with null gives no workspace.
  const char* device;
  // On the CPU, the most threads to use, counting the calling one.
  int64_t threads;
} SeqOpsCall;

// What the framework lends to a kernel.
typedef struct {
  void* const* outputs;  // In the order of the plan.
  void* workspace;
  int64_t workspace_bytes;
  // On the CPU, this has another thread call work(argument), at any time and
  // even after the run. With null, the calling thread does all the work.
  void (*schedule)(void* context, void (*work)(void*), void* argument);
  // The context of the two functions, or on a GPU the CUDA stream.
  void* context;
  // Returns the memory of an output whose size the plan left unknown, or null
  // if there is none. TextAdvance and TextExtend have such outputs.
  void* (*allocate)(void* context, int64_t output, const int64_t* shape);
} SeqOpsResources;

// Checks the types and shapes. Gives the name, dtype and shape of each of the
// "outputs", with null for what is unknown, and the "workspace_bytes".
char* seqops_plan(const SeqOpsCall* call, char** json);

// On a GPU, which must be the current one, it queues the work on the stream. It
// then waits for a check of the values, which comes before that work, so a bad
// value is the CPU's error. While the stream is being captured it cannot wait,
// and the value's row gets NaN or -1, and a gradient of 0.
char* seqops_run(const SeqOpsCall* call, const SeqOpsResources* resources);

void seqops_free(char* text);

#ifdef __cplusplus
}
#endif

#endif  // TF_OPS_ADAPTERS_C_API_INTERFACE_H_
