#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"
#include "tools/monitor/view.h"
#include "output/text/json.h"
#include "output/text/escape.h"

namespace gpuprof::monitor {
namespace {

using format::Metric;
namespace json = output::json;

constexpr size_t kBusiestInJson = 10;

std::string LineOf(const Watched& watched) {
  std::string line = watched.Title() + ":";
  const format::Sample& now = watched.now();
  if (now[Metric::kLost] > 0) return line + " lost";
  for (const format::Metric metric :
       watched.is_host()
           ? std::vector{Metric::kCpu, Metric::kHostMemoryUsed,
                         Metric::kDiskRead, Metric::kDiskWritten,
                         Metric::kNetworkReceived, Metric::kNetworkSent}
           : std::vector{Metric::kUtilization, Metric::kMemoryUsed,
                         Metric::kPower, Metric::kTemperature, Metric::kSmClock,
                         Metric::kPcieSent, Metric::kPcieReceived}) {
    absl::StrAppend(&line, "  ", format::InfoOf(metric).key, " ",
                    watched.Readable(metric));
  }
  if (now[Metric::kThrottled] > 0) line += "  throttled";
  if (now[Metric::kXid] > 0) absl::StrAppend(&line, "  xid ", watched.last_xid);
  return line;
}

std::string LineOf(const Activity& lately) {
  constexpr size_t kNameWidth = 60;
  std::string line = absl::StrCat("process ", lately.process.pid, " (",
                                  output::Printable(lately.process.program),
                                  "):  dropped ", lately.Dropped());
  const auto add = [&](const char* kind, const BusyByName& all) {
    for (const auto& [name, busy] : Busiest(all, 1)) {
      absl::StrAppend(&line, "  ", kind, " ",
                      output::FitSignature(output::Printable(name), kNameWidth),
                      " ", analysis::Time(busy.ns));
    }
  };
  add("scope", lately.scopes);
  add("kernel", lately.kernels);
  return line;
}

std::string JsonOf(const BusyByName& all) {
  return json::Array(Busiest(all, kBusiestInJson), [](const auto& entry) {
    return json::Object()
        .AddText("name", entry.first)
        .Add("count", entry.second.count)
        .Add("total_ns", entry.second.ns)
        .str();
  });
}

}  // namespace

std::string Lines(const Moment& moment) {
  const std::string time = moment.Stamp();
  std::string text;
  for (const Watched& watched : moment.machine.all()) {
    absl::StrAppend(&text, time, LineOf(watched), "\n");
  }
  for (const Recording& recording : moment.recordings) {
    absl::StrAppend(&text, time, LineOf(recording.lately), "\n");
  }
  return text;
}

std::string JsonLines(const Moment& moment) {
  const auto begun = [&](const char* kind) {
    return json::Object()
        .Add("unix_ns", absl::ToUnixNanos(moment.time))
        .AddText("kind", kind);
  };
  std::string text;
  for (const Watched& watched : moment.machine.all()) {
    json::Object line = begun(watched.is_host() ? "host" : "gpu");
    if (!watched.is_host()) {
      line.Add("gpu", watched.board.index).AddText("uuid", watched.board.uuid);
    }
    for (const format::MetricInfo& info : format::AllMetrics()) {
      if (info.of_host() != watched.is_host()) continue;
      line.Add(info.key, json::Of(analysis::Real(watched.now()[info.metric])));
    }
    absl::StrAppend(&text, line.str(), "\n");
  }
  for (const Recording& recording : moment.recordings) {
    const Activity& lately = recording.lately;
    json::Object line = begun("recording");
    line.Add("pid", lately.process.pid)
        .AddText("program", lately.process.program)
        .Add("rank", json::Of(analysis::Number(lately.process.rank)))
        .Add("dropped", lately.Dropped());
    const std::string counters =
        json::Array(lately.counters, [](const auto& entry) {
          return json::Object()
              .AddText("name", entry.first)
              .Add("value", json::Of(entry.second))
              .str();
        });
    line.Add("scopes", recording.in_ring ? "null" : JsonOf(lately.scopes))
        .Add("kernels", recording.in_ring ? "null" : JsonOf(lately.kernels))
        .Add("counters", recording.in_ring ? "null" : counters);
    absl::StrAppend(&text, line.str(), "\n");
  }
  return text;
}

}  // namespace gpuprof::monitor
