// GPU work that never ended.
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/trackers/waiting_streams.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

class StuckWorkRule final : public Rule {
 public:
  explicit StuckWorkRule(ProcessContext& context)
      : Rule(context), waiting_(context.Use<WaitingStreams>()) {}

  void Merge(StuckWorkRule& /*later*/) {}

  std::vector<Finding> Finish() override {
    const WaitingStream* blamed = nullptr;
    uint64_t count = 0;
    for (const WaitingStream& stream : waiting_.streams()) {
      if (!stream.is_stuck) continue;
      ++count;
      if (blamed == nullptr || Suspicion(stream) > Suspicion(*blamed)) {
        blamed = &stream;
      }
    }
    if (blamed == nullptr) return {};
    std::string evidence = absl::StrCat(
        blamed->Describe(), " had not ended after ", Time(blamed->for_ns),
        blamed->queued == 0
            ? ""
            : ", with " + Counted(blamed->queued, "launch", "launches") +
                  " behind it",
        ".",
        count == 1
            ? ""
            : absl::StrCat(" Work was also stuck on ",
                           Counted(count - 1, "other stream", "other streams"),
                           "."));
    evidence[0] = absl::ascii_toupper(evidence[0]);
    const bool waits_for_ranks = Communicates(*blamed);
    return {
        {.rule = "stuck-kernel",
         .tally = {.count = count, .cost_ns = blamed->for_ns},
         .evidence = evidence,
         .remedy =
             waits_for_ranks
                 ? "A communication kernel runs until every rank has joined "
                   "it. See with --report hang which rank has not."
                 : "Look for a loop in it that cannot end, or for an "
                   "event or flag that it waits for and that is never "
                   "set. A kernel that is merely long looks alike. "
                   "--report hang lists all streams.",
         .whatever_it_costs = true,
         .place = blamed->scope,
         .kernel = blamed->kernel,
         // A rank that waits in a collective is not the one to blame.
         .rank = waits_for_ranks ? std::nullopt : blamed->process.rank,
         .whole_ns = 0,
         .comes_first = true}};
  }

 private:
  [[nodiscard]] bool Communicates(const WaitingStream& stream) const {
    reader::NameTable& table = context().names();
    return table.IsCommunication(table.InternKernel(stream.kernel));
  }

  // Copies and communication are more likely to be waiting for the stuck work
  // than to be it.
  [[nodiscard]] std::pair<bool, int64_t> Suspicion(
      const WaitingStream& stream) const {
    return {!stream.kernel.empty() && !Communicates(stream), stream.for_ns};
  }

  const WaitingStreams& waiting_;
};

}  // namespace

const RuleKind kStuckWorkRule = {FactoryOf<StuckWorkRule>()};

}  // namespace gpuprof::analysis
