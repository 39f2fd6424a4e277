// Parses and formats compact lists of ranks, such as "0-3,8-14:2". Each
// comma-separated item is FIRST, FIRST-LAST or FIRST-LAST:STEP.
#include "common/format/rank_list.h"

#include <iterator>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace gpuprof::format {

std::optional<RankList> RankList::Parse(absl::string_view text) {
  using Halves = std::pair<absl::string_view, absl::string_view>;
  RankList list;
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    const auto [bounds, step] =
        Halves(absl::StrSplit(item, absl::MaxSplits(':', 1)));
    const auto [first, last] =
        Halves(absl::StrSplit(bounds, absl::MaxSplits('-', 1)));
    Run run = {.index = list.size_};
    if (!absl::SimpleAtoi(first, &run.first) ||
        !absl::SimpleAtoi(absl::StrContains(bounds, '-') ? last : first,
                          &run.last) ||
        !absl::SimpleAtoi(absl::StrContains(item, ':') ? step : "1",
                          &run.step) ||
        run.last < run.first || run.last > INT32_MAX || run.step == 0) {
      return std::nullopt;
    }
    list.runs_.push_back(run);
    list.size_ += (run.last - run.first) / run.step + 1;
  }
  return list;
}

std::string RankList::Format(absl::Span<const uint32_t> ranks) {
  std::string text;
  for (size_t first = 0; first < ranks.size();) {
    const auto step_after = [ranks](size_t i) {
      return i + 1 < ranks.size() ? int64_t{ranks[i + 1]} - ranks[i] : 0;
    };
    const int64_t step = step_after(first);
    size_t last = first;
    while (step > 0 && step_after(last) == step) ++last;
    // People read "1,3,5" more easily than "1-5:2".
    if (step > 1 && last - first < 4) last = first;
    absl::StrAppend(&text, first == 0 ? "" : ",", ranks[first]);
    if (last != first) absl::StrAppend(&text, "-", ranks[last]);
    if (last != first && step > 1) absl::StrAppend(&text, ":", step);
    first = last + 1;
  }
  return text;
}

uint32_t RankList::operator[](uint64_t index) const {
  const Run& run = *std::prev(absl::c_partition_point(
      runs_, [index](const Run& other) { return other.index <= index; }));
  return run.first + (index - run.index) * run.step;
}

std::optional<uint32_t> RankList::IndexOf(uint32_t rank) const {
  for (const Run& run : runs_) {
    if (rank >= run.first && rank <= run.last &&
        (rank - run.first) % run.step == 0) {
      return run.index + (rank - run.first) / run.step;
    }
  }
  return std::nullopt;
}

}  // namespace gpuprof::format
