// Takes the wildcards out of the labels before the search, and puts them into
// its results afterwards. The search treats each as a special blank, so that it
// can also stand for no frames at all.

#ifndef TF_OPS_OPS_CTC_ALIGN_WILDCARDS_H_
#define TF_OPS_OPS_CTC_ALIGN_WILDCARDS_H_

#include <cfloat>
#include <cstdint>

#include "tf_ops/core/workspace.h"
#include "tf_ops/ops/ctc/align/op.h"
#include "tf_ops/ops/itemwise/team.h"

namespace seqops::ctc::align {

class Wildcards {
 public:
  // Takes no memory if the problem has no wildcard_index.
  Wildcards(const Problem& problem, Workspace& workspace) : given_(problem) {
    const int64_t rows = wanted() ? problem.logits.batch : 0;
    const int64_t size = rows * problem.labels.width;
    ranges_ = workspace.Take<LabelRange>(rows).data();
    lengths_ = workspace.Take<int64_t>(rows).data();
    labels_ = workspace.Take<int32_t>(size).data();
    before_ = workspace.Take<uint8_t>(size).data();
    starts_ = workspace.Take<int32_t>(size).data();
    ends_ = workspace.Take<int32_t>(size).data();
  }

  bool wanted() const { return given_.labels.wildcard != kNoWildcard; }
  SEQOPS_HOST_DEVICE const Problem& given() const { return given_; }

  // The problem that the search solves, between Separate and Restore.
  Problem ForSearch() const {
    Problem problem = given_;
    if (!wanted()) return problem;
    problem.labels.values = {true, false, labels_};
    problem.labels.lengths = {true, true, lengths_};
    problem.labels.wildcard = kNoWildcard;
    problem.starts = starts_;
    problem.ends = ends_;
    problem.has_wildcards = true;
    problem.wildcards = before_;
    return problem;
  }

  // A `bad` row gets a length that the search marks.
  template <typename Team>
  SEQOPS_DEVICE void Separate(int64_t row, LabelRange label, bool bad) const {
    const int64_t width = given_.labels.width, first = row * width;
    const int64_t count = ForEachPosition<Team>(label, [&](int64_t j, int n) {
      if (j >= label.size || IsWildcard(label, j)) return;
      labels_[first + n] = given_.labels[label.begin + j];
      before_[first + n] = IsWildcard(label, j - 1);
    });
    itemwise::Share<Team>(width - count, [&](int64_t i) {
      before_[first + count + i] = i == 0 && IsWildcard(label, label.size - 1);
    });
    if (Team::rank() > 0) return;
    ranges_[row] = label;
    lengths_[row] = bad ? -1 : count;
  }

  template <typename Team>
  SEQOPS_DEVICE void Restore(int64_t row) const {
    const int64_t first = row * given_.labels.width;
    const bool has_path = given_.log_probs[row] >= -FLT_MAX;
    const LabelRange label = {ranges_[row].begin,
                              has_path ? ranges_[row].size : 0};
    ForEachPosition<Team>(label, [&](int64_t j, int n) {
      int32_t start = -1, end = -1;
      if (j < label.size && !IsWildcard(label, j)) {
        start = starts_[first + n];
        end = ends_[first + n];
      } else if (j < label.size) {
        end = n < lengths_[row] ? starts_[first + n] : given_.frames.End(row);
        const int32_t end_before = n > 0 ? ends_[first + n - 1] : 0;
        start = IsWildcard(label, j - 1) ? end : end_before;
        Draw(row, start, end);
      }
      given_.starts[first + j] = start;
      given_.ends[first + j] = end;
    });
  }

 private:
  SEQOPS_HOST_DEVICE bool IsWildcard(LabelRange label, int64_t j) const {
    return j >= 0 && given_.labels.IsWildcard(given_.labels[label.begin + j]);
  }

  // Calls `visit(j, n)` for each j below L, where n of the label's tokens come
  // before position j, not counting wildcards. Returns how many there are.
  template <typename Team, typename Visit>
  SEQOPS_DEVICE int ForEachPosition(LabelRange label, Visit visit) const {
    const int64_t width = given_.labels.width;
    int count = 0;
    for (int64_t first = 0; first < width; first += Team::size()) {
      const int64_t j = first + Team::rank();
      const int n = Team::Scan(j < label.size && !IsWildcard(label, j), count);
      if (j < width) visit(j, n);
    }
    return count;
  }

  SEQOPS_HOST_DEVICE void Draw(int64_t row, int64_t start, int64_t end) const {
    for (int64_t t = start; t < end; ++t) {
      if (!given_.frames.Unmasked(row, t)) continue;
      given_.path[row * given_.logits.time + t] = given_.labels.wildcard;
    }
  }

  Problem given_;
  LabelRange* ranges_;  // [B] Where each label lies, with its wildcards.
  // The search's arguments and results. All but the first are [B, L].
  int64_t* lengths_;
  int32_t* labels_;
  uint8_t* before_;  // As kWildcards.
  int32_t *starts_, *ends_;
};

}  // namespace seqops::ctc::align

#endif  // TF_OPS_OPS_CTC_ALIGN_WILDCARDS_H_
