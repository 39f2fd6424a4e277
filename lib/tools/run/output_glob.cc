// Turns the output name of `gpuprof run` into a glob pattern that finds the
// run's trace files. The name may have placeholders that only the profiled
// processes can expand: %h (host), %p (process id), %r (rank) and %q{VAR} (an
// environment variable).
#include "tools/run/output_glob.h"

#include <glob.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/format/file_names.h"
#include "common/trace_files/placeholders.h"

namespace gpuprof::run {
namespace {

using common::NamePart;
using common::ParsePlaceholders;
using format::kFileEnding;

}  // namespace

std::optional<std::string> LiteralPath(absl::string_view name) {
  std::string path;
  for (const NamePart& part : ParsePlaceholders(name)) {
    if (part.kind != NamePart::kText) return std::nullopt;
    path += part.text;
  }
  return path;
}

std::string WithDummyVariables(absl::string_view name) {
  std::string out;
  for (const NamePart& part : ParsePlaceholders(name)) {
    if (part.kind == NamePart::kVariable) {
      out +=
          common::EscapePlaceholders(part.value != nullptr ? part.value : "x");
    } else {
      out += part.kind == NamePart::kText
                 ? common::EscapePlaceholders(part.text)
                 : part.text;
    }
  }
  return out;
}

bool FolderHasPlaceholder(absl::string_view output) {
  if (absl::EndsWith(output, kFileEnding)) {
    output = output.substr(0, output.rfind('/'));
  }
  return !LiteralPath(output);
}

bool NameIncludesRank(absl::string_view output) {
  return GlobFor(output, 0) != GlobFor(output, 1);
}

std::string GlobFor(absl::string_view output, std::optional<uint32_t> rank) {
  // A path cannot contain a NUL byte, so NUL stands for the wildcard until the
  // literal text has been escaped at the end.
  const std::string wildcard(1, '\0');
  bool has_rank_or_pid = false;
  std::string pattern;
  for (const NamePart& part : ParsePlaceholders(output)) {
    has_rank_or_pid |=
        part.kind == NamePart::kRank || part.kind == NamePart::kPid;
    const absl::string_view value = absl::NullSafeStringView(part.value);
    if (part.kind == NamePart::kText) {
      pattern += part.text;
    } else if (rank && part.kind == NamePart::kRank) {
      absl::StrAppend(&pattern, *rank);
    } else if (absl::StrContains(value, '/') ||
               absl::EndsWith(value, kFileEnding)) {
      // The value of this %q{VAR} adds a folder or the extension, which a
      // wildcard would miss.
      absl::StrAppend(&pattern, value);
    } else {
      pattern += wildcard;
    }
  }
  // Allow for the tags that the recorder adds, such as .rank3. The folder DIR
  // gives DIR/*.rank3.*gpuprof, and run.gpuprof gives run.rank3.*gpuprof. No
  // rank tag is required without `rank`, or if `output` is a file and has %r or
  // %p.
  const std::string rank_tag = rank ? absl::StrCat(".rank", *rank, ".") : "";
  if (!absl::EndsWith(pattern, kFileEnding)) {
    absl::StrAppend(&pattern, "/", wildcard, rank_tag, wildcard, "gpuprof");
  } else {
    pattern.resize(pattern.size() - kFileEnding.size());
    absl::StrAppend(&pattern, rank && !has_rank_or_pid ? rank_tag : ".",
                    wildcard, "gpuprof");
  }
  return absl::StrReplaceAll(pattern, {{"\\", "\\\\"},
                                       {"*", "\\*"},
                                       {"?", "\\?"},
                                       {"[", "\\["},
                                       {wildcard, "*"}});
}

std::vector<std::string> Glob(const std::string& pattern) {
  glob_t found = {};
  std::vector<std::string> files;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0) {
    files.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  return files;
}

}  // namespace gpuprof::run
