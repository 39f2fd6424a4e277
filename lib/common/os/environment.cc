#include "common/os/environment.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace gpuprof::common {
namespace {

// Each reads NAME=VALUE.
using Assignments = std::vector<std::string>;

constinit thread_local const Assignments* copy_in_use = nullptr;

Assignments CurrentAssignments() {
  if (copy_in_use != nullptr) return *copy_in_use;
  Assignments all;
  if (getauxval(AT_SECURE) != 0) return all;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    all.emplace_back(*entry);
  }
  return all;
}

}  // namespace

const char* FindVariable(const char* name) {
  if (copy_in_use == nullptr) return secure_getenv(name);
  for (const std::string& entry : *copy_in_use) {
    absl::string_view rest = entry;
    if (absl::ConsumePrefix(&rest, name) && absl::ConsumePrefix(&rest, "=")) {
      return entry.c_str() + entry.size() - rest.size();
    }
  }
  return nullptr;
}

std::vector<std::string> NamesOfOwnVariables() {
  std::vector<std::string> names;
  for (const std::string& entry : CurrentAssignments()) {
    if (absl::StartsWith(entry, kOwnVariablePrefix)) {
      names.push_back(entry.substr(0, entry.find('=')));
    }
  }
  return names;
}

void CopyOfVariables::Renew() { entries_ = CurrentAssignments(); }

void CopyOfVariables::UseOnThisThread() const { copy_in_use = &entries_; }

}  // namespace gpuprof::common
