// Turns the ranks of a followed job into lines of text or JSON. Ranks in the
// same state share a line of text, so that a job of thousands of ranks fits on
// a screen.
#include "tools/monitor/job_view.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "analysis/endings/phrases.h"
#include "analysis/util/format_units.h"
#include "output/text/escape.h"
#include "output/text/json.h"

namespace gpuprof::monitor {
namespace {

using format::kNoId;
namespace json = output::json;

analysis::Cell WholeNs(std::optional<double> ns) {
  return ns ? analysis::Number(std::llround(*ns)) : analysis::Cell();
}

analysis::Cell NameCell(const Job& job, format::NameId name) {
  return name == kNoId ? analysis::Cell() : job.names()[name];
}

// A rank that is running is somewhere else by the time that its position is
// shown.
RankProgress::Position PositionIfStill(const Rank& rank) {
  const bool is_moving = rank.state == Rank::State::kRunning &&
                         rank.tail.progress().idle_ns() < 2'000'000'000;
  return is_moving || rank.state == Rank::State::kFinished
             ? RankProgress::Position()
             : rank.position();
}

}  // namespace

Speed Speed::Of(const Rank& rank) {
  const RankProgress& progress = rank.tail.progress();
  const Pace::Batch* batch = progress.host_pace().latest();
  // The figures of a rank that has stalled would be those from before.
  if (batch == nullptr || rank.state != Rank::State::kRunning) return {};
  const Pace::Rate rate = batch->rate();
  Speed speed;
  if (progress.has_steps()) speed.step_ns = rate.step_ns;
  // With NCCL, ranks wait on their GPUs, and the calls' time says nothing.
  const Pace::Batch* on_gpu = progress.gpu_pace().latest();
  const Pace::Rate waits = on_gpu != nullptr ? on_gpu->rate() : rate;
  if (rank.tail.process().communicates) {
    speed.efficiency = waits.work_ns() / waits.step_ns;
  }
  return speed;
}

Speed Speed::Of(const Job& job) {
  std::vector<double> steps;
  double efficiency_sum = 0;
  size_t efficiencies = 0;
  for (const Rank* rank : job.ranks()) {
    const Speed speed = Of(*rank);
    if (speed.step_ns) steps.push_back(*speed.step_ns);
    efficiency_sum += speed.efficiency.value_or(0);
    efficiencies += speed.efficiency ? 1 : 0;
  }
  Speed speed;
  std::ranges::sort(steps);
  if (!steps.empty()) speed.step_ns = steps[steps.size() / 2];
  if (efficiencies > 0 && efficiencies == job.ranks().size()) {
    speed.efficiency = efficiency_sum / static_cast<double>(efficiencies);
  }
  return speed;
}

std::vector<std::string> DescribeJob(const Job& job) {
  if (job.ranks().empty()) {
    return {"job: no traces in " + output::Printable(job.path()) + " yet"};
  }
  const Speed speed = Speed::Of(job);
  const uint32_t world_size =
      job.ranks()[0]->tail.process().world_size.value_or(1);
  std::vector<std::string> lines = {absl::StrCat(
      "job: ",
      job.ranks().size() < world_size ? absl::StrCat(job.ranks().size(), " of ")
                                      : "",
      analysis::Counted(std::max<size_t>(world_size, job.ranks().size()),
                        "rank", "ranks"),
      "  step ",
      analysis::Readable(WholeNs(speed.step_ns), analysis::Unit::kNs),
      "  efficiency ",
      analysis::Readable(analysis::Real(speed.efficiency),
                         analysis::Unit::kShare))};
  struct Group {
    analysis::RankSet ranks;
    int64_t stalled_ns = INT64_MAX;
  };
  std::map<std::tuple<Rank::State, format::NameId, format::NameId>, Group>
      groups;
  for (const Rank* rank : job.ranks()) {
    const auto [scope, call] = PositionIfStill(*rank);
    Group& group = groups[{rank->state, call, scope}];
    group.ranks.insert(rank->number());
    group.stalled_ns = std::min(group.stalled_ns, rank->stalled_ns());
  }
  for (const auto& [key, group] : groups) {
    const auto [state, call, scope] = key;
    const bool has_position = call != kNoId || scope != kNoId;
    lines.push_back(output::Printable(absl::StrCat(
        analysis::RanksPhrase(group.ranks, "rank"), ": ", NameOf(state),
        has_position && state >= Rank::State::kSilent ? ", last seen" : "",
        call == kNoId ? "" : " in " + job.names()[call],
        analysis::InScopePhrase(job.names(), scope),
        has_position && state < Rank::State::kDied
            ? ", no progress for " + analysis::Time(group.stalled_ns)
            : "")));
  }
  return lines;
}

std::string RenderJobAsJson(const Job& job, const std::vector<Alert>& firing,
                            int64_t unix_ns) {
  json::Object line;
  const auto begin_line = [&](const char* kind,
                              const Speed& speed) -> json::Object& {
    return line.Add("unix_ns", unix_ns)
        .Add("kind", kind)
        .Add("step_ns", WholeNs(speed.step_ns))
        .Add("efficiency", analysis::Real(speed.efficiency));
  };
  const json::Encoded alerts = json::Array(firing, [](const Alert& alert) {
    return json::Object()
        .Add("alert", alert.name)
        .Add("rank", analysis::Number(alert.rank))
        .Add("scope", analysis::TextIfAny(alert.scope))
        .Add("message", alert.message)
        .Finish();
  });
  std::string text = absl::StrCat(begin_line("job", Speed::Of(job))
                                      .Add("ranks", job.ranks().size())
                                      .Add("alerts", alerts)
                                      .Finish()
                                      .text,
                                  "\n");
  for (const Rank* rank : job.ranks()) {
    const auto [scope, call] = PositionIfStill(*rank);
    begin_line("rank", Speed::Of(*rank))
        .Add("rank", rank->number())
        .Add("host", rank->tail.process().host)
        .Add("pid", rank->tail.process().pid)
        .Add("state", NameOf(rank->state))
        .Add("call", NameCell(job, call))
        .Add("scope", NameCell(job, scope))
        .Add("stalled_ns",
             analysis::NumberIf(!rank->has_ended(), rank->stalled_ns()));
    absl::StrAppend(&text, line.Finish().text, "\n");
  }
  return text;
}

}  // namespace gpuprof::monitor
