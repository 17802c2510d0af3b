#include "tf_ops/ops/text/search/cpu/model_reader.h"

#include <algorithm>
#include <cmath>

#include "tf_ops/core/limits.h"
#include "tf_ops/ops/text/search/op.h"

namespace seqops::text::search {

ModelReader::ModelReader(View<const uint32_t> table, View<const int32_t> twins)
    : twins_(twins) {
  if (table.size() == 0) return;
  opened_ = model_.Open(table);
  is_open_ = opened_.ok();
  if (!is_open_) return;
  constexpr int64_t kHistoriesOfASentence = 512;
  histories_.reserve(kHistoriesOfASentence);
  readings_.reserve(kHistoriesOfASentence);
  ids_.reserve(kHistoriesOfASentence * model_.order());
}

double ModelReader::UnknownLogProb() const {
  return std::max<double>(kLeastLogProb,
                          model_.WeightsOf(0, ngram::kUnknownWord).log_prob);
}

void ModelReader::Begin() {
  constexpr uint64_t kStart = ~uint64_t{0};
  histories_ = {{kStart, 0, 1}};
  readings_ = {{kStart, 0}};
  if (!is_open_) return;
  answers_.fill({});
  ids_.resize(model_.order() - 1);
  model_.Begin(/*sentence_start=*/true, ids_.data());
}

void ModelReader::Save(int32_t history, CellWriter& cells) const {
  if (!is_open_) return;
  const History& saved = histories_[history];
  const int64_t size = model_.order() - 1;
  cells.Put(saved.key);
  cells.PutCount(saved.end_of_readings - saved.first_reading);
  for (int64_t i = saved.first_reading; i < saved.end_of_readings; ++i) {
    cells.Put(readings_[i]);
    cells.PutAll(ViewOf(ids_).Slice(i * size, size));
  }
}

int32_t ModelReader::Load(CellReader& cells) {
  if (!is_open_) return 0;
  const uint64_t key = cells.Get<uint64_t>();
  const int64_t first = readings_.size(), count = cells.Count(model_.order());
  if (!cells.Require(count > 0)) return 0;
  ids_.resize(first * (model_.order() - 1));  // Extend may have left a spare.
  for (int64_t i = 0; i < count; ++i) {
    readings_.push_back({cells.Get<uint64_t>(), cells.Score()});
    for (int k = 0; k < model_.order() - 1; ++k) {
      ids_.push_back(cells.Get<ngram::Id>());
      cells.Require(ids_.back() == ngram::kNoId ||
                    ids_.back() < model_.size(k).entries);
    }
  }
  histories_.push_back({key, first, first + count});
  return histories_.size() - 1;
}

ModelReader::Answer ModelReader::Compute(int32_t history, ngram::Id word) {
  if (histories_.size() == kLargestIndex) throw std::bad_alloc();
  const History before = histories_[history];
  const int64_t first = readings_.size();
  for (int64_t i = before.first_reading; i < before.end_of_readings; ++i) {
    Extend(i, word, first);
    for (ngram::Id twin = word; (twin = NextTwin(twin)) != 0;) {
      Extend(i, twin, first);
    }
  }
  const int64_t end = readings_.size();
  double total = readings_[first].log_share;
  for (int64_t i = first + 1; i < end; ++i) {
    total = Log10Add(total, readings_[i].log_share);
  }
  uint64_t key = 0;
  for (int64_t i = first; i < end; ++i) {
    Reading& reading = readings_[i];
    // Shares are rounded, so that equal keys stand for equal histories.
    const uint64_t share =
        1e7 * std::min(1e3, std::abs(reading.log_share - total)) + 0.5;
    reading.log_share = -1e-7 * share;
    key += end - first == 1 ? reading.key : Mix(Mix(reading.key, 0), share);
  }
  histories_.push_back({key, first, end});
  return {before.key, word, int32_t(histories_.size() - 1),
          std::max(total, kLeastLogProb)};
}

void ModelReader::Extend(int64_t reading, ngram::Id word, int64_t first_new) {
  const int64_t size = model_.order() - 1, next = readings_.size();
  ids_.resize((next + 1) * size);
  ngram::Id* ids = ids_.data() + next * size;
  const double log_prob =
      readings_[reading].log_share +
      std::max(kLeastLogProb,
               model_.Score(ids_.data() + reading * size, word, ids));
  // The longest n-gram in a history implies all of the shorter ones.
  int64_t length = size;
  while (length > 0 && ids[length - 1] == ngram::kNoId) --length;
  const uint64_t key = length ? length << 32 | ids[length - 1] : 0;
  for (int64_t i = first_new; i < next; ++i) {
    if (readings_[i].key != key) continue;
    readings_[i].log_share = Log10Add(readings_[i].log_share, log_prob);
    return;
  }
  readings_.push_back({key, log_prob});
}

ngram::Id ModelReader::NextTwin(ngram::Id word) const {
  // The ids fall, so even a damaged table has no circle.
  const ngram::Id twin = word < twins_.size() ? twins_[word] : 0;
  return twin < word ? twin : 0;
}

}  // namespace seqops::text::search
