// Turns the `output` option into the path of this process's trace file: expands
// placeholders such as %h and %p, adds the rank if ranks would share the name,
// and picks a numbered name such as "run.2.gpuprof" if the name is taken.
#include "common/trace_files/output_name.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/format/file_names.h"
#include "common/trace_files/placeholders.h"

namespace gpuprof::common {
namespace {

using format::kFileEnding;

struct Expansion {
  std::string text;
  bool varies_by_process = false;  // The name has %p or %r.
  // A directory component has a placeholder.
  bool folder_varies = false;
};

// Expands the placeholders in `pattern`. `what` is "output" or "process", and
// says in an error message which name was invalid.
absl::StatusOr<Expansion> Expand(absl::string_view what,
                                 absl::string_view pattern,
                                 const format::Process& process) {
  const auto error = [=](absl::string_view why) {
    return absl::InvalidArgumentError(
        absl::StrCat("the ", what, " name \"", pattern, "\" ", why));
  };
  Expansion result;
  bool has_placeholder = false;
  for (const NamePart& part : ParsePlaceholders(pattern)) {
    switch (part.kind) {
      case NamePart::kText:
        result.text += part.text;
        result.folder_varies |=
            has_placeholder && absl::StrContains(part.text, '/');
        continue;
      case NamePart::kHost:
        result.text += process.host;
        break;
      case NamePart::kPid:
        absl::StrAppend(&result.text, process.pid);
        result.varies_by_process = true;
        break;
      case NamePart::kRank:
        absl::StrAppend(&result.text, process.rank.value_or(0));
        result.varies_by_process = true;
        break;
      case NamePart::kVariable:
        // A variable may have the same value in all ranks, as a job id does, so
        // it does not set `varies_by_process`.
        if (part.value == nullptr) {
          return error(absl::StrCat("uses ", part.text, ", which is not set"));
        }
        result.text += part.value;
        break;
      case NamePart::kUnknown:
        return error(
            "has an unknown placeholder; use %h, %p, %r, %q{VAR} or %%");
    }
    has_placeholder = true;
  }
  return result;
}

absl::Status MakeFolder(const OutputName& name) {
  const std::string folder = std::filesystem::path(name.path).parent_path();
  std::error_code error;
  if (name.make_folder && !folder.empty()) {
    std::filesystem::create_directories(folder, error);
  }
  return error
             ? absl::UnavailableError(absl::StrCat(
                   "cannot create the folder ", folder, ": ", error.message()))
             : absl::OkStatus();
}

// Returns a number N above `taken` for which NAME.N.gpuprof does not exist, and
// which directly follows a number in use. An exponential search checks O(log n)
// names, because thousands of forked workers may share one name.
int NextFreeNumber(const std::string& path, int taken) {
  // A trace that is rotated into parts has no file of its own name, so check
  // for its first part too.
  const auto exists = [&path](int number) {
    const std::string trace = format::NumberedPath(path, number);
    return access(trace.c_str(), F_OK) == 0 ||
           access(format::PartPath(trace, 1).c_str(), F_OK) == 0;
  };
  constexpr int kMaxStep = 1 << 24;
  int step = 1;
  for (; step < kMaxStep && exists(taken + step); step *= 2) taken += step;
  for (step /= 2; step > 0; step /= 2) {
    if (exists(taken + step)) taken += step;
  }
  return taken + 1;
}

}  // namespace

std::string SanitizeProgramName(std::string program) {
  program.resize(std::min<size_t>(program.size(), 64));
  for (char& c : program) {
    if (!absl::ascii_isalnum(c)) c = '_';
  }
  return program;
}

absl::StatusOr<std::string> ResolveProcessName(absl::string_view name,
                                               const format::Process& process) {
  absl::StatusOr<Expansion> expanded = Expand("process", name, process);
  if (!expanded.ok()) return expanded.status();
  return std::move(expanded->text);
}

absl::StatusOr<OutputName> ResolveOutput(absl::string_view output,
                                         const format::Process& process) {
  const absl::StatusOr<Expansion> expanded = Expand("output", output, process);
  if (!expanded.ok()) return expanded.status();
  if (!absl::EndsWith(expanded->text, kFileEnding)) {
    const std::string own =
        absl::StrCat(SanitizeProgramName(process.program),
                     process.rank ? absl::StrCat(".rank", *process.rank) : "",
                     ".", process.host, ".", process.pid, kFileEnding);
    return OutputName{std::filesystem::path(expanded->text) / own, true, true};
  }
  const bool shared_by_ranks =
      process.rank && process.world_size != 1U && !expanded->varies_by_process;
  return OutputName{shared_by_ranks
                        ? format::RankPath(expanded->text, *process.rank)
                        : expanded->text,
                    expanded->folder_varies};
}

OutputName SnapshotBesideSummary(const std::string& summary_path,
                                 const format::Process& process) {
  const std::string name =
      absl::StrCat(SanitizeProgramName(process.program), kFileEnding);
  return {.path = std::filesystem::path(summary_path).parent_path() /
                  "snapshots" /
                  (process.rank ? format::RankPath(name, *process.rank) : name),
          .make_folder = true,
          .is_dated = true};
}

OutputName WithDate(OutputName name, int64_t unix_ns) {
  if (!std::exchange(name.is_dated, false)) return name;
  name.path.insert(
      name.path.find('.', name.path.rfind('/')),
      absl::FormatTime(".%Y%m%d-%H%M%SZ", absl::FromUnixNanos(unix_ns),
                       absl::UTCTimeZone()));
  return name;
}

absl::StatusOr<OutputName> PrepareOutput(OutputName name) {
  absl::Status status = MakeFolder(name);
  if (!status.ok()) return status;
  std::error_code error;
  const std::filesystem::path path =
      std::filesystem::absolute(name.path, error);
  if (!error && access((path.parent_path() / "").c_str(), W_OK) != 0) {
    error.assign(errno, std::generic_category());
  }
  if (error) {
    return absl::UnavailableError(
        absl::StrCat("cannot create ", name.path, ": ", error.message()));
  }
  name.path = path;
  return name;
}

absl::StatusOr<OutputFile> CreateOutput(const OutputName& name, int& number,
                                        FileFactory make) {
  absl::Status status = MakeFolder(name);
  if (!status.ok()) return status;
  for (;; number = NextFreeNumber(name.path, number)) {
    absl::StatusOr<OutputFile> file =
        make(format::NumberedPath(name.path, number));
    if (!absl::IsAlreadyExists(file.status())) return file;
  }
}

}  // namespace gpuprof::common
