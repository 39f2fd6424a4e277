// vLLM calls the prefill phase "context", and the decode phase "generation".
// SGLang calls them EXTEND and DECODE.
#include "reader/model/serving_batch.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/format/step_counters.h"

namespace gpuprof::reader {
namespace {

// Finds `marker`, and consumes `text` up to the end of the number after it.
std::optional<uint32_t> ConsumeNumberAfter(absl::string_view& text,
                                           absl::string_view marker) {
  const size_t at = text.find(marker);
  if (at == absl::string_view::npos) return std::nullopt;
  text.remove_prefix(at + marker.size());
  absl::ConsumePrefix(&text, "sq");
  const absl::string_view digits =
      text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  uint32_t number = 0;
  if (!absl::SimpleAtoi(digits, &number)) return std::nullopt;
  return number;
}

std::optional<ServingBatch> ParseVllm(absl::string_view text) {
  const auto prefill_requests = ConsumeNumberAfter(text, "_context_");
  const auto prefill_tokens = ConsumeNumberAfter(text, "(");
  const auto decode_requests = ConsumeNumberAfter(text, ")_generation_");
  const auto decode_tokens = ConsumeNumberAfter(text, "(");
  if (!prefill_requests || !prefill_tokens || !decode_requests ||
      !decode_tokens) {
    return std::nullopt;
  }
  return ServingBatch{uint64_t{*prefill_requests} + *decode_requests,
                      ServingBatch::Tokens{*prefill_tokens, *decode_tokens}};
}

std::optional<ServingBatch> ParseSglang(absl::string_view text) {
  const absl::string_view mode = text.substr(0, text.find(' '));
  const std::optional<uint32_t> requests = ConsumeNumberAfter(text, " bs=");
  if (!requests) return std::nullopt;
  const std::optional<uint32_t> tokens = ConsumeNumberAfter(text, " toks=");
  ServingBatch batch = {*requests};
  if (mode == "DECODE") batch.tokens = {0, tokens.value_or(*requests)};
  if (mode == "EXTEND" && tokens) batch.tokens = {*tokens, 0};
  return batch;
}

}  // namespace

std::optional<ServingBatch> ServingBatch::Parse(absl::string_view scope) {
  if (absl::StartsWith(scope, format::kVllmStepPrefix)) {
    return ParseVllm(scope);
  }
  if (absl::ConsumePrefix(&scope, format::kSglangStepPrefix)) {
    return ParseSglang(scope);
  }
  return std::nullopt;
}

}  // namespace gpuprof::reader
