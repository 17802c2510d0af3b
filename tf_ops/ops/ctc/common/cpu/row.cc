#include "tf_ops/ops/ctc/common/cpu/row.h"

#include <algorithm>

namespace seqops::ctc {
namespace {

void AssignColumns(const LabelProblem& problem, LabelRange label, Row& row) {
  const int64_t classes = problem.logits.classes;
  std::fill(row.column_of_class.begin(), row.column_of_class.end(), -1);
  // First mark the classes that need a column, and then number them.
  row.column_of_class[problem.blank] = 0;
  for (int64_t j = 0; j < row.labels; ++j) {
    row.column_of_class[problem.labels[label.begin + j]] = 0;
  }
  row.columns = 0;
  for (int64_t c = 0; c < classes; ++c) {
    if (row.column_of_class[c] < 0) continue;
    row.class_of_column[row.columns] = c;
    row.column_of_class[c] = row.columns++;
  }
  row.blank_column = row.column_of_class[problem.blank];
}

}  // namespace

Row::Row(const LabelProblem& problem, Workspace& workspace)
    : frame_index(workspace.Take<int32_t>(problem.logits.time)),
      // With no classes at all, the blank is still class 0.
      column_of_class(workspace.Take<int32_t>(
          WholeVectors<int32_t>(problem.logits.classes + 1))),
      class_of_column(workspace.Take<int32_t>(problem.columns)),
      column_of_pair(workspace.Take<int32_t>(MostPairs(problem))),
      may_skip(workspace.Take<int64_t>(MostPairs(problem))) {}

void Row::Prepare(const LabelProblem& problem, int64_t row_index) {
  index = row_index;
  int64_t used = 0;
  for (int64_t t = 0, end = problem.frames.End(index); t < end; ++t) {
    frame_index[used] = t;
    used += problem.frames.Unmasked(index, t);
  }
  frames = used;

  const LabelRange label = problem.labels.Find(index);
  label_too_long = label.size > frames;
  labels = label_too_long ? 0 : label.size;
  AssignColumns(problem, label, *this);

  for (int64_t j = 0; j < labels; ++j) {
    column_of_pair[j] = column_of_class[problem.labels[label.begin + j]];
  }
  CompletePairs();
}

void Row::CompletePairs() {
  // Pairs past the last label only need a valid column. Paths never move
  // backwards, so their values cannot reach the result.
  const int64_t pairs = PaddedPairs(labels), padding = pairs - labels;
  std::fill_n(column_of_pair.At(labels, padding), padding, blank_column);
  std::fill_n(may_skip.At(0, pairs), pairs, 0);
  for (int64_t j = 1; j < labels; ++j) {
    may_skip[j] = column_of_pair[j] != column_of_pair[j - 1] ? -1 : 0;
  }
}

}  // namespace seqops::ctc
