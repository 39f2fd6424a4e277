// The finding stuck-kernel: GPU work that had been running for suspiciously
// long when the trace ended. WaitingStreams decides which streams are stuck,
// and this rule picks the likeliest cause among them. A WaitingStream describes
// a stream's first unfinished operation, and `for_ns` is how long that had been
// unfinished.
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

  // The rule has no state of its own; WaitingStreams merges the processes.
  void Merge(StuckWorkRule& /*later*/) {}

  std::vector<Finding> Finish() override {
    const WaitingStream* culprit = nullptr;
    uint64_t count = 0;
    for (const WaitingStream& stream : waiting_.streams()) {
      if (!stream.is_stuck) continue;
      ++count;
      if (culprit == nullptr || BlameKey(stream) > BlameKey(*culprit)) {
        culprit = &stream;
      }
    }
    if (culprit == nullptr) return {};
    std::string evidence = absl::StrCat(
        culprit->Describe(), " had not finished after ", Time(culprit->for_ns));
    if (culprit->queued != 0) {
      evidence += ", with " + Counted(culprit->queued, "launch", "launches") +
                  " queued behind it";
    }
    evidence += ".";
    if (count > 1) {
      evidence += " Work was also stuck on " +
                  Counted(count - 1, "other stream", "other streams") + ".";
    }
    evidence[0] = absl::ascii_toupper(evidence[0]);
    const bool waits_for_ranks = IsCommunication(*culprit);
    return {
        {.rule = "stuck-kernel",
         .tally = {.count = count, .cost_ns = culprit->for_ns},
         .evidence = evidence,
         .remedy =
             waits_for_ranks
                 ? "A communication kernel runs until every rank has joined "
                   "it. --report hang shows which rank has not."
                 : "Look for an infinite loop in the kernel, or a wait for an "
                   "event or flag that is never set. A kernel that is just "
                   "slow looks the same. --report hang lists all streams.",
         .always_shown = true,
         .place = culprit->scope,
         .kernel = culprit->kernel,
         // A rank that waits in a collective is not the cause.
         .rank = waits_for_ranks ? std::nullopt : culprit->process.rank,
         // The finding has no share of the job's time.
         .whole_ns = 0,
         .shown_first = true}};
  }

 private:
  [[nodiscard]] bool IsCommunication(const WaitingStream& stream) const {
    reader::NameTable& table = context().names();
    return table.IsCommunication(table.InternKernel(stream.kernel));
  }

  // Returns a sort key that is highest for the likeliest cause: compute kernels
  // first, and then the longest wait. Copies and communication kernels are more
  // likely to be waiting for the stuck work.
  [[nodiscard]] std::pair<bool, int64_t> BlameKey(
      const WaitingStream& stream) const {
    return {!stream.kernel.empty() && !IsCommunication(stream), stream.for_ns};
  }

  const WaitingStreams& waiting_;
};

}  // namespace

const RuleKind kStuckWorkRule = {FactoryOf<StuckWorkRule>()};

}  // namespace gpuprof::analysis
