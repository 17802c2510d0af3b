// The C function that makes a TextDecoder's tables. ../interface.h describes
// it.

#include "tf_ops/ops/text/tables/word_tables.h"

#include <cstdint>

#include "tf_ops/adapters/c_api/arguments.h"
#include "tf_ops/adapters/c_api/outcome.h"
#include "tf_ops/ops/text/search/op.h"

namespace seqops::text::tables {
namespace {

char* LendWordTables(const SeqOpsCall* given,
                     void (*receive)(const SeqOpsArray*)) {
  return OutcomeOf("The decoder", [&] {
    Call call(Definition());
    SEQOPS_RETURN_IF_ERROR(SetArguments(*given, call));
    WordLists lists;
    SEQOPS_RETURN_IF_ERROR(lists.Read(call));
    MadeTables tables;
    SEQOPS_RETURN_IF_ERROR(tables.Make(call, lists));

    const auto lend = [&](const char* name, const char* dtype, int64_t rank,
                          auto* data, int64_t rows) {
      const int64_t shape[] = {rows, sizeof(*data) / 4};
      const SeqOpsArray result = {name, dtype, rank, shape, data};
      receive(&result);
    };
    const auto table = [&](const Input& input, const char* dtype, auto& rows) {
      const int64_t rank = sizeof(rows[0]) > 4 ? 2 : 1;
      lend(input.name, dtype, rank, rows.data(), rows.size());
    };
    table(kWords, "int32", tables.words);
    table(kWordLogProbs, "float32", tables.word_log_probs);
    table(kHotNodes, "float32", tables.hot_nodes);
    table(kPhrases, "int32", tables.phrases);
    table(kPhraseProgress, "float32", tables.phrase_progress);
    if (!tables.runs.empty()) table(kRuns, "int32", tables.runs);
    if (!lists.twins.empty()) table(kTwins, "int32", lists.twins);
    if (tables.rich_tokens) table(kRichTokens, "int32", *tables.rich_tokens);
    table(kParts, "int32", lists.parts.trie);
    table(kKnownWords, "int32", tables.known_words);
    const auto attribute = [&](const Attr<float>& attr, float value) {
      lend(attr.name, "float32", 0, &value, 1);
    };
    attribute(kRareLogProb, lists.costs.rare_log_prob);
    attribute(search::kFreeLetters, lists.costs.free_letters);
    attribute(search::kLetterLogProb, lists.costs.letter_log_prob);
    return Status();
  });
}

}  // namespace
}  // namespace seqops::text::tables

char* seqops_word_tables(const SeqOpsCall* call,
                         void (*receive)(const SeqOpsArray*)) {
  return seqops::text::tables::LendWordTables(call, receive);
}
