// The C functions behind NGramModel. They fail as ../interface.h describes.

#include <cstdint>
#include <string_view>

#include "tf_ops/adapters/c_api/outcome.h"
#include "tf_ops/core/export.h"
#include "tf_ops/ngram/arpa.h"
#include "tf_ops/ngram/estimate.h"
#include "tf_ops/ngram/model.h"

namespace seqops::ngram {
namespace {

constexpr char kJob[] = "The language model";

// Calls `use(model)`, and reports any damage that it met.
template <typename Use>
char* WithModel(const uint32_t* table, int64_t cells, Use use) {
  return OutcomeOf(kJob, [&] {
    Model model;
    SEQOPS_RETURN_IF_ERROR(model.Open({table, cells}));
    use(model);
    return model.status();
  });
}

}  // namespace

SEQOPS_EXPORT char* seqops_ngram_begin_arpa(Source** source) {
  return OutcomeOf(kJob, [&] {
    *source = MakeArpaReader().release();
    return Status();
  });
}

SEQOPS_EXPORT char* seqops_ngram_begin_text(int64_t order, Source** source) {
  return OutcomeOf(kJob, [&] {
    if (order < 1 || order > kLargestOrder) {
      return Status::Invalid("order must be from 1 to ", kLargestOrder, ".");
    }
    *source = MakeEstimator(order).release();
    return Status();
  });
}

SEQOPS_EXPORT char* seqops_ngram_read(Source* source, const char* piece,
                                      int64_t size) {
  return OutcomeOf(kJob,
                   [&] { return source->Read(std::string_view(piece, size)); });
}

SEQOPS_EXPORT char* seqops_ngram_finish(Source* source,
                                        uint32_t* (*allocate)(int64_t)) {
  return OutcomeOf(kJob, [&] { return source->Finish(allocate); });
}

SEQOPS_EXPORT char* seqops_ngram_free(Source* source) {
  delete source;
  return nullptr;
}

// Checks the start of a file of `bytes` bytes.
SEQOPS_EXPORT char* seqops_ngram_check_header(const uint32_t* start,
                                              int64_t cells, int64_t bytes) {
  return OutcomeOf(kJob,
                   [&] { return Model().OpenHeader({start, cells}, bytes); });
}

SEQOPS_EXPORT char* seqops_ngram_verify(const uint32_t* table, int64_t cells) {
  return OutcomeOf(kJob, [&] {
    Model model;
    SEQOPS_RETURN_IF_ERROR(model.Open({table, cells}));
    return model.VerifyChecksum();
  });
}

// Gives the order, the checksum, and the bytes of all words.
SEQOPS_EXPORT char* seqops_ngram_describe(const uint32_t* table, int64_t cells,
                                          int64_t* facts) {
  return WithModel(table, cells, [&](Model& model) {
    facts[0] = model.order();
    facts[1] = model.header().checksum;
    facts[2] = model.header().text_bytes;
  });
}

// Gives a LevelSize for each level.
SEQOPS_EXPORT char* seqops_ngram_sizes(const uint32_t* table, int64_t cells,
                                       LevelSize* sizes) {
  return WithModel(table, cells, [&](Model& model) {
    for (int k = 0; k < model.order(); ++k) sizes[k] = model.size(k);
  });
}

// Writes the words in the order of their ids, each with a space after it.
SEQOPS_EXPORT char* seqops_ngram_words(const uint32_t* table, int64_t cells,
                                       char* text) {
  return WithModel(table, cells, [&](Model& model) {
    for (Id id = 0; id < model.size(0).entries && model.status().ok(); ++id) {
      const std::string_view word = model.Spelling(id);
      text += word.copy(text, word.size());
      *text++ = ' ';
    }
  });
}

// Writes the weights of a level's n-grams and, above level 0, their keys.
SEQOPS_EXPORT char* seqops_ngram_level(const uint32_t* table, int64_t cells,
                                       int64_t level, Weights* weights,
                                       Key* keys) {
  return WithModel(table, cells, [&](Model& model) {
    for (Id id = 0; id < model.size(level).entries; ++id) {
      weights[id] = model.WeightsOf(level, id);
    }
    if (level > 0) model.ListKeys(level, keys);
  });
}

SEQOPS_EXPORT char* seqops_ngram_find(const uint32_t* table, int64_t cells,
                                      const char* word, int64_t size,
                                      int64_t* id) {
  return WithModel(table, cells, [&](Model& model) {
    *id = model.FindWord(std::string_view(word, size));
  });
}

SEQOPS_EXPORT char* seqops_ngram_score(const uint32_t* table, int64_t cells,
                                       const char* text, int64_t size,
                                       int64_t start, int64_t end,
                                       double* score) {
  return WithModel(table, cells, [&](Model& model) {
    *score = model.ScoreSentence(std::string_view(text, size), start, end);
  });
}

}  // namespace seqops::ngram
