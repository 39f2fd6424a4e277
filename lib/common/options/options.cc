#include "common/options/options.h"

#include <array>
#include <cmath>
#include <initializer_list>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/options/recording_options.h"
#include "common/options/metric_options.h"
#include "common/identity/run_info.h"
#include "common/os/environment.h"

namespace gpuprof::common {
namespace {

template <typename Value>
using Words = std::initializer_list<std::pair<absl::string_view, Value>>;

// What an option would have accepted; empty if it took the text.
using Expected = absl::string_view;

template <typename Value>
bool Choose(absl::string_view text, Words<Value> words, Value& value) {
  for (const auto& [word, meaning] : words) {
    if (absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(text), word)) {
      value = meaning;
      return true;
    }
  }
  return false;
}

// A number and a unit, whose product is zero or lies within [least, most].
std::optional<double> Quantity(absl::string_view text, Words<double> units,
                               double least, double most, bool allow_zero) {
  text = absl::StripAsciiWhitespace(text);
  if (text == "0" || absl::EqualsIgnoreCase(text, "off")) {
    return allow_zero ? std::optional(0.0) : std::nullopt;
  }
  const size_t split =
      std::min(text.find_first_not_of("0123456789."), text.size());
  double number = 0;
  double unit = 0;
  if (!absl::SimpleAtod(text.substr(0, split), &number) ||
      !Choose(text.substr(split), units, unit)) {
    return std::nullopt;
  }
  const double value = std::round(number * unit);
  if ((value >= least && value <= most) || (allow_zero && value == 0)) {
    return value;
  }
  return std::nullopt;
}

Expected Parse(absl::string_view name, absl::string_view text,
               uint64_t& value) {
  constexpr double kK = 1024;
  constexpr double kM = kK * kK;
  constexpr double kG = kM * kK;
  constexpr double kT = kG * kK;
  const bool on_disk = name == "rotate" || name == "keep";
  const bool optional = on_disk || name == "ring";
  const std::optional<double> bytes =
      Quantity(text,
               {{"", 1},
                {"B", 1},
                {"K", kK},
                {"KB", kK},
                {"KiB", kK},
                {"M", kM},
                {"MB", kM},
                {"MiB", kM},
                {"G", kG},
                {"GB", kG},
                {"GiB", kG},
                {"T", kT},
                {"TB", kT},
                {"TiB", kT}},
               64 * kK, on_disk ? 1024 * kT : 16 * kG, optional);
  if (!bytes && on_disk) return "off, or a size from 64K to 1024T, such as 1G";
  if (!bytes) {
    return optional ? "off, or a size from 64K to 16G, such as 64M"
                    : "a size from 64K to 16G, such as 64M";
  }
  value = static_cast<uint64_t>(*bytes);
  return "";
}

std::optional<double> Time(absl::string_view text, double least_ns,
                           bool allow_zero) {
  return Quantity(text,
                  {{"ns", 1},
                   {"us", 1e3},
                   {"ms", 1e6},
                   {"s", 1e9},
                   {"m", 60e9},
                   {"min", 60e9},
                   {"h", 3600e9}},
                  least_ns, 24 * 3600e9, allow_zero);
}

Expected Parse(absl::string_view name, absl::string_view text,
               std::chrono::nanoseconds& value) {
  if (name == "os_threshold") {
    const std::optional<double> ns = Time(text, 1, /*allow_zero=*/true);
    if (!ns) return "0, or a time up to 24h, such as 100us";
    value = std::chrono::nanoseconds(static_cast<int64_t>(*ns));
    return "";
  }
  const bool times_the_run = name == "delay" || name == "duration";
  const bool optional =
      times_the_run || name == "gpu_wait" || name == "snapshot_interval";
  std::optional<double> ns = Time(text, 1e6, optional);
  // Nsight Systems' flags of these names take seconds.
  if (!ns && times_the_run) ns = Time(absl::StrCat(text, "s"), 1e6, optional);
  if (!ns) {
    return optional ? "0, or a time from 1ms to 24h, such as 500ms"
                    : "a time from 1ms to 24h, such as 500ms";
  }
  value = std::chrono::nanoseconds(static_cast<int64_t>(*ns));
  return "";
}

Expected Parse(absl::string_view name, absl::string_view text,
               std::string& value) {
  if (name == "snapshot_on" && !ParseTimeLimits(text)) {
    return "a list of NAME>TIME, such as request>200ms,step>2s";
  }
  if (name == "trace" && !ParseTraced(text)) {
    return "none, or a list of cuda, nvtx, mpi, openmp, openacc, opencl, os "
           "and default";
  }
  if (name == "detail_ranks" && !IsDetailRanks(text)) {
    return "all, none, or a list of ranks, such as 0-7,64-448:64";
  }
  if (name == "metrics" && !ParseMetrics(text)) {
    return "a list of memory, occupancy, flops, zero-copy, roofline, limits "
           "and NVIDIA's names, which gpuprof metrics lists";
  }
  if (name == "kernels" && !KernelChoice::Parse(text)) {
    return "NAME or CONTEXT:STREAM:NAME:INVOCATION, each a regular expression, "
           "such as ::gemm:[1-5]";
  }
  if (name == "steps" && !ParseSteps(text)) {
    return "FIRST:END with END past the last step, such as 100:110";
  }
  if (name == "capture" && !Capture::Parse(text)) {
    return "none, cuda-profiler, api, range:NAME or range:NAME@DOMAIN";
  }
  value = std::string(text);
  return "";
}

Expected Parse(absl::string_view /*name*/, absl::string_view text,
               bool& value) {
  const bool known = Choose(text, {{"on", true}, {"off", false}}, value) ||
                     absl::SimpleAtob(absl::StripAsciiWhitespace(text), &value);
  return known ? "" : "on or off";
}

Expected Parse(absl::string_view /*name*/, absl::string_view text,
               OnFull& value) {
  return Choose(text, {{"drop", OnFull::kDrop}, {"block", OnFull::kBlock}},
                value)
             ? ""
             : "drop or block";
}

Expected Parse(absl::string_view /*name*/, absl::string_view text,
               Graphs& value) {
  return Choose(text, {{"nodes", Graphs::kNodes}, {"whole", Graphs::kWhole}},
                value)
             ? ""
             : "nodes or whole";
}

Expected Parse(absl::string_view /*name*/, absl::string_view text,
               Clock& value) {
  return Choose(text, {{"auto", Clock::kAuto}, {"system", Clock::kSystem}},
                value)
             ? ""
             : "auto or system";
}

Expected Parse(absl::string_view /*name*/, absl::string_view text,
               Telemetry& value) {
  return Choose(text,
                {{"auto", Telemetry::kAuto},
                 {"all", Telemetry::kAll},
                 {"off", Telemetry::kOff}},
                value)
             ? ""
             : "auto, all or off";
}

Expected Parse(absl::string_view /*name*/, absl::string_view text,
               GpuDetail& value) {
  return Choose(text,
                {{"kernels", GpuDetail::kKernels},
                 {"standard", GpuDetail::kStandard},
                 {"full", GpuDetail::kFull}},
                value)
             ? ""
             : "kernels, standard or full";
}

template <typename Predicate>
bool AnyOption(Predicate matches) {
  bool found = false;
  const Options defaults;
  detail::ForEachOption(defaults, [&](const char* name, const auto& /*field*/) {
    found = found || matches(name);
  });
  return found;
}

absl::Status Reconcile(Options& options) {
  const auto bad = absl::InvalidArgumentError;
  if (!options.snapshot_on.empty() && options.ring == 0) {
    return bad("GPUPROF_SNAPSHOT_ON needs GPUPROF_RING, such as 64M");
  }
  if (options.ring != 0 && options.rotate != 0) {
    return bad(
        "GPUPROF_ROTATE cannot go with GPUPROF_RING, which writes no file to "
        "rotate");
  }
  if (absl::c_count(std::array{!options.metrics.empty(), options.sample_gpu,
                               options.sample_pc},
                    true) > 1) {
    return bad(
        "a GPU's counters serve one of GPUPROF_METRICS, GPUPROF_SAMPLE_GPU and "
        "GPUPROF_SAMPLE_PC at a time");
  }
  if (!options.kernels.empty() && options.metrics.empty()) {
    return bad("GPUPROF_KERNELS needs GPUPROF_METRICS, such as memory");
  }
  if (options.keep == 0) return absl::OkStatus();
  if (options.ring != 0) {
    return options.keep < options.ring
               ? bad("GPUPROF_KEEP must be at least GPUPROF_RING")
               : absl::OkStatus();
  }
  if (options.rotate == 0) options.rotate = options.keep / 8;
  return options.keep < 2 * options.rotate
             ? bad("GPUPROF_KEEP must be at least twice GPUPROF_ROTATE")
             : absl::OkStatus();
}

// Environment modules and package managers say where a package is installed.
bool IsOfModuleFile(absl::string_view variable) {
  constexpr absl::string_view kEndings[] = {
      "_ROOT", "_DIR", "_HOME", "_VERSION", "_PREFIX", "_PATH",
      "_BIN",  "_LIB", "_INC",  "_INCLUDE", "_LIBDIR", "_BASE"};
  return absl::c_any_of(kEndings, [variable](absl::string_view ending) {
    return variable == absl::StrCat("GPUPROF", ending) ||
           variable == absl::StrCat("GPUPROF", ending, "_DIR");
  });
}

}  // namespace

