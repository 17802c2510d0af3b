// The metrics' op on a GPU. It queues greedy decoding and the edit distance,
// and between them a kernel that writes the two sides of each row.

#include "tf_ops/ops/edit_distance/gpu/kernel.cu.h"

#include <cstdint>

#include "tf_ops/core/registry.h"
#include "tf_ops/core/utf8.h"
#include "tf_ops/ops/ctc/errors/gpu/check.cu.h"
#include "tf_ops/ops/ctc/errors/op.h"
#include "tf_ops/ops/ctc/greedy/gpu/kernel.cu.h"
#include "tf_ops/ops/labelled/gpu/find_label.cu.h"

namespace seqops::ctc::errors {
namespace {

using cuda::Block;
using cuda::kBlock;

// The hypotheses or the references, as tokens or as code points.
struct SideRows {
  SideRows(const Problem& problem, int64_t tokens, Workspace& workspace)
      : width(tokens * (problem.spells ? problem.longest_spelling : 1)) {
    const int64_t batch = problem.logits.batch;
    bytes = workspace.Take<uint8_t>(problem.spells * batch * width).data();
    values = workspace.Take<int32_t>(batch * width).data();
    sizes = workspace.Take<int32_t>(batch).data();
  }

  edit_distance::Side AsSide() const {
    return {{/*present=*/true, /*is_int64=*/false, values},
            {/*present=*/true, /*is_int64=*/false, sizes},
            {{}, {}, {width, nullptr}}};
  }

  int64_t width;
  uint8_t* bytes;   // [B, width] The UTF-8, if the tokens are spelt.
  int32_t* values;  // [B, width]
  int32_t* sizes;   // [B] -1 in a bad row.
};

struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : decoding{
            problem,
            workspace.Take<int32_t>(problem.logits.batch * problem.logits.time)
                .data(),
            workspace.Take<int32_t>(problem.logits.batch).data(),
            workspace.Take<float>(problem.logits.batch).data()},
        of_decoding(problem, workspace),
        hypotheses(problem, problem.logits.time, workspace),
        references(problem, problem.labels.width, workspace),
        comparison{problem.logits.batch, hypotheses.AsSide(),
                   references.AsSide(),  problem.separator,
                   problem.distances,    problem.reference_units},
        of_comparison(comparison, workspace) {}

  greedy::Problem decoding;
  greedy::GpuScratch of_decoding;
  SideRows hypotheses, references;
  edit_distance::Problem comparison;
  edit_distance::GpuScratch of_comparison;
};

// A block writes the bytes that some tokens spell, and returns their number.
__device__ __forceinline__ int Spell(const Problem& problem, Ints tokens,
                                     LabelRange range, uint8_t* bytes) {
  int size = 0;
  for (int64_t first = 0; first < range.size; first += kBlock) {
    const int64_t j = first + threadIdx.x;
    int64_t begin = 0, count = 0;
    if (j < range.size) {
      begin = problem.SpellingBegin(tokens[range.begin + j]);
      count = problem.SpellingBegin(tokens[range.begin + j] + 1) - begin;
    }
    uint8_t* const to = bytes + Block::Scan(count, size);
    for (int i = 0; i < count; ++i) to[i] = problem.spellings[begin + i];
  }
  __syncthreads();
  return size;
}

// A block writes what text/spell/text_writer.h would for some bytes, and
// returns the number of code points. Only a byte 10xxxxxx can continue a
// character, so a thread can start to read at any other.
__device__ __forceinline__ int DecodeText(const uint8_t* bytes, int size,
                                          int32_t* codes) {
  const auto starts_run = [&](int64_t i) {
    return i == 0 || (bytes[i] & 0xc0) != 0x80;
  };
  // Counts the code points of the run from byte `begin`, and with `to` also
  // writes them.
  const auto read_run = [&](int64_t begin, int32_t* to) {
    int count = 0;
    if (begin >= size || !starts_run(begin)) return count;
    const auto emit = [&](int32_t code) {
      if (code == ' ' && (begin == 0 || bytes[begin - 1] == ' ')) return true;
      if (to != nullptr) to[count] = code;
      ++count;
      return true;
    };
    Utf8Reader reader;
    for (int64_t i = begin; i == begin || (i < size && !starts_run(i)); ++i) {
      reader.Add(bytes[i], emit);
    }
    reader.End(emit);
    return count;
  };
  int total = 0;
  for (int64_t first = 0; first < size; first += kBlock) {
    const int64_t i = first + threadIdx.x;
    read_run(i, codes + Block::Scan(read_run(i, nullptr), total));
  }
  return total - (total > 0 && bytes[size - 1] == ' ');
}

__device__ __forceinline__ void WriteSide(const Problem& problem, Ints tokens,
                                          LabelRange range,
                                          const SideRows& side, int64_t row) {
  int32_t* const values = side.values + row * side.width;
  int size = range.size;
  if (problem.spells) {
    uint8_t* const bytes = side.bytes + row * side.width;
    size = DecodeText(bytes, Spell(problem, tokens, range, bytes), values);
  } else {
    for (int64_t j = threadIdx.x; j < size; j += kBlock) {
      values[j] = tokens[range.begin + j];
    }
  }
  if (threadIdx.x == 0) side.sizes[row] = size;
}

// A block for each row.
__global__ void __launch_bounds__(kBlock)
    WriteSides(Problem problem, Scratch scratch) {
  bool bad_spellings = false;
  for (int64_t c = threadIdx.x; c < problem.limit_count; c += kBlock) {
    bad_spellings |= !problem.SpellingFits(c);
  }
  bad_spellings = Block::Any(bad_spellings);
  for (int64_t row = blockIdx.x; row < problem.logits.batch; row += gridDim.x) {
    bool bad = bad_spellings;
    const LabelRange label = FindAndCheckLabel(problem.labels, row, bad);
    if (bad) {
      if (threadIdx.x == 0) {
        scratch.hypotheses.sizes[row] = scratch.references.sizes[row] = -1;
      }
      continue;
    }
    const greedy::Problem& decoded = scratch.decoding;
    WriteSide(problem, {/*present=*/true, /*is_int64=*/false, decoded.tokens},
              {row * problem.logits.time, cuda::Max(decoded.lengths[row], 0)},
              scratch.hypotheses, row);
    WriteSide(problem, problem.labels.values, label, scratch.references, row);
  }
}

// A row that could not be decoded has no distance, but still counts its units.
__global__ void __launch_bounds__(kBlock)
    MarkUndecodedRows(const int32_t* lengths, int64_t rows,
                      int32_t* distances) {
  for (int64_t row = threadIdx.x; row < rows; row += kBlock) {
    if (lengths[row] < 0) distances[row] = -1;
  }
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  const Scratch scratch(problem, workspace);
  const int64_t batch = problem.logits.batch;
  SEQOPS_RETURN_IF_ERROR(
      greedy::Queue(scratch.decoding, scratch.of_decoding, stream));
  SEQOPS_RETURN_IF_ERROR(cuda::Launch("WriteSides", WriteSides,
                                      Block::GridFor(batch), stream, problem,
                                      scratch));
  SEQOPS_RETURN_IF_ERROR(
      edit_distance::Queue(scratch.comparison, scratch.of_comparison, stream));
  return cuda::Launch("MarkUndecodedRows", MarkUndecodedRows, {1}, stream,
                      scratch.decoding.lengths, batch, problem.distances);
}

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, Scratch, Run, QueueCheck>(Definition()));

}  // namespace
}  // namespace seqops::ctc::errors
