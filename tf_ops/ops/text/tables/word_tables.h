// Makes the tables that ../words describes.

#ifndef TF_OPS_OPS_TEXT_TABLES_WORD_TABLES_H_
#define TF_OPS_OPS_TEXT_TABLES_WORD_TABLES_H_

#include <optional>

#include "tf_ops/core/host/memory.h"
#include "tf_ops/ops/text/tables/word_lists.h"
#include "tf_ops/ops/text/words/tables.h"

namespace seqops::text::tables {

// The search's inputs of the same names.
struct MadeTables {
  Status Make(const Call& call, const WordLists& lists);

  HostVector<WordNode> words, known_words;
  HostVector<float> word_log_probs;
  HostVector<HotNode> hot_nodes;
  HostVector<PhraseNode> phrases;
  HostVector<float> phrase_progress;
  HostVector<PhraseNode> runs;
  std::optional<HostVector<int32_t>> rich_tokens;
};

}  // namespace seqops::text::tables

#endif  // TF_OPS_OPS_TEXT_TABLES_WORD_TABLES_H_