std::string VariableOf(absl::string_view name) {
  return absl::StrCat(kOwnVariablePrefix, absl::AsciiStrToUpper(name));
}

std::optional<std::vector<TimeLimit>> ParseTimeLimits(absl::string_view text) {
  std::vector<TimeLimit> limits;
  for (const absl::string_view rule :
       absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    const size_t sign = rule.rfind('>');
    if (sign == absl::string_view::npos) return std::nullopt;
    const std::string name(absl::StripAsciiWhitespace(rule.substr(0, sign)));
    const std::string time(absl::StripAsciiWhitespace(rule.substr(sign + 1)));
    const std::optional<double> ns = Time(time, 1, /*allow_zero=*/false);
    if (name.empty() || !ns) return std::nullopt;
    limits.push_back({name, static_cast<int64_t>(*ns), time});
  }
  return limits;
}

absl::Status ReadOptions(absl::Span<const gpuprof_option> given,
                         Options& options) {
  absl::Status status;
  for (const gpuprof_option& option : given) {
    const absl::string_view name = absl::NullSafeStringView(option.name);
    if (!AnyOption([name](const char* known) { return name == known; })) {
      status.Update(absl::InvalidArgumentError(
          absl::StrCat("there is no option \"", name, "\"")));
    }
  }
  detail::ForEachOption(options, [&](const char* name, auto& field) {
    std::string source = VariableOf(name);
    const char* text = FindVariable(source.c_str());
    if (text == nullptr || *text == '\0') {
      source = absl::StrCat("the option ", name);
      text = nullptr;
      for (const gpuprof_option& option : given) {
        if (absl::NullSafeStringView(option.name) == name) text = option.value;
      }
    }
    if (text == nullptr) return;
    const Expected expected = Parse(name, text, field);
    if (expected.empty()) return;
    status.Update(absl::InvalidArgumentError(
        absl::StrCat(source, " is \"", text, "\", but must be ", expected)));
  });
  return status.ok() ? Reconcile(options) : status;
}

absl::Status CheckOption(absl::string_view name, absl::string_view text) {
  Options options;
  Expected expected;
  detail::ForEachOption(options, [&](const char* known, auto& field) {
    if (name == known) expected = Parse(name, text, field);
  });
  return expected.empty()
             ? absl::OkStatus()
             : absl::InvalidArgumentError(absl::StrCat(
                   "it is \"", text, "\", but must be ", expected));
}

std::vector<std::string> UnknownVariables() {
  std::vector<std::string> unknown = NamesOfOwnVariables();
  std::erase_if(unknown, [](const std::string& variable) {
    return absl::StartsWith(variable, "GPUPROF_TEST_") ||
           variable == kRunVariable || IsOfModuleFile(variable) ||
           AnyOption([&variable](const char* name) {
             return variable == VariableOf(name);
           });
  });
  return unknown;
}

}  // namespace gpuprof::common
