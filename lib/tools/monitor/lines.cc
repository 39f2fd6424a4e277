// The line-oriented outputs of `gpuprof monitor`: plain text and JSON Lines.
// Declared in view.h.
#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"
#include "output/text/escape.h"
#include "output/text/json.h"
#include "tools/monitor/view.h"

namespace gpuprof::monitor {
namespace {

using enum format::Metric;
namespace json = output::json;

constexpr size_t kMaxNamesInJson = 10;

std::string FormatLine(const Device& device) {
  std::string line = device.Title() + ":";
  const format::Sample& now = device.now();
  if (now[kLost] > 0) return line + " lost";
  for (const format::Metric metric :
       device.is_host()
           ? std::vector{kCpu, kHostMemoryUsed, kDiskRead, kDiskWritten,
                         kNetworkReceived, kNetworkSent}
           : std::vector{kUtilization, kMemoryUsed, kPower, kTemperature,
                         kSmClock, kPcieSent, kPcieReceived}) {
    absl::StrAppend(&line, "  ", format::InfoOf(metric).key, " ",
                    device.Readable(metric));
  }
  if (now[kThrottled] > 0) line += "  throttled";
  if (now[kXid] > 0) absl::StrAppend(&line, "  xid ", device.last_xid);
  return line;
}

// A process's dropped events, and its scope and kernel with the most time in
// the last ten seconds.
std::string FormatLine(const Activity& recent) {
  constexpr size_t kNameWidth = 60;
  std::string line = absl::StrCat("process ", recent.process.pid, " (",
                                  output::Printable(recent.process.program),
                                  "):  dropped ", recent.Dropped());
  const auto add = [&](const char* kind, const TotalsByName& all) {
    for (const auto& [name, total] : Busiest(all, 1)) {
      absl::StrAppend(
          &line, "  ", kind, " ",
          output::ShortenSignature(output::Printable(name), kNameWidth), " ",
          analysis::Time(total.ns));
    }
  };
  add("scope", recent.scopes);
  add("kernel", recent.kernels);
  return line;
}

json::Encoded BusiestAsJson(const TotalsByName& all) {
  return json::Array(Busiest(all, kMaxNamesInJson), [](const auto& entry) {
    return json::Object()
        .Add("name", entry.first)
        .Add("count", entry.second.count)
        .Add("total_ns", entry.second.ns)
        .Finish();
  });
}

}  // namespace

std::string RenderLines(const Frame& frame) {
  const std::string time = Timestamp(frame.time);
  std::string text;
  if (frame.job != nullptr) {
    for (const std::string& line : DescribeJob(*frame.job)) {
      absl::StrAppend(&text, time, line, "\n");
    }
    return text;
  }
  for (const Device& device : frame.devices) {
    absl::StrAppend(&text, time, FormatLine(device), "\n");
  }
  for (const Recording& recording : frame.recordings) {
    absl::StrAppend(&text, time, FormatLine(recording.recent), "\n");
  }
  return text;
}

std::string RenderJsonLines(const Frame& frame) {
  if (frame.job != nullptr) {
    return RenderJobAsJson(*frame.job, frame.job_alerts,
                           absl::ToUnixNanos(frame.time));
  }
  json::Object line;
  const auto begin_line = [&](const char* kind) {
    line.Add("unix_ns", absl::ToUnixNanos(frame.time)).Add("kind", kind);
  };
  std::string text;
  for (const Device& device : frame.devices) {
    begin_line(device.is_host() ? "host" : "gpu");
    if (!device.is_host()) {
      line.Add("gpu", device.info.index).Add("uuid", device.info.uuid);
    }
    for (const format::MetricInfo& info : format::AllMetrics()) {
      if (info.is_host_metric() != device.is_host()) continue;
      line.Add(info.key, analysis::Real(device.now()[info.metric]));
    }
    absl::StrAppend(&text, line.Finish().text, "\n");
  }
  for (const Recording& recording : frame.recordings) {
    const Activity& recent = recording.recent;
    begin_line("recording");
    line.Add("pid", recent.process.pid)
        .Add("program", recent.process.program)
        .Add("rank", analysis::Number(recent.process.rank))
        .Add("dropped", recent.Dropped());
    const json::Encoded counters =
        json::Array(recent.counters, [](const auto& entry) {
          return json::Object()
              .Add("name", entry.first)
              .Add("value", entry.second)
              .Finish();
        });
    // A process that records into an in-memory ring buffer has no file to read,
    // so its scopes, kernels and counters are unknown. A default json::Encoded
    // is null.
    line.Add("scopes",
             recording.in_ring ? json::Encoded() : BusiestAsJson(recent.scopes))
        .Add("kernels", recording.in_ring ? json::Encoded()
                                          : BusiestAsJson(recent.kernels))
        .Add("counters", recording.in_ring ? json::Encoded() : counters);
    absl::StrAppend(&text, line.Finish().text, "\n");
  }
  return text;
}

}  // namespace gpuprof::monitor
