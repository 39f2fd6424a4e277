// Parses the recording options from the arguments of start() and from GPUPROF_*
// environment variables. Each option is parsed and range-checked according to
// the type of its field in Options, and then conflicting combinations are
// refused.
#include "common/options/options.h"

#include <array>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/identity/run_info.h"
#include "common/options/metric_options.h"
#include "common/options/recording_options.h"
#include "common/os/environment.h"
#include "common/os/injection_variables.h"

namespace gpuprof::common {
namespace {

// The result of parsing an option: empty on success, otherwise a description of
// the valid values, which completes the sentence "X must be ...".
using Expected = absl::string_view;

constexpr char kStartVariable[] = "GPUPROF_START";
constexpr char kDigits[] = "0123456789";

// Compares without regard to case, or to white space around `text`.
bool IsKeyword(absl::string_view text, absl::string_view keyword) {
  return absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(text), keyword);
}

// Parses a size such as "1536", "64k", "1.5 MB" or "2GiB" into bytes. All units
// are powers of 1024, and "off" means 0.
std::optional<double> ParseBytes(absl::string_view text) {
  if (IsKeyword(text, "off")) return 0;
  text = absl::StripAsciiWhitespace(text);
  const absl::string_view digits =
      text.substr(0, text.find_first_not_of("0123456789."));
  const absl::string_view unit = text.substr(digits.size());
  double number = 0;
  if (!absl::SimpleAtod(digits, &number)) return std::nullopt;
  if (unit.empty() || IsKeyword(unit, "B")) return std::round(number);
  for (const std::string prefix : {"K", "M", "G", "T"}) {
    number *= 1024;
    for (const char* suffix : {"", "B", "iB"}) {
      if (IsKeyword(unit, prefix + suffix)) return std::round(number);
    }
  }
  return std::nullopt;
}

// Parses the value of a time option into nanoseconds. The value must be from
// `min_ns` to 24 hours; with `allow_zero` it may also be 0 or "off".
std::optional<int64_t> ParseNs(absl::string_view text, double min_ns,
                               bool allow_zero) {
  const auto duration = ParseDuration(IsKeyword(text, "off") ? "0" : text);
  if (!duration) return std::nullopt;
  const double ns = std::round(absl::ToDoubleNanoseconds(*duration));
  if (ns == 0 ? !allow_zero : ns < min_ns || ns > 24 * 3600e9) {
    return std::nullopt;
  }
  return static_cast<int64_t>(ns);
}

// There is one overload of Parse for each type of field in Options. Each parses
// `text` as the option `name`, and changes `value` only on success.

Expected Parse(absl::string_view name, absl::string_view text,
               uint64_t& value) {
  // `rotate` (the size of each file of a split trace) and `keep` (the limit on
  // the files that are kept) are sizes on disk, and the other options are sizes
  // of memory. Zero, or "off", is valid where it turns a feature off.
  const bool on_disk = name == "rotate" || name == "keep";
  const bool allow_zero = on_disk || name == "ring";
  const double max_bytes = std::exp2(on_disk ? 50 : 34);  // 1024T or 16G.
  const double bytes = ParseBytes(text).value_or(-1);
  if (bytes == 0 ? allow_zero : bytes >= 64 * 1024 && bytes <= max_bytes) {
    value = static_cast<uint64_t>(bytes);
    return "";
  }
  if (on_disk) return "off, or a size from 64K to 1024T, such as 1G";
  return allow_zero ? "off, or a size from 64K to 16G, such as 64M"
                    : "a size from 64K to 16G, such as 64M";
}

Expected Parse(absl::string_view name, absl::string_view text,
               std::chrono::nanoseconds& value) {
  // `delay` and `duration` bound the window, the period that is recorded. Only
  // `os_threshold`, the shortest duration of a libc call that is recorded, may
  // be below 1 ms.
  const bool is_threshold = name == "os_threshold";
  const bool is_window = name == "delay" || name == "duration";
  const bool allow_zero = is_threshold || is_window || name == "gpu_wait" ||
                          name == "snapshot_interval";
  const double min_ns = is_threshold ? 1 : 1e6;
  std::optional<int64_t> ns = ParseNs(text, min_ns, allow_zero);
  // A bare number means seconds for --delay and --duration, as it does in
  // Nsight Systems.
  if (!ns && is_window &&
      text.find_first_of("hmsHMS") == absl::string_view::npos) {
    ns = ParseNs(absl::StrCat(text, "s"), min_ns, allow_zero);
  }
  if (ns) {
    value = std::chrono::nanoseconds(*ns);
    return "";
  }
  if (is_threshold) return "0, or a time up to 24h, such as 100us";
  return allow_zero ? "0, or a time from 1ms to 24h, such as 500ms"
                    : "a time from 1ms to 24h, such as 500ms";
}

Expected Parse(absl::string_view name, absl::string_view text,
               std::string& value) {
  // These options stay text. They are parsed here only to validate them, and
  // again where they are used.
  if (name == "snapshot_on" && !ParseTimeLimits(text)) {
    return "a list of NAME>TIME, such as request>200ms,step>2s";
  }
  if (name == "trace" && !ParseTraced(text)) {
    return "none, or a list of cuda, nvtx, mpi, openmp, openacc, opencl, "
           "kokkos, python, itt, os and default";
  }
  if (name == "domains" && !LevelIn(text, "")) {
    return "a list of DOMAIN=LEVEL, where LEVEL is 1 to 9, all or off, such as "
           "solver=3,io=off";
  }
  if (name == "metadata" && !ParseMetadata(text)) {
    return "a list of KEY=VALUE, such as commit=9f37045,deck=sedov.in";
  }
  if (name == "detail_ranks" && !IsDetailRanks(text)) {
    return "all, none, or a list of ranks, such as 0-7,64-448:64";
  }
  if (name == "metrics" && !ParseMetrics(text)) {
    return "a list of memory, occupancy, flops, zero-copy, roofline, limits "
           "and NVIDIA's metric names, which `gpuprof metrics` lists";
  }
  if (name == "kernels" && !KernelFilter::Parse(text)) {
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

// Sets `value` to the one of `choices` whose keyword is `text`. Returns
// `expected` if there is no such choice.
template <typename Value>
Expected ParseKeyword(absl::string_view text, Value& value,
                      std::initializer_list<Value> choices, Expected expected) {
  for (const Value choice : choices) {
    if (!IsKeyword(text, detail::OptionText(choice))) continue;
    value = choice;
    return "";
  }
  return expected;
}

Expected Parse(absl::string_view /*name*/, absl::string_view text,
               bool& value) {
  if (absl::SimpleAtob(absl::StripAsciiWhitespace(text), &value)) return "";
  return ParseKeyword(text, value, {true, false}, "on or off");
}

Expected Parse(absl::string_view /*name*/, absl::string_view text,
               OnFull& value) {
  using enum OnFull;
  return ParseKeyword(text, value, {kDrop, kBlock}, "drop or block");
}

Expected Parse(absl::string_view /*name*/, absl::string_view text,
               Graphs& value) {
  using enum Graphs;
  return ParseKeyword(text, value, {kNodes, kWhole}, "nodes or whole");
}

Expected Parse(absl::string_view /*name*/, absl::string_view text,
               Clock& value) {
  using enum Clock;
  return ParseKeyword(text, value, {kAuto, kSystem}, "auto or system");
}

Expected Parse(absl::string_view /*name*/, absl::string_view text,
               Telemetry& value) {
  using enum Telemetry;
  return ParseKeyword(text, value, {kAuto, kAll, kOff}, "auto, all or off");
}

Expected Parse(absl::string_view /*name*/, absl::string_view text,
               GpuDetail& value) {
  using enum GpuDetail;
  return ParseKeyword(text, value, {kKernels, kStandard, kFull},
                      "kernels, standard or full");
}

Expected Parse(absl::string_view /*name*/, absl::string_view text,
               Detail& value) {
  using enum Detail;
  return ParseKeyword(text, value, {kFull, kSummary}, "full or summary");
}

// Whether `matches` is true of the name of any option.
template <typename Predicate>
bool AnyOption(Predicate matches) {
  bool found = false;
  const Options defaults;
  detail::ForEachOption(defaults, [&](const char* name, const auto& /*field*/) {
    found = found || matches(name);
  });
  return found;
}

// Refuses options that conflict or that need another option. Also gives
// `rotate` and `telemetry_interval` the defaults that depend on other options.
absl::Status CheckCombinations(Options& options) {
  if (!options.snapshot_on.empty() && options.ring == 0) {
    return absl::InvalidArgumentError(
        "GPUPROF_SNAPSHOT_ON needs GPUPROF_RING, such as 64M");
  }
  if (options.ring != 0 && options.rotate != 0) {
    return absl::InvalidArgumentError(
        "GPUPROF_ROTATE cannot be combined with GPUPROF_RING, which writes no "
        "file of events to rotate");
  }
  if (absl::c_count(std::array{!options.metrics.empty(), options.sample_gpu,
                               options.sample_pc},
                    true) > 1) {
    return absl::InvalidArgumentError(
        "only one of GPUPROF_METRICS, GPUPROF_SAMPLE_GPU and GPUPROF_SAMPLE_PC "
        "can use the GPU's hardware counters at a time");
  }
  if (!options.kernels.empty() && options.metrics.empty()) {
    return absl::InvalidArgumentError(
        "GPUPROF_KERNELS needs GPUPROF_METRICS, such as memory");
  }
  // At its usual rate, telemetry would be most of a summary.
  if (options.detail == Detail::kSummary &&
      options.telemetry_interval == Options().telemetry_interval) {
    options.telemetry_interval = std::chrono::seconds(1);
  }
  if (options.keep == 0) return absl::OkStatus();
  if (options.ring != 0) {
    return options.keep < options.ring
               ? absl::InvalidArgumentError(
                     "GPUPROF_KEEP must be at least GPUPROF_RING")
               : absl::OkStatus();
  }
  if (options.rotate == 0) options.rotate = options.keep / 8;
  return options.keep < 2 * options.rotate
             ? absl::InvalidArgumentError(
                   "GPUPROF_KEEP must be at least twice GPUPROF_ROTATE")
             : absl::OkStatus();
}

// Whether this is a variable such as GPUPROF_ROOT, which environment modules
// and package managers set to say where gpuprof is installed.
bool IsInstallPathVariable(absl::string_view variable) {
  constexpr absl::string_view kSuffixes[] = {
      "_ROOT", "_DIR", "_HOME", "_VERSION", "_PREFIX", "_PATH",
      "_BIN",  "_LIB", "_INC",  "_INCLUDE", "_LIBDIR", "_BASE"};
  return absl::c_any_of(kSuffixes, [variable](absl::string_view suffix) {
    return variable == absl::StrCat("GPUPROF", suffix) ||
           variable == absl::StrCat("GPUPROF", suffix, "_DIR");
  });
}

}  // namespace

std::string OptionVariable(absl::string_view name) {
  return absl::StrCat(kEnvPrefix, absl::AsciiStrToUpper(name));
}

std::optional<absl::Duration> ParseDuration(absl::string_view text) {
  // Abseil accepts no capitals, no space before the unit, and "m" but not
  // "min", so the text is first rewritten in Abseil's spelling.
  text = absl::StripAsciiWhitespace(text);
  const size_t unit = text.find_last_of("0123456789.") + 1;  // 0 if no number.
  std::string normal = absl::AsciiStrToLower(absl::StrCat(
      text.substr(0, unit), absl::StripAsciiWhitespace(text.substr(unit))));
  if (normal.ends_with("min")) normal.resize(normal.size() - 2);
  // Abseil overflows on more than 15 decimals of an hour, which is how a script
  // prints 1/3. The decimals that are dropped amount to less than 0.01 ns.
  const size_t dot = std::min(normal.find('.'), normal.size());
  const size_t end = normal.find_first_not_of(kDigits, dot + 1);
  if (end == unit && end > dot + 16) normal.erase(dot + 16, end - dot - 16);
  absl::Duration duration;
  if (!absl::ParseDuration(normal, &duration) ||
      duration < absl::ZeroDuration()) {
    return std::nullopt;
  }
  return std::min(duration, absl::Hours(1'000'000));
}

std::optional<std::vector<TimeLimit>> ParseTimeLimits(absl::string_view text) {
  std::vector<TimeLimit> limits;
  for (const absl::string_view rule :
       absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    const size_t separator = rule.rfind('>');
    if (separator == absl::string_view::npos) return std::nullopt;
    const std::string name(
        absl::StripAsciiWhitespace(rule.substr(0, separator)));
    const std::string time(
        absl::StripAsciiWhitespace(rule.substr(separator + 1)));
    const std::optional<int64_t> ns = ParseNs(time, 1, /*allow_zero=*/false);
    if (name.empty() || !ns) return std::nullopt;
    limits.push_back({name, *ns, time});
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
    std::string source = OptionVariable(name);
    const char* text = GetEnv(source.c_str());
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
  return status.ok() ? CheckCombinations(options) : status;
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
                   "the value is \"", text, "\", but must be ", expected));
}

absl::StatusOr<bool> StartsAtLoad() {
  const absl::string_view text = GetEnvOrEmpty(kStartVariable);
  bool starts = false;
  const Expected expected = text.empty() ? "" : Parse("", text, starts);
  if (expected.empty()) return starts;
  return absl::InvalidArgumentError(absl::StrCat(kStartVariable, " is \"", text,
                                                 "\", but must be ", expected));
}

std::vector<std::string> UnknownVariables() {
  std::vector<std::string> unknown = GpuprofEnvNames();
  std::erase_if(unknown, [](const std::string& variable) {
    // GPUPROF_TEST_* is reserved for gpuprof's tests.
    return absl::StartsWith(variable, "GPUPROF_TEST_") ||
           variable == kRunVariable || variable == kStartVariable ||
           variable == kTorchVariable || IsInstallPathVariable(variable) ||
           AnyOption([&variable](const char* name) {
             return variable == OptionVariable(name);
           });
  });
  return unknown;
}

}  // namespace gpuprof::common
