// A program in plain C that runs an op, which shows that the header is C.

#include "tf_ops/adapters/c_api/interface.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                   \
  if (!(condition)) {                                       \
    fprintf(stderr, "Line %d: %s\n", __LINE__, #condition); \
    return 1;                                               \
  }

int main(void) {
  float values[] = {1, 3, 8, 2, 4, 9}, means[2];
  int32_t lengths[] = {2, 3};
  const int64_t shape[] = {2, 3};
  const SeqOpsArray arguments[] = {{"inputs", "float32", 2, shape, NULL},
                                   {"lengths", "int32", 1, shape, NULL}};
  const SeqOpsCall call = {"SeqOps>MaskedMean", arguments, 2, NULL};
  const SeqOpsPlan* plan;
  EXPECT(seqops_plan(&call, "cpu", 2, &plan) == NULL);
  EXPECT(plan->outputs[0].rank == 1 && plan->outputs[0].shape[0] == 2);

  void* const inputs[] = {values, NULL, lengths};  // There is no mask.
  void* outputs[] = {means};
  void* const workspace = malloc(plan->workspace_bytes);
  EXPECT(seqops_run(plan, inputs, outputs, workspace, NULL, 0) == NULL);
  EXPECT(means[0] == 2 && means[1] == 5);

  const SeqOpsArray with_data[] = {{"inputs", "float32", 2, shape, values}};
  const SeqOpsCall whole = {"SeqOps>MaskedMean", with_data, 1, NULL};
  int64_t* block;
  EXPECT(seqops_call(&whole, 2, 0, &block) == NULL);
  EXPECT(block[1] == 4 && block[4] == 1 && block[5] == 2);
  EXPECT(strcmp((const char*)(intptr_t)block[2], "float32") == 0);
  memcpy(means, (char*)block + block[3], sizeof(means));
  EXPECT(means[0] == 4 && means[1] == 5);
  seqops_free(block);

  lengths[1] = 4;
  char* const error = seqops_run(plan, inputs, outputs, workspace, NULL, 0);
  EXPECT(error && strstr(error, "ValueError lengths: row 1 is 4") == error);

  seqops_free(error);
  free(workspace);
  seqops_free_plan(plan);
  return 0;
}
