// The C interface: all that a program needs to run the ops, and to make the
// language models and tables that the ops of text read. The neutral library has
// all of it, and TensorFlow's two lack only those models and tables. For JAX,
// it also has the two handlers of ../xla/custom_call.h.
//
// Any thread may call any function, also in a forked child. One that can fail
// returns null on success. Otherwise it returns "ValueError", "MemoryError",
// "InterruptedError" or "RuntimeError", then a space and the cause. The caller
// frees that string with seqops_free.

#ifndef TF_OPS_ADAPTERS_C_API_INTERFACE_H_
#define TF_OPS_ADAPTERS_C_API_INTERFACE_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

void seqops_free(void* memory);

// ---- The library ----

// Returns JSON, which lives as long as the library:
//
//   "ops"               For each op's name, its "inputs", "outputs" and "attrs"
//                       in their order. Each has a "name". An array has its
//                       allowed "types", and a "variable" that it shares with
//                       the arrays of the same type, or null. An input may be
//                       "optional". An attribute has a "type" and a "default".
//   "cpu_ops"           The names of the ops that have a kernel for the CPU,
//   "gpu_ops"           and for a GPU.
//   "instruction_sets"  The names that seqops_limit_simd takes.
//   "limits"            The limits on arguments and results, by name.
const char* seqops_describe(void);

// Returns the name of the instruction set in use.
const char* seqops_simd(void);

// Caps the instruction set. Returns 0 if there is none of that name.
int seqops_limit_simd(const char* name);

// ---- Ops ----

// An input, an output, or an attribute as one int64, bool or float32.
typedef struct {
  const char* name;
  const char* dtype;  // As NumPy names it, or "bfloat16".
  // In a plan, the rank or any size may be -1, which is unknown.
  int64_t rank;
  const int64_t* shape;
  void* data;  // Row-major. A plan reads only that of the attributes.
} SeqOpsArray;

typedef struct SeqOpsCall {
  const char* op;  // Such as "SeqOps>CtcLoss".
  // In any order. Optional inputs, and attributes that keep their defaults, are
  // left out.
  const SeqOpsArray* arguments;
  int64_t count;
  // Null, or a call whose arguments count too, unless this one has the same
  // name. So a caller can list once those that never change.
  const struct SeqOpsCall* constants;
} SeqOpsCall;

// A call whose types and shapes have been checked. It holds no data and never
// changes, so it serves any number of runs, also at once.
typedef struct {
  const SeqOpsArray* outputs;  // In the op's order, and without data.
  int64_t workspace_bytes;
} SeqOpsPlan;

// `device` is "cpu" or "gpu", and then all sizes must be known. With null, the
// plan only tells the outputs' shapes. `threads` is the most that a run on the
// CPU uses, counting the calling one.
char* seqops_plan(const SeqOpsCall* call, const char* device, int64_t threads,
                  const SeqOpsPlan** plan);

// Tells where a plan's unknown sizes come from, in JSON that the caller frees.
// "inputs" and "outputs" have a list of axes for each array, in the op's order.
// Axes with the same "id" have the same size. One whose id is null may have a
// formula as its "name": a sum of numbers and of other axes' names, or the
// least of such sums, as in "min(classes, time + 1)".
char* seqops_plan_axes(const SeqOpsPlan* plan, char** json);

void seqops_free_plan(const SeqOpsPlan* plan);

// `inputs` and `outputs` have the data of each array, in the op's order. They
// and the `workspace` lie on the plan's device, and an absent input is null.
// An output named updated_X may have the memory of the input X.
//
// On the CPU, `executor` is null for the library's own threads. Or it is the
// address of an OpenMP runtime's GOMP_parallel, for that runtime's threads.
//
// On a GPU, which must be the current one, `executor` is the CUDA stream, or
// null for the default one. It queues the work there, and waits for a check of
// the values, which comes before that work, so a bad value is the CPU's error.
// While the stream is being captured it cannot wait, and the value's row gets
// NaN or -1, and a gradient of 0.
//
// With `interruptible`, which only one thread may use at a time, SIGINT reaches
// the program's handler as usual, and also ends the run with InterruptedError.
char* seqops_run(const SeqOpsPlan* plan, void* const* inputs,
                 void* const* outputs, void* workspace, void* executor,
                 int interruptible);

// Plans and runs a call on the CPU, with the data that its arguments have. It
// allocates all memory itself. So it also serves the ops of text, whose plans
// leave some sizes unknown, since only the kernel finds them.
//
// `results` is set to one block, which the caller frees. That begins with its
// size in bytes, and with the count of the numbers that follow. For each output
// in turn, those are the address of its type's name, where its data begins in
// the block, its rank, and its sizes.
char* seqops_call(const SeqOpsCall* call, int64_t threads, int interruptible,
                  int64_t** results);

// Has the kernels that this thread runs stop once another thread sets `flag` to
// other than 0, or never if it is null.
void seqops_watch(const int32_t* flag);

// ---- Language models ----

// Turns text into a table, which is an array of `cells` 32-bit numbers.
typedef struct SeqOpsSource SeqOpsSource;

// These make a source that reads an ARPA file, or sentences on a line each.
char* seqops_ngram_begin_arpa(SeqOpsSource** source);
char* seqops_ngram_begin_text(int64_t order, SeqOpsSource** source);
char* seqops_ngram_read(SeqOpsSource* source, const char* piece, int64_t size);
// Writes the table into memory from `allocate`, which may return null.
char* seqops_ngram_finish(SeqOpsSource* source,
                          uint32_t* (*allocate)(int64_t cells));
char* seqops_ngram_free(SeqOpsSource* source);

// Checks the start of a file of `bytes` bytes.
char* seqops_ngram_check_header(const uint32_t* start, int64_t cells,
                                int64_t bytes);
// Checks a whole table against its checksum.
char* seqops_ngram_verify(const uint32_t* table, int64_t cells);

// Writes three facts: the order, the checksum, and the bytes of all words.
char* seqops_ngram_describe(const uint32_t* table, int64_t cells,
                            int64_t* facts);
// Writes two sizes for each level: its entries, and how many of those are
// n-grams and not just contexts. Level k has the entries of k + 1 words.
char* seqops_ngram_sizes(const uint32_t* table, int64_t cells, uint32_t* sizes);
// Writes the words in the order of their ids, each with a space after it.
char* seqops_ngram_words(const uint32_t* table, int64_t cells, char* text);
// Writes two weights for each entry of a level, its log10 probability and its
// back-off. Above level 0 it writes two keys too, its context and its word.
char* seqops_ngram_level(const uint32_t* table, int64_t cells, int64_t level,
                         float* weights, uint32_t* keys);

// Gives 0 for a word that the model lacks.
char* seqops_ngram_find(const uint32_t* table, int64_t cells, const char* word,
                        int64_t size, int64_t* id);
// `start` and `end` say whether <s> and </s> count.
char* seqops_ngram_score(const uint32_t* table, int64_t cells, const char* text,
                         int64_t size, int64_t start, int64_t end,
                         double* score);

// ---- A decoder's tables ----

// Takes the arguments that ops/text/tables/word_lists.h names. Lends `receive`
// each input and attribute of the search that follows from them.
char* seqops_word_tables(const SeqOpsCall* call,
                         void (*receive)(const SeqOpsArray*));

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif  // TF_OPS_ADAPTERS_C_API_INTERFACE_H_
