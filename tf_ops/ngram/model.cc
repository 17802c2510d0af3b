#include "tf_ops/ngram/model.h"

#include <algorithm>
#include <cstring>

#include "tf_ops/core/scalars.h"
#include "tf_ops/ngram/words.h"

namespace seqops::ngram {
namespace {

template <typename... Parts>
Status Damaged(const Parts&... cause) {
  return Status::Invalid("The language model is damaged: ", cause..., ".");
}

}  // namespace

Status Model::Open(View<const uint32_t> table) {
  table_ = table;
  return OpenHeader(table, 4 * table.size());
}

Status Model::OpenHeader(View<const uint32_t> start, int64_t bytes) {
  if (start.size() < kHeaderCells) return Damaged("its header is cut off");
  std::memcpy(&header_, start.data(), sizeof(header_));
  if (std::string_view(header_.magic, sizeof(header_.magic)) != kMagic) {
    return Damaged("it does not begin with ", kMagic);
  }
  if (header_.version != kVersion) {
    return Status::Invalid("The language model has version ", header_.version,
                           " of the format, but this tf-seqops reads only ",
                           kVersion, ". Upgrade tf-seqops.");
  }
  const int64_t order = header_.order;
  if (order < 1 || order > kLargestOrder) {
    return Damaged("its order is ", order);
  }
  const View<const uint32_t> rest = start.From(kHeaderCells);
  if (rest.size() < 2 * order) return Damaged("its header is cut off");
  sizes_.clear();
  for (int k = 0; k < order; ++k) {
    sizes_.push_back({rest[2 * k], rest[2 * k + 1]});
    if (rest[2 * k] > kMostEntries) return Damaged("a count is too large");
  }
  const Id words = sizes_[0].entries;
  if (header_.sentence_end >= words ||
      (header_.sentence_start >= words && header_.sentence_start != kNoId)) {
    return Damaged("<s> or </s> is not among its words");
  }
  layout_ = Layout(sizes_, header_.text_bytes);
  if (4 * layout_.cells != bytes) {
    return Damaged("it has ", bytes, " bytes, but its header calls for ",
                   4 * layout_.cells);
  }
  return {};
}

Status Model::VerifyChecksum() const {
  if (ChecksumOf(table_) == header_.checksum) return {};
  return Damaged("its checksum is wrong");
}

Status Model::status() const {
  return damaged_ ? Damaged("it holds an impossible value") : Status();
}

Id Model::FindWord(std::string_view word) {
  if (word == kCapitalUnknown) return kUnknownWord;
  int64_t slot = layout_.SlotOf(word);
  for (int64_t tries = 0; tries < layout_.slots; ++tries) {
    const Id id = table_[layout_.word_index + slot];
    if (id == kNoId) return kUnknownWord;
    if (id >= sizes_[0].entries) break;
    if (Spelling(id) == word) return id;
    if (++slot == layout_.slots) slot = 0;
  }
  damaged_ = true;
  return kUnknownWord;
}

std::string_view Model::Spelling(Id word) {
  const uint32_t begin = word ? table_[layout_.word_limits + word - 1] : 0;
  const uint32_t end = table_[layout_.word_limits + word];
  if (begin > end || end > header_.text_bytes) {
    damaged_ = true;
    return {};
  }
  return {reinterpret_cast<const char*>(table_.data() + layout_.text) + begin,
          end - begin};
}

Weights Model::WeightsOf(int k, Id id) const {
  const Layout::Level& level = layout_.levels[k];
  const int64_t cell = level.entries + int64_t{id} * level.stride;
  const bool has_backoff = level.log_prob + 1 < level.stride;
  return {BitCast<float>(table_[cell + level.log_prob]),
          has_backoff ? BitCast<float>(table_[cell + level.log_prob + 1]) : 0};
}

Model::Bucket Model::ReadBucket(const Layout::Level& level, int64_t index) {
  const Bucket bucket = {table_[level.bucket_limits + index],
                         table_[level.bucket_limits + index + 1]};
  if (bucket.first <= bucket.last && bucket.last <= level.size) return bucket;
  damaged_ = true;
  return {0, 0};
}

void Model::Prefetch(const Id* history, Id word) {
  for (int k = 1; k < order(); ++k) {
    if (history[k - 1] == kNoId) continue;
    const Layout::Level& level = layout_.levels[k];
    const int64_t index = level.scrambler.BucketOf(
        level.scrambler.Scramble({history[k - 1], word}));
    __builtin_prefetch(table_.data() + level.entries +
                       int64_t{ReadBucket(level, index).first} * level.stride);
  }
}

Id Model::Find(int k, Key key) {
  const Layout::Level& level = layout_.levels[k];
  const uint64_t scrambled = level.scrambler.Scramble(key);
  const uint32_t check = level.scrambler.CheckOf(scrambled);
  const Bucket bucket = ReadBucket(level, level.scrambler.BucketOf(scrambled));
  for (Id id = bucket.first; id < bucket.last; ++id) {
    if (table_[level.entries + int64_t{id} * level.stride] == check) return id;
  }
  return kNoId;
}

void Model::ListKeys(int k, Key* keys) {
  const Layout::Level& level = layout_.levels[k];
  std::fill_n(keys, level.size, Key{0, 0});
  for (int64_t index = 0; index < level.scrambler.buckets(); ++index) {
    const Bucket bucket = ReadBucket(level, index);
    for (Id id = bucket.first; id < bucket.last; ++id) {
      const uint32_t check = table_[level.entries + int64_t{id} * level.stride];
      keys[id] = level.scrambler.KeyOf(index, check);
      damaged_ |= keys[id].context >= sizes_[k - 1].entries ||
                  keys[id].word >= sizes_[0].entries;
    }
  }
}

void Model::Begin(bool sentence_start, Id* history) const {
  std::fill_n(history, order() - 1, kNoId);
  if (sentence_start && order() > 1) history[0] = header_.sentence_start;
}

double Model::Score(const Id* history, Id word, Id* next) {
  if (word >= sizes_[0].entries) {
    damaged_ = true;
    word = kUnknownWord;
  }
  // The longest n-gram that is listed gives the probability, and each longer
  // context adds its back-off. The shorter ones are looked up only for `next`.
  double sum = 0;
  bool found = false;
  // The lookups of all orders wait for memory together.
  Prefetch(history, word);
  for (int k = order() - 1; k > 0; --k) {
    const Id context = history[k - 1];
    const Id id = context == kNoId ? kNoId : Find(k, {context, word});
    if (k < order() - 1) next[k] = id;
    if (found || context == kNoId) continue;
    const Weights weights = id == kNoId ? Weights() : WeightsOf(k, id);
    found = weights.listed();
    sum += found ? weights.log_prob : WeightsOf(k - 1, context).backoff;
  }
  if (order() > 1) next[0] = word;
  if (!found) sum += WeightsOf(0, word).log_prob;
  if (sum < INFINITY) return sum;
  damaged_ = true;
  return 0;
}

double Model::ScoreSentence(std::string_view text, bool start, bool end) {
  std::vector<Id> history(order()), next(order());
  Begin(start, history.data());
  double sum = 0;
  const auto add = [&](Id word) {
    sum += Score(history.data(), word, next.data());
    history.swap(next);
  };
  for (std::string_view word; !(word = TakeWord(text)).empty();) {
    add(FindWord(word));
  }
  if (end) add(sentence_end());
  return sum;
}

}  // namespace seqops::ngram
