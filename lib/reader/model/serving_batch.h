// Parses the names that vLLM and SGLang give the scope around an engine step.
#ifndef GPUPROF_LIB_READER_MODEL_SERVING_BATCH_H_
#define GPUPROF_LIB_READER_MODEL_SERVING_BATCH_H_

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace gpuprof::reader {

// What a serving engine scheduled in one step.
struct ServingBatch {
  // The step's new tokens, if the name says how they divide into the phases.
  struct Tokens {
    uint32_t prefill = 0;
    uint32_t decode = 0;
  };

  // Returns nullopt unless `scope` has one of these forms, where R is a number
  // of requests and T of tokens:
  //   execute_context_R(T)_generation_R(T)
  //   execute_T_context_R(sqT...)_generation_R(sqT...)
  //   step[MODE bs=R] and step[MODE bs=R toks=T]
  static std::optional<ServingBatch> Parse(absl::string_view scope);

  uint64_t requests = 0;
  std::optional<Tokens> tokens;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_SERVING_BATCH_H_
