// Splits an output or process name into literal text and the placeholders %h
// (host), %p (pid), %r (rank) and %q{VAR} (environment variable).
// output_name.cc substitutes their values.
#include "common/trace_files/placeholders.h"

#include <filesystem>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/os/environment.h"

namespace gpuprof::common {
namespace {

// Parses and removes the first part of `rest`, which must not be empty.
NamePart ConsumePart(absl::string_view& rest) {
  const auto take = [&rest](size_t size) {
    std::string front(rest.substr(0, size));
    rest.remove_prefix(front.size());
    return front;
  };
  if (rest.front() != '%') return {NamePart::kText, take(rest.find('%'))};
  if (absl::ConsumePrefix(&rest, "%%")) return {NamePart::kText, "%"};
  if (absl::StrContains(rest, '}') && absl::ConsumePrefix(&rest, "%q{")) {
    const std::string variable = take(rest.find('}'));
    rest.remove_prefix(1);
    return {NamePart::kVariable, variable, GetEnv(variable.c_str())};
  }
  const std::string token = take(2);
  return {token == "%h"   ? NamePart::kHost
          : token == "%p" ? NamePart::kPid
          : token == "%r" ? NamePart::kRank
                          : NamePart::kUnknown,
          token};
}

// Whether `name` expands to an absolute path, or starts with an unset variable
// and so might.
bool MayBeAbsolute(absl::string_view name) {
  for (const NamePart& part : ParsePlaceholders(name)) {
    if (part.kind != NamePart::kVariable) return part.text.front() == '/';
    if (part.value == nullptr) return true;
    if (*part.value != '\0') return *part.value == '/';
  }
  return false;
}

}  // namespace

std::vector<NamePart> ParsePlaceholders(absl::string_view name) {
  std::vector<NamePart> parts;
  while (!name.empty()) parts.push_back(ConsumePart(name));
  return parts;
}

std::string EscapePlaceholders(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"%", "%%"}});
}

std::string AbsoluteName(absl::string_view name) {
  std::error_code error;
  const std::filesystem::path folder =
      EscapePlaceholders(std::filesystem::current_path(error).string());
  return error || MayBeAbsolute(name) ? std::string(name)
                                      : (folder / std::string(name)).string();
}

}  // namespace gpuprof::common
