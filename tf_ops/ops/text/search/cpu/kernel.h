// The search of a batch, for the op that builds on it.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_KERNEL_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_KERNEL_H_

#include <cstdint>
#include <functional>
#include <memory>

#include "tf_ops/core/host/row_queue.h"
#include "tf_ops/ops/text/search/cpu/beam.h"
#include "tf_ops/ops/text/search/op.h"

namespace seqops::text::search {

// A thread makes its Beam when it gets its first row.
struct Searcher {
  Searcher(const Problem&, Workspace&) {}

  std::unique_ptr<Beam> beam;
};

struct Scratch {
  Scratch(const Problem& problem, int threads, Workspace& workspace);

  RowQueue<Searcher> rows;
};

// Gets a row's best texts, on the thread that has searched it. `frame` may
// still hold what it has read of the row.
using AfterRow = std::function<Status(int64_t row, Frame& frame,
                                      View<const Beam::Text> texts)>;

// Writes the problem's outputs. `after` may be null.
Status SearchRows(const Problem& problem, Workspace& workspace,
                  ThreadPool& pool, const AfterRow& after);

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_KERNEL_H_
