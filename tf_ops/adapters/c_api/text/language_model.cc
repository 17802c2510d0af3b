// The C functions behind NGramModel. ../interface.h describes them.

#include <cstdint>
#include <memory>
#include <string_view>

#include "tf_ops/adapters/c_api/interface.h"
#include "tf_ops/adapters/c_api/outcome.h"
#include "tf_ops/ngram/arpa.h"
#include "tf_ops/ngram/estimate.h"
#include "tf_ops/ngram/model.h"

struct SeqOpsSource {
  std::unique_ptr<seqops::ngram::Source> source;
};

namespace {

namespace ngram = seqops::ngram;
using ngram::Model;
using seqops::OutcomeOf;
using seqops::Status;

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

char* seqops_ngram_begin_arpa(SeqOpsSource** source) {
  return OutcomeOf(kJob, [&] {
    *source = new SeqOpsSource{ngram::MakeArpaReader()};
    return Status();
  });
}

char* seqops_ngram_begin_text(int64_t order, SeqOpsSource** source) {
  return OutcomeOf(kJob, [&] {
    if (order < 1 || order > ngram::kLargestOrder) {
      return Status::Invalid("order must be from 1 to ", ngram::kLargestOrder,
                             ".");
    }
    *source = new SeqOpsSource{ngram::MakeEstimator(order)};
    return Status();
  });
}

char* seqops_ngram_read(SeqOpsSource* source, const char* piece, int64_t size) {
  return OutcomeOf(kJob, [&] {
    return source->source->Read(std::string_view(piece, size));
  });
}

char* seqops_ngram_finish(SeqOpsSource* source,
                          uint32_t* (*allocate)(int64_t)) {
  return OutcomeOf(kJob, [&] { return source->source->Finish(allocate); });
}

char* seqops_ngram_free(SeqOpsSource* source) {
  delete source;
  return nullptr;
}

char* seqops_ngram_check_header(const uint32_t* start, int64_t cells,
                                int64_t bytes) {
  return OutcomeOf(kJob,
                   [&] { return Model().OpenHeader({start, cells}, bytes); });
}

char* seqops_ngram_verify(const uint32_t* table, int64_t cells) {
  return OutcomeOf(kJob, [&] {
    Model model;
    SEQOPS_RETURN_IF_ERROR(model.Open({table, cells}));
    return model.VerifyChecksum();
  });
}

char* seqops_ngram_describe(const uint32_t* table, int64_t cells,
                            int64_t* facts) {
  return WithModel(table, cells, [&](Model& model) {
    facts[0] = model.order();
    facts[1] = model.header().checksum;
    facts[2] = model.header().text_bytes;
  });
}

char* seqops_ngram_sizes(const uint32_t* table, int64_t cells,
                         uint32_t* sizes) {
  return WithModel(table, cells, [&](Model& model) {
    for (int k = 0; k < model.order(); ++k) {
      reinterpret_cast<ngram::LevelSize*>(sizes)[k] = model.size(k);
    }
  });
}

char* seqops_ngram_words(const uint32_t* table, int64_t cells, char* text) {
  return WithModel(table, cells, [&](Model& model) {
    for (ngram::Id id = 0; id < model.size(0).entries && model.status().ok();
         ++id) {
      const std::string_view word = model.Spelling(id);
      text += word.copy(text, word.size());
      *text++ = ' ';
    }
  });
}

char* seqops_ngram_level(const uint32_t* table, int64_t cells, int64_t level,
                         float* weights, uint32_t* keys) {
  return WithModel(table, cells, [&](Model& model) {
    for (ngram::Id id = 0; id < model.size(level).entries; ++id) {
      reinterpret_cast<ngram::Weights*>(weights)[id] =
          model.WeightsOf(level, id);
    }
    if (level > 0) model.ListKeys(level, reinterpret_cast<ngram::Key*>(keys));
  });
}

char* seqops_ngram_find(const uint32_t* table, int64_t cells, const char* word,
                        int64_t size, int64_t* id) {
  return WithModel(table, cells, [&](Model& model) {
    *id = model.FindWord(std::string_view(word, size));
  });
}

char* seqops_ngram_score(const uint32_t* table, int64_t cells, const char* text,
                         int64_t size, int64_t start, int64_t end,
                         double* score) {
  return WithModel(table, cells, [&](Model& model) {
    *score = model.ScoreSentence(std::string_view(text, size), start, end);
  });
}
