// How a GPU writes the two sides of an edit distance, as tokens or as texts.

#ifndef TF_OPS_OPS_EDIT_DISTANCE_GPU_SIDES_CU_H_
#define TF_OPS_OPS_EDIT_DISTANCE_GPU_SIDES_CU_H_

#include <cstdint>

#include "tf_ops/core/utf8.h"
#include "tf_ops/core/workspace.h"
#include "tf_ops/cuda/team.cu.h"
#include "tf_ops/ops/edit_distance/op.h"

namespace seqops::edit_distance {

using cuda::Block;
using cuda::kBlock;

// Some of the tokens in an array. A negative one spells nothing.
struct TokenRange {
  Ints tokens;
  int64_t begin, size;
};

// A block writes the bytes that some tokens spell, and returns their number.
__device__ __forceinline__ int Spell(const Spellings& spellings,
                                     const TokenRange& range, uint8_t* bytes) {
  int size = 0;
  for (int64_t first = 0; first < range.size; first += kBlock) {
    const int64_t j = first + threadIdx.x;
    const int64_t token = j < range.size ? range.tokens[range.begin + j] : -1;
    int64_t begin = 0, count = 0;
    if (token >= 0) {
      begin = spellings.Begin(token);
      count = spellings.Begin(token + 1) - begin;
    }
    uint8_t* const to = bytes + Block::Scan(count, size);
    for (int i = 0; i < count; ++i) to[i] = spellings.bytes[begin + i];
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

// The whole block must call it.
__device__ __forceinline__ bool AreBad(const Spellings& spellings) {
  bool bad = false;
  for (int64_t c = threadIdx.x; c < spellings.classes; c += kBlock) {
    bad |= !spellings.Fits(c);
  }
  return Block::Any(bad);
}

// The hypotheses or the references.
struct SideRows {
  // A row has up to so many `tokens`.
  SideRows(const Spellings& spellings, int64_t batch, int64_t tokens,
           Workspace& workspace)
      : width(spellings.RoomFor(tokens)),
        bytes(
            workspace.Take<uint8_t>(spellings.present * batch * width).data()),
        values(workspace.Take<int32_t>(batch * width).data()),
        sizes(workspace.Take<int32_t>(batch).data()) {}

  Side AsSide() const {
    return {{/*present=*/true, /*is_int64=*/false, values},
            {/*present=*/true, /*is_int64=*/false, sizes},
            {{}, {}, {width, nullptr}}};
  }

  // The whole block must call it.
  __device__ __forceinline__ void Write(const Spellings& spellings,
                                        const TokenRange& range,
                                        int64_t row) const {
    int32_t* const to = values + row * width;
    int size = range.size;
    if (spellings.present) {
      uint8_t* const spelt = bytes + row * width;
      size = DecodeText(spelt, Spell(spellings, range, spelt), to);
    } else {
      for (int64_t j = threadIdx.x; j < size; j += kBlock) {
        to[j] = range.tokens[range.begin + j];
      }
    }
    if (threadIdx.x == 0) sizes[row] = size;
  }

  int64_t width;
  uint8_t* bytes;   // [B, width] The UTF-8, if the tokens are spelt.
  int32_t* values;  // [B, width]
  int32_t* sizes;   // [B] -1 in a bad row.
};

}  // namespace seqops::edit_distance

#endif  // TF_OPS_OPS_EDIT_DISTANCE_GPU_SIDES_CU_H_
