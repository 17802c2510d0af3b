// Searches each row, and writes the tokens of its best texts.

#include "tf_ops/ops/text/search/cpu/kernel.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <memory>
#include <optional>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/text/common/cpu/rows.h"

namespace seqops::text::search {
namespace {

void WriteTexts(const Problem& problem, int64_t row, const Beam& beam,
                const HostVector<Beam::Text>& texts) {
  const int64_t time = problem.logits.time, paths = problem.settings.top_paths;
  for (int64_t path = 0; path < paths; ++path) {
    int32_t* const tokens = problem.tokens + (row * paths + path) * time;
    int32_t* end = tokens;
    float score = std::isnan(beam.best_path_cost().value()) ? NAN : -INFINITY;
    if (path < int64_t(texts.size())) {
      for (const Beam::Link& link : beam.PathTo(texts[path].link))
        *end++ = link.token;
      score = std::clamp<double>(texts[path].score, -FLT_MAX, FLT_MAX);
    }
    std::fill(end, tokens + time, -1);
    problem.scores[row * paths + path] = score;
  }
}

Status SearchRow(const Problem& problem, int64_t row, Beam& beam,
                 const AfterRow& after) {
  // Most rows never go back, so these are made when one does.
  std::optional<Frame> old_frame;
  HostVector<int32_t> times;
  const Beam::PastFrames past = [&](int32_t number) -> Frame& {
    const int64_t end = problem.frames.End(row);
    for (int64_t t = 0; !old_frame && t < end; ++t) {
      if (problem.frames.Unmasked(row, t)) times.push_back(t);
    }
    if (!old_frame) old_frame.emplace(problem.logits);
    old_frame->Read(row, times[number], end);
    return *old_frame;
  };
  Frame frame(problem.logits, Frame::kLargeBlock);
  const auto search = [&] {
    beam.AddFrames(problem, row, frame, past);
    return &beam.End(past);
  };
  beam.Begin();
  const HostVector<Beam::Text>* texts = search();
  // Pruning may have left only prefixes that the rules or the frames stopped.
  if (texts->empty() && beam.best_path_cost().finite()) {
    beam.BeginThoroughly();
    texts = search();
  }
  WriteTexts(problem, row, beam, *texts);
  SEQOPS_RETURN_IF_ERROR(beam.status());
  return after ? after(row, frame, ViewOf(*texts)) : Status();
}

Status SearchWithOwnHotwords(const Problem& problem, int64_t row,
                             const AfterRow& after) {
  Settings settings = problem.settings;
  std::unique_ptr<Hotwords> hotwords;
  SEQOPS_RETURN_IF_ERROR(problem.hotwords.AddTo(settings, row, hotwords));
  return SearchRow(problem, row,
                   *std::make_unique<Beam>(settings, problem.blank), after);
}

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  return SearchRows(problem, workspace, pool, nullptr);
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, Scratch, Run>(Definition()));

}  // namespace

Scratch::Scratch(const Problem& problem, int threads, Workspace& workspace)
    : rows(problem, problem.logits.batch,
           WorkersFor((problem.logits.classes + 4000.0) * problem.logits.batch *
                          problem.logits.time,
                      threads),
           workspace) {}

Status SearchRows(const Problem& problem, Workspace& workspace,
                  ThreadPool& pool, const AfterRow& after) {
  constexpr char kJob[] = "The search for text";
  const bool rows_differ = problem.hotwords.rows_differ();
  Settings settings = problem.settings;
  std::unique_ptr<Hotwords> hotwords;
  if (!rows_differ) {
    SEQOPS_RETURN_IF_ERROR(CatchExhaustion(
        kJob, [&] { return problem.hotwords.AddTo(settings, 0, hotwords); }));
  }
  Scratch scratch(problem, pool.size(), workspace);
  return RunRows(
      kJob, scratch.rows, pool,
      [&](int64_t row) { return problem.frames.End(row); },
      [&](int64_t row, Searcher& searcher) {
        if (rows_differ) return SearchWithOwnHotwords(problem, row, after);
        if (!searcher.beam) {
          searcher.beam = std::make_unique<Beam>(settings, problem.blank);
        }
        return SearchRow(problem, row, *searcher.beam, after);
      });
}

}  // namespace seqops::text::search
