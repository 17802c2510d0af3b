#include "tf_ops/ops/text/stream/cpu/held_frames.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "tf_ops/core/host/interruption.h"
#include "tf_ops/core/limits.h"

namespace seqops::text::stream {
namespace {

constexpr int64_t kSmallVocabulary = 128, kBestClasses = 32;
// Thinning leaves this many frames, and so many more for each link of a path.
constexpr int64_t kLeastFrames = 256, kFramesForALink = 8;
// A class counts as at most this far behind the best, so that a path can go
// through any frames that are left.
constexpr float kWidestLead = 1e4;

}  // namespace

HeldFrames::HeldFrames(const Vocabulary& vocabulary, int64_t blank,
                       bool keeps_all_classes)
    : classes_(vocabulary.classes()),
      blank_(blank),
      width_(keeps_all_classes || classes_ <= kSmallVocabulary ? classes_
                                                               : kBestClasses),
      silent_(vocabulary.SilentClasses(blank)) {}

Status HeldFrames::Add(const ctc::FrameProblem& chunk, int32_t time) {
  Frame frame(chunk.logits);
  for (int64_t t = 0, end = chunk.frames.End(0); t < end && !IsInterrupted();
       ++t) {
    if (!chunk.frames.Unmasked(0, t)) continue;
    frame.Read(0, t, end);
    if (!std::isfinite(frame.odds())) {
      const bool has_inf =
          std::count(frame.logits(), frame.logits() + classes_, INFINITY);
      return Status::Invalid("logits: frame ", t, " holds ",
                             has_inf                    ? "+inf"
                             : std::isnan(frame.odds()) ? "NaN"
                                                        : "only -inf",
                             ", so no text could go through it.");
    }
    if (time == kLargestIndex - 1) {
      return Status::Invalid("A stream may have at most ", time, " frames.");
    }
    float silence = -INFINITY;
    for (const int32_t id : silent_)
      silence = std::max(silence, frame.logits()[id]);
    heads_.push_back({time++, frame.best_class(), frame.max(),
                      float(frame.odds()), silence});
    if (is_dense()) {
      logits_.insert(logits_.end(), frame.logits(), frame.logits() + classes_);
    } else {
      AddBestClasses(frame);
    }
  }
  return {};
}

void HeldFrames::AddBestClasses(Frame& frame) {
  View<const int32_t> listed;
  for (const double lead : {6.0, 9.0, 12.0, 16.0, 24.0, double{INFINITY}}) {
    listed = frame.Above(-lead);
    if (listed.size() >= width_) break;
  }
  const float* const logits = frame.logits();
  order_.assign(listed.begin(), listed.end());
  const int64_t count = std::min(listed.size(), width_);
  std::partial_sort(order_.begin(), order_.begin() + count, order_.end(),
                    [&](int32_t a, int32_t b) {
                      return logits[a] != logits[b] ? logits[a] > logits[b]
                                                    : a < b;
                    });
  for (int64_t i = 0; i < width_; ++i) {
    ids_.push_back(i < count ? order_[i] : -1);
    logits_.push_back(i < count ? logits[order_[i]] : -INFINITY);
  }
}

template <typename Keeps>
void HeldFrames::Keep(Keeps keeps) {
  size_t count = 0;
  for (size_t i = 0; i < heads_.size(); ++i) {
    if (!keeps(i) || count++ == i) continue;
    heads_[count - 1] = heads_[i];
    std::copy_n(&logits_[i * width_], width_, &logits_[(count - 1) * width_]);
    if (!is_dense())
      std::copy_n(&ids_[i * width_], width_, &ids_[(count - 1) * width_]);
  }
  heads_.resize(count);
  logits_.resize(count * width_);
  ids_.resize(is_dense() ? 0 : count * width_);
}

void HeldFrames::DropBefore(int32_t time) {
  Keep([&](size_t i) { return heads_[i].time >= time; });
}

void HeldFrames::Thin(View<const search::Beam::Link> links, int32_t kept) {
  HostVector<int32_t> depths;
  int64_t deepest = 0;
  for (const auto& link : links) {
    depths.push_back(link.parent < 0 ? 1 : depths[link.parent] + 1);
    deepest = std::max<int64_t>(deepest, depths.back());
  }
  const int64_t frames = heads_.size(),
                wanted = kLeastFrames + kFramesForALink * deepest;
  if (frames <= wanted + kLeastFrames / 2) return;
  // A link needs its own frame, and may need a blank before it.
  const auto is_needed = [&](int32_t time) {
    const auto* link =
        std::partition_point(links.begin(), links.end(),
                             [&](const auto& x) { return x.frame < time; });
    return link != links.end() && link->frame - 1 <= time;
  };
  HostVector<std::pair<float, int32_t>> dull;
  for (int32_t i = 1; i + 1 < frames && heads_[i].time < kept; ++i) {
    const Head& head = heads_[i];
    if (head.best_class == heads_[i - 1].best_class &&
        head.best_class == heads_[i + 1].best_class && !is_needed(head.time)) {
      dull.emplace_back(head.odds, i);
    }
  }
  std::sort(dull.begin(), dull.end());
  dull.resize(std::min<int64_t>(dull.size(), frames - wanted));
  HostVector<uint8_t> is_dropped(frames);
  for (const auto& [odds, i] : dull) is_dropped[i] = true;
  Keep([&](size_t i) { return !is_dropped[i]; });
}

bool HeldFrames::EndsWith(int32_t first, int32_t end) const {
  const int64_t count = end - first;
  return count == 0 ||
         (is_dense() && count <= size() && TimeOf(size() - count) == first &&
          TimeOf(size() - 1) == end - 1);
}

search::Beam::PastFrames HeldFrames::Past() const {
  return [this,
          frame = std::shared_ptr<Frame>()](int32_t time) mutable -> Frame& {
    if (!frame) frame = std::make_shared<Frame>(AsLogits());
    frame->Read(/*row=*/0, size() - 1 - (heads_.back().time - time), size());
    return *frame;
  };
}

std::optional<ctc::FrameProblem> HeldFrames::Whole(int32_t frames) const {
  if (!is_dense() || int64_t(heads_.size()) != frames) return std::nullopt;
  return ctc::FrameProblem{AsLogits(),
                           {{frames, nullptr}, {}, nullptr},
                           {1, nullptr},
                           blank_,
                           false};
}

HostVector<float> HeldFrames::Columns(
    const HostVector<int32_t>& tokens,
    HostVector<align::UsedFrame>& frames) const {
  HostVector<float> columns;
  frames.clear();
  for (size_t i = 0; i < heads_.size(); ++i) {
    const Head& head = heads_[i];
    const auto bounded = [&](float logit) {
      return std::min(std::fmax(logit, head.max - kWidestLead), head.max);
    };
    const float* const logits = &logits_[i * width_];
    frames.push_back({int32_t(i), head.max, head.odds, bounded(head.silence),
                      head.best_class});
    columns.push_back(frames.back().silence);
    const size_t first = columns.size();
    for (const int32_t token : tokens)
      columns.push_back(bounded(logits[is_dense() ? token : width_ - 1]));
    for (int64_t k = 0; k < width_ && !is_dense(); ++k) {
      const int32_t id = ids_[i * width_ + k];
      const auto place = std::lower_bound(tokens.begin(), tokens.end(), id);
      if (place != tokens.end() && *place == id)
        columns[first + (place - tokens.begin())] = bounded(logits[k]);
    }
  }
  return columns;
}

void HeldFrames::Save(search::CellWriter& cells) const {
  cells.PutCount(heads_.size());
  cells.PutAll(ViewOf(heads_));
  cells.PutAll(ViewOf(logits_));
  cells.PutAll(ViewOf(ids_));
}

void HeldFrames::Load(search::CellReader& cells, int32_t end_of_time) {
  const int64_t frames = cells.Count(width_);
  heads_.resize(frames);
  logits_.resize(frames * width_);
  ids_.resize(is_dense() ? 0 : frames * width_);
  cells.GetAll<Head>({heads_.data(), frames});
  cells.GetAll<float>({logits_.data(), int64_t(logits_.size())});
  cells.GetAll<int32_t>({ids_.data(), int64_t(ids_.size())});
  for (const Head& head : heads_) {
    cells.Require(head.time >= 0 && head.time < end_of_time &&
                  std::isfinite(head.max) && head.odds >= 0);
  }
}

}  // namespace seqops::text::stream
