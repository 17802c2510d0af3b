// The C API has no access to TensorFlow's threads, so the stable library uses
// its own, and as many.

#ifndef TF_OPS_ADAPTERS_TENSORFLOW_C_THREADS_H_
#define TF_OPS_ADAPTERS_TENSORFLOW_C_THREADS_H_

#include "tf_ops/core/export.h"

namespace seqops::tensorflow_c {

// TensorFlow's rule for the threads of one op: the `setting` if it is above 0,
// else TF_NUM_INTRAOP_THREADS, else the processors that this process may use.
int IntraOpThreads(int setting);

// What that rule gave when the process ran its first kernel.
int ThreadsOfAnOp();

}  // namespace seqops::tensorflow_c

// Gives TensorFlow's setting, which counts until the first kernel has run. A
// kernel must never ask Python for it: Python's lock may be held by a thread
// that is waiting for that kernel.
SEQOPS_EXPORT void seqops_set_threads(int setting);

#endif  // TF_OPS_ADAPTERS_TENSORFLOW_C_THREADS_H_
