#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/util/format_units.h"
#include "tools/monitor/view.h"
#include "output/text/escape.h"

namespace gpuprof::monitor {
namespace {

using format::Metric;
using output::Printable;
using Page = std::vector<std::string>;

constexpr size_t kBusiestShown = 3;
constexpr size_t kLogShown = 5;

// The newest is on the right. What is missing is blank.
std::string History(const Watched& watched, format::Metric metric,
                    std::optional<double> top, size_t width) {
  constexpr const char* kBlocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  if (!top) {
    for (const format::Sample& sample : watched.history) {
      top = std::max(top, sample[metric]);
    }
  }
  const size_t shown = std::min(width, watched.history.size());
  std::string blocks(width - shown, ' ');
  for (size_t i = watched.history.size() - shown; i < watched.history.size();
       ++i) {
    const std::optional<double> value = watched.history[i][metric];
    const double part =
        value && top > 0 ? std::clamp(*value / top.value_or(1), 0.0, 1.0) : 0;
    blocks += value ? kBlocks[std::lround(part * 7)] : " ";
  }
  return blocks;
}

struct Gauge {
  const char* label;
  format::Metric metric;
  std::optional<double> top;
};

void AddGauges(const Watched& watched, absl::Span<const Gauge> gauges,
               size_t width, Page& page) {
  constexpr size_t kTextWidth = 19;
  const size_t each =
      std::max(width / gauges.size(), kTextWidth + 2) - kTextWidth - 1;
  std::string& line = page.emplace_back();
  for (const Gauge& gauge : gauges) {
    absl::StrAppendFormat(&line, "  %-7s%9s %s", gauge.label,
                          watched.Readable(gauge.metric),
                          History(watched, gauge.metric, gauge.top, each));
  }
}

void AddGpu(const Watched& gpu, size_t width, Page& page) {
  const format::Sample& now = gpu.now();
  std::string title =
      absl::StrCat(gpu.Title(), "  ", Printable(gpu.board.name));
  if (now[Metric::kLost] > 0) title += "  LOST";
  if (gpu.last_xid != 0) absl::StrAppend(&title, "  XID ", gpu.last_xid);
  if (now[Metric::kEccUncorrected] > 0) title += "  ECC ERRORS";
  if (now[Metric::kThrottled] > 0) {
    title += now[Metric::kThrottledByHeat] > 0       ? "  THROTTLED (heat)"
             : now[Metric::kThrottledByHardware] > 0 ? "  THROTTLED (brake)"
                                                     : "  THROTTLED (power)";
  }
  absl::StrAppend(&title, "  ", gpu.Readable(Metric::kTemperature), "  ",
                  gpu.Readable(Metric::kSmClock));
  if (now[Metric::kSmActive]) {
    absl::StrAppend(&title, "  SMs ", gpu.Readable(Metric::kSmActive),
                    "  tensor ", gpu.Readable(Metric::kTensorActive));
  }
  absl::StrAppend(&title, "  PCIe out ", gpu.Readable(Metric::kPcieSent),
                  ", in ", gpu.Readable(Metric::kPcieReceived));
  if (now[Metric::kNvlinkSent]) {
    absl::StrAppend(&title, "  NVLink out ", gpu.Readable(Metric::kNvlinkSent));
  }
  page.push_back(title);
  AddGauges(gpu,
            {{"in use", Metric::kUtilization, 1},
             {"memory", Metric::kMemoryUsed, now[Metric::kMemoryTotal]},
             {"power", Metric::kPower, now[Metric::kPowerLimit]}},
            width, page);
}

void AddHost(const Watched& host, size_t width, Page& page) {
  page.push_back(
      absl::StrCat("Host  disk read ", host.Readable(Metric::kDiskRead),
                   ", written ", host.Readable(Metric::kDiskWritten),
                   "  network in ", host.Readable(Metric::kNetworkReceived),
                   ", out ", host.Readable(Metric::kNetworkSent)));
  AddGauges(host,
            {{"CPU", Metric::kCpu, 1},
             {"memory", Metric::kHostMemoryUsed,
              host.now()[Metric::kHostMemoryTotal]},
             {"I/O", Metric::kIoWait, 1}},
            width, page);
}

void AddRecording(const Recording& recording, size_t width, Page& page) {
  const Activity& lately = recording.lately;
  const format::Process& process = lately.process;
  page.emplace_back();
  page.push_back(absl::StrCat(
      Printable(process.program), ", process ", process.pid,
      process.rank ? absl::StrCat(", rank ", *process.rank) : "", ": ",
      analysis::Counted(lately.Dropped(), "event", "events"), " dropped. ",
      recording.in_ring ? "It records into a ring." : "In the last 10 s:"));
  const auto add = [&](const char* kind, const BusyByName& all) {
    constexpr size_t kLeadWidth = 36;
    for (const auto& [name, busy] : Busiest(all, kBusiestShown)) {
      page.push_back(absl::StrFormat(
          "  %-7s%9s %13s x  %s", kind, analysis::Time(busy.ns),
          analysis::Readable(analysis::Number(busy.count),
                             analysis::Unit::kCount),
          output::FitSignature(Printable(name),
                               std::max(width, 2 * kLeadWidth) - kLeadWidth)));
    }
  };
  add("scope", lately.scopes);
  add("kernel", lately.kernels);
  std::string counters;
  for (const auto& [name, value] : lately.counters) {
    if (counters.size() > 4 * width) break;
    absl::StrAppend(&counters, "  ", Printable(name), " ",
                    analysis::Readable(value, analysis::Unit::kReal));
  }
  if (!counters.empty()) page.push_back(counters);
}

}  // namespace

std::string Screen(const Moment& moment, const std::vector<std::string>& log,
                   size_t width, size_t height) {
  const Machine& machine = moment.machine;
  Page page = {absl::StrCat(
      "gpuprof monitor on ", Printable(machine.name()), ", ",
      absl::FormatTime("%H:%M:%S", moment.time, absl::LocalTimeZone()),
      ". Ctrl-C ends it.")};
  // Before the rest, which may not fit.
  for (size_t i = log.size() - std::min(log.size(), kLogShown); i < log.size();
       ++i) {
    page.push_back(Printable(log[i]));
  }
  page.emplace_back();
  for (const Watched& watched : machine.all()) {
    (watched.is_host() ? AddHost : AddGpu)(watched, width, page);
  }
  for (const Recording& recording : moment.recordings) {
    AddRecording(recording, width, page);
  }
  height = std::max<size_t>(height, 3);
  if (page.size() >= height) {
    const size_t more = page.size() - (height - 2);
    page.resize(height - 2);
    page.push_back(absl::StrCat(
        more, " more lines need a taller window, or --device or --pid."));
  }
  std::string text = "\x1b[H";
  // A full line would lose its last character to the erasing.
  for (const std::string& line : page) {
    absl::StrAppend(&text, output::Fit(line, width - 1), "\x1b[K\n");
  }
  return text + "\x1b[J";
}

}  // namespace gpuprof::monitor
