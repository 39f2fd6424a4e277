// Draws the live terminal view of `gpuprof monitor`: sparklines for each GPU
// and the host, and the busiest scopes and kernels of each recording process.
// Declared in view.h.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/util/format_units.h"
#include "output/text/escape.h"
#include "tools/monitor/view.h"

namespace gpuprof::monitor {
namespace {

using enum format::Metric;
using output::Printable;
using Page = std::vector<std::string>;  // The lines of the screen.

constexpr size_t kMaxNamesShown = 3;
constexpr size_t kMaxLogLinesShown = 5;

// Draws the last `width` samples of `metric`, with the newest on the right and
// a blank for a missing value. `full_scale`, the value of the tallest bar,
// defaults to the maximum in the history.
std::string Sparkline(const Device& device, format::Metric metric,
                      std::optional<double> full_scale, size_t width) {
  constexpr const char* kBlocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  if (!full_scale) {
    for (const format::Sample& sample : device.history) {
      full_scale = std::max(full_scale, sample[metric]);
    }
  }
  const size_t shown = std::min(width, device.history.size());
  std::string blocks(width - shown, ' ');
  for (size_t i = device.history.size() - shown; i < device.history.size();
       ++i) {
    const std::optional<double> value = device.history[i][metric];
    const double fraction =
        value && full_scale > 0
            ? std::clamp(*value / full_scale.value_or(1), 0.0, 1.0)
            : 0;
    blocks += value ? kBlocks[std::lround(fraction * 7)] : " ";
  }
  return blocks;
}

// A labelled value with its sparkline.
struct Gauge {
  const char* label;
  format::Metric metric;
  std::optional<double> full_scale;
};

void AddGauges(const Device& device, absl::Span<const Gauge> gauges,
               size_t width, Page& page) {
  constexpr size_t kTextWidth = 19;
  const size_t sparkline_width =
      std::max(width / gauges.size(), kTextWidth + 2) - kTextWidth - 1;
  std::string& line = page.emplace_back();
  for (const Gauge& gauge : gauges) {
    absl::StrAppendFormat(
        &line, "  %-7s%9s %s", gauge.label, device.Readable(gauge.metric),
        Sparkline(device, gauge.metric, gauge.full_scale, sparkline_width));
  }
}

void AddGpu(const Device& gpu, size_t width, Page& page) {
  const format::Sample& now = gpu.now();
  std::string title = absl::StrCat(gpu.Title(), "  ", Printable(gpu.info.name));
  if (now[kLost] > 0) title += "  LOST";
  if (gpu.last_xid != 0) absl::StrAppend(&title, "  XID ", gpu.last_xid);
  if (now[kEccUncorrected] > 0) title += "  ECC ERRORS";
  if (now[kThrottled] > 0) {
    title += now[kThrottledByHeat] > 0       ? "  THROTTLED (heat)"
             : now[kThrottledByHardware] > 0 ? "  THROTTLED (HW slowdown)"
                                             : "  THROTTLED (power)";
  }
  absl::StrAppend(&title, "  ", gpu.Readable(kTemperature), "  ",
                  gpu.Readable(kSmClock));
  if (now[kSmActive]) {
    absl::StrAppend(&title, "  SMs ", gpu.Readable(kSmActive), "  tensor ",
                    gpu.Readable(kTensorActive));
  }
  absl::StrAppend(&title, "  PCIe out ", gpu.Readable(kPcieSent), ", in ",
                  gpu.Readable(kPcieReceived));
  if (now[kNvlinkSent]) {
    absl::StrAppend(&title, "  NVLink out ", gpu.Readable(kNvlinkSent));
  }
  page.push_back(title);
  AddGauges(gpu,
            {{"in use", kUtilization, 1},
             {"memory", kMemoryUsed, now[kMemoryTotal]},
             {"power", kPower, now[kPowerLimit]}},
            width, page);
}

void AddHost(const Device& host, size_t width, Page& page) {
  page.push_back(absl::StrCat("Host  disk read ", host.Readable(kDiskRead),
                              ", written ", host.Readable(kDiskWritten),
                              "  network in ", host.Readable(kNetworkReceived),
                              ", out ", host.Readable(kNetworkSent)));
  AddGauges(host,
            {{"CPU", kCpu, 1},
             {"memory", kHostMemoryUsed, host.now()[kHostMemoryTotal]},
             {"I/O", kIoWait, 1}},
            width, page);
}

void AddRecording(const Recording& recording, size_t width, Page& page) {
  const Activity& recent = recording.recent;
  const format::Process& process = recent.process;
  page.emplace_back();
  page.push_back(absl::StrCat(
      Printable(process.program), ", process ", process.pid,
      process.rank ? absl::StrCat(", rank ", *process.rank) : "", ": ",
      analysis::Counted(recent.Dropped(), "event", "events"), " dropped. ",
      recording.in_ring ? "It records into a ring buffer."
                        : "In the last 10 s:"));
  const auto add = [&](const char* kind, const TotalsByName& all) {
    constexpr size_t kPrefixWidth = 36;
    for (const auto& [name, total] : Busiest(all, kMaxNamesShown)) {
      page.push_back(absl::StrFormat(
          "  %-7s%9s %13s x  %s", kind, analysis::Time(total.ns),
          analysis::Readable(analysis::Number(total.count),
                             analysis::Unit::kCount),
          output::ShortenSignature(
              Printable(name),
              std::max(width, 2 * kPrefixWidth) - kPrefixWidth)));
    }
  };
  add("scope", recent.scopes);
  add("kernel", recent.kernels);
  std::string counters;
  for (const auto& [name, value] : recent.counters) {
    if (counters.size() > 4 * width) break;
    absl::StrAppend(&counters, "  ", Printable(name), " ",
                    analysis::Readable(value, analysis::Unit::kReal));
  }
  if (!counters.empty()) page.push_back(counters);
}

}  // namespace

std::string RenderScreen(const Frame& frame,
                         const std::vector<std::string>& log, size_t width,
                         size_t height) {
  Page page = {absl::StrCat(
      "gpuprof monitor on ", Printable(frame.subject), ", ",
      absl::FormatTime("%H:%M:%S", frame.time, absl::LocalTimeZone()),
      ". Ctrl-C ends it.")};
  // The monitor's log of warnings and alerts comes first, because the bottom of
  // the page may be cut off.
  for (size_t i = log.size() - std::min(log.size(), kMaxLogLinesShown);
       i < log.size(); ++i) {
    // An alert on a job is longer than a line, and its end names the rank.
    for (std::string rest = Printable(log[i]); !rest.empty();) {
      const size_t space =
          rest.size() < width ? rest.size() : rest.rfind(' ', width - 1);
      const size_t size =
          space == 0 || space == std::string::npos ? rest.size() : space;
      page.push_back(rest.substr(0, size));
      rest.erase(0, size + 1);
    }
  }
  page.emplace_back();
  if (frame.job != nullptr) {
    std::ranges::move(DescribeJob(*frame.job), std::back_inserter(page));
  } else {
    for (const Device& device : frame.devices) {
      (device.is_host() ? AddHost : AddGpu)(device, width, page);
    }
    for (const Recording& recording : frame.recordings) {
      AddRecording(recording, width, page);
    }
  }
  height = std::max<size_t>(height, 3);
  if (page.size() >= height) {
    const size_t hidden = page.size() - (height - 2);
    page.resize(height - 2);
    page.push_back(absl::StrCat(
        hidden, " more lines need a taller window, or --device or --pid."));
  }
  std::string text = "\x1b[H";
  // Overwrite the previous frame: move the cursor home, and erase the rest of
  // each line and of the screen. Lines stop one column short, because the erase
  // would remove a character in the last column.
  for (const std::string& line : page) {
    absl::StrAppend(&text, output::Truncate(line, width - 1), "\x1b[K\n");
  }
  return text + "\x1b[J";
}

}  // namespace gpuprof::monitor
