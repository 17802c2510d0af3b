// Makes the tables of words and hotwords that ../search/op.h describes.

#ifndef TF_OPS_OPS_TEXT_TABLES_WORD_TABLES_H_
#define TF_OPS_OPS_TEXT_TABLES_WORD_TABLES_H_

#include <optional>

#include "tf_ops/core/host/memory.h"
#include "tf_ops/ops/text/search/op.h"
#include "tf_ops/ops/text/tables/word_lists.h"

namespace seqops::text::tables {

// The search's inputs of the same names.
struct WordTables {
  explicit WordTables(const WordLists& lists);

  HostVector<search::WordNode> words;
  HostVector<float> word_log_probs;
  HostVector<search::HotNode> hot_nodes;
  HostVector<search::PhraseNode> phrases;
  HostVector<float> phrase_progress;
  HostVector<search::PhraseNode> runs;
};

// Returns the search's input rich_tokens, or nothing if it would save no time.
std::optional<HostVector<int32_t>> FindRichTokens(const Call& call,
                                                  const WordTables& tables);

}  // namespace seqops::text::tables

#endif  // TF_OPS_OPS_TEXT_TABLES_WORD_TABLES_H_
