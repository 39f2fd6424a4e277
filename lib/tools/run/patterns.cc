#include "tools/run/patterns.h"

#include <glob.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/trace_files/placeholders.h"
#include "common/format/file_names.h"

namespace gpuprof::run {
namespace {

using common::NamePart;
using common::PartsOfName;
using format::kFileEnding;

}  // namespace

std::optional<std::string> PlainPath(absl::string_view name) {
  std::string path;
  for (const NamePart& part : PartsOfName(name)) {
    if (part.kind != NamePart::kText) return std::nullopt;
    path += part.text;
  }
  return path;
}

std::string WithStandIns(absl::string_view name) {
  std::string out;
  for (const NamePart& part : PartsOfName(name)) {
    if (part.kind == NamePart::kVariable) {
      out += common::AsLiteralName(part.value != nullptr ? part.value : "x");
    } else {
      out += part.kind == NamePart::kText ? common::AsLiteralName(part.text)
                                          : part.text;
    }
  }
  return out;
}

bool FolderVaries(absl::string_view output) {
  if (absl::EndsWith(output, kFileEnding)) {
    output = output.substr(0, output.rfind('/'));
  }
  return !PlainPath(output);
}

bool NamesTheRank(absl::string_view output) {
  return GlobFor(output, 0) != GlobFor(output, 1);
}

std::string GlobFor(absl::string_view output, std::optional<uint32_t> rank) {
  // No path has a zero byte, so it can stand for the star until the end.
  const std::string any(1, '\0');
  bool has_own_name = false;
  std::string pattern;
  for (const NamePart& part : PartsOfName(output)) {
    has_own_name |= part.kind == NamePart::kRank || part.kind == NamePart::kPid;
    const absl::string_view value = absl::NullSafeStringView(part.value);
    if (part.kind == NamePart::kText) {
      pattern += part.text;
    } else if (rank && part.kind == NamePart::kRank) {
      absl::StrAppend(&pattern, *rank);
    } else if (absl::StrContains(value, '/') ||
               absl::EndsWith(value, kFileEnding)) {
      absl::StrAppend(&pattern, value);  // It shapes the path.
    } else {
      pattern += any;
    }
  }
  const std::string own = rank ? absl::StrCat(".rank", *rank, ".") : "";
  if (!absl::EndsWith(pattern, kFileEnding)) {
    absl::StrAppend(&pattern, "/", any, own, any, "gpuprof");
  } else {
    pattern.resize(pattern.size() - kFileEnding.size());
    absl::StrAppend(&pattern, rank && !has_own_name ? own : ".", any,
                    "gpuprof");
  }
  return absl::StrReplaceAll(
      pattern,
      {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}, {any, "*"}});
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
