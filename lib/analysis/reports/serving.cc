// The report `serving`: the time per token of vLLM and SGLang. A row is the
// steps with one phase and batch size. Each process's steps count, so under
// tensor parallelism the totals are multiples, and the times per token are
// means.
#include <map>
#include <string>
#include <utility>

#include "analysis/reports/all.h"
#include "analysis/trackers/step_work.h"

namespace gpuprof::analysis {
namespace {

const char* PhaseOf(const reader::ServingBatch& batch) {
  if (!batch.tokens) return "other";
  const auto [prefill, decode] = *batch.tokens;
  if (prefill != 0) return decode != 0 ? "mixed" : "prefill";
  return decode != 0 ? "decode" : "other";
}

class Serving final : public Report {
 public:
  explicit Serving(ProcessContext& context) : Report(context) {
    context.Use<StepWork>().Subscribe([this](const CompletedStep& step) {
      const std::optional<reader::ServingBatch>& batch = step.step.batch;
      if (!batch) return;
      const auto tokens =
          batch->tokens.value_or(reader::ServingBatch::Tokens());
      rows_[{PhaseOf(*batch), batch->requests}] +=
          {1, uint64_t{tokens.prefill} + tokens.decode, step.elapsed_ns,
           step.gpu_ns};
    });
  }

  void Merge(Serving& later) { AddByKey(rows_, later.rows_); }
  void Serialize(reader::Archive& archive) override { archive(rows_); }

  Table Finish() override {
    Table table = {.title = "Serving steps",
                   .columns = {{"phase", Unit::kName, "Phase"},
                               {"batch_size", Unit::kCount, "Requests"},
                               {"steps", Unit::kCount, "Steps"},
                               {"tokens", Unit::kCount, "Tokens"},
                               {"elapsed_ns", Unit::kNs, "Elapsed"},
                               {"step_ns", Unit::kNs, "Per step"},
                               {"token_ns", Unit::kNs, "Per token"},
                               {"gpu_ns", Unit::kNs, "GPU time"},
                               {"gpu_token_ns", Unit::kNs, "GPU per token"}},
                   .top_rows_by = "elapsed_ns"};
    for (const auto& [key, sums] : rows_) {
      const auto per_token = [&](WideInt ns) {
        return sums.tokens > 0 && ns > 0 ? Cell(ns / sums.tokens) : Cell();
      };
      table.rows.push_back(
          {key.first, Number(key.second), Number(sums.steps),
           NumberIf(sums.tokens > 0, sums.tokens), sums.elapsed_ns,
           sums.elapsed_ns / sums.steps, per_token(sums.elapsed_ns),
           NumberIf(sums.gpu_ns > 0, sums.gpu_ns), per_token(sums.gpu_ns)});
    }
    if (table.rows.empty()) {
      table.notes.emplace_back("The trace has no steps of vLLM or SGLang.");
    }
    return table;
  }

 private:
  struct Sums {
    void Serialize(auto& archive) {
      archive(steps, tokens, elapsed_ns, gpu_ns);
    }
    Sums& operator+=(const Sums& other) {
      steps += other.steps;
      tokens += other.tokens;
      elapsed_ns += other.elapsed_ns;
      gpu_ns += other.gpu_ns;
      return *this;
    }

    uint64_t steps = 0;
    uint64_t tokens = 0;
    WideInt elapsed_ns = 0;
    WideInt gpu_ns = 0;
  };

  // By phase and number of requests.
  std::map<std::pair<std::string, uint64_t>, Sums> rows_;
};

}  // namespace

const ReportKind kServing = {
    "serving", "time per token of vLLM and SGLang, by phase and batch size",
    FactoryOf<Serving>()};

}  // namespace gpuprof::analysis
