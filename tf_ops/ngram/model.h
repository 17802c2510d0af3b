// Reads a table (see format.h).

#ifndef TF_OPS_NGRAM_MODEL_H_
#define TF_OPS_NGRAM_MODEL_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "tf_ops/core/status.h"
#include "tf_ops/core/view.h"
#include "tf_ops/ngram/format.h"

namespace seqops::ngram {

// A table may be far too large to check on each call. So Open checks only the
// header, and every later read checks the positions that it takes from the
// table. A bad one gives a harmless result and sets status(), which is why each
// thread needs its own copy of a Model.
class Model {
 public:
  Status Open(View<const uint32_t> table);
  // Checks the header alone, for a table that has `bytes` in all.
  Status OpenHeader(View<const uint32_t> start, int64_t bytes);
  // Reads the whole table.
  Status VerifyChecksum() const;
  Status status() const;

  int order() const { return layout_.levels.size(); }
  const LevelSize& size(int level) const { return sizes_[level]; }
  const Header& header() const { return header_; }
  Id sentence_end() const { return header_.sentence_end; }

  // Returns kUnknownWord for a word that the model lacks.
  Id FindWord(std::string_view word);
  std::string_view Spelling(Id word);
  Weights WeightsOf(int level, Id id) const;
  // Writes the key of each n-gram of a level above 0.
  void ListKeys(int level, Key* keys);

  // A history is all that the model needs to know of the words so far. It has
  // order() - 1 ids: entry k is the id of the last k + 1 words, or kNoId.
  void Begin(bool sentence_start, Id* history) const;
  // Returns log10 P(word | history), and writes the history after the word.
  double Score(const Id* history, Id word, Id* next);
  // Fetches what Score will read.
  void Prefetch(const Id* history, Id word);

  double ScoreSentence(std::string_view text, bool start, bool end);

 private:
  // The entries [first, last) of a bucket.
  struct Bucket {
    uint32_t first, last;
  };

  Bucket ReadBucket(const Layout::Level& level, int64_t index);
  Id Find(int level, Key key);

  View<const uint32_t> table_;
  Header header_;
  std::vector<LevelSize> sizes_;
  Layout layout_;
  bool damaged_ = false;
};

}  // namespace seqops::ngram

#endif  // TF_OPS_NGRAM_MODEL_H_
