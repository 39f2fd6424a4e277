// Reads environment variables, either from the real environment or from a
// snapshot that the calling thread has adopted. gpuprof's own threads use a
// snapshot, because getenv can crash while the profiled program calls setenv.
#include "common/os/environment.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace gpuprof::common {
namespace {

// Each entry has the form NAME=VALUE.
using EnvEntries = std::vector<std::string>;

// Null on a thread that reads the real environment.
constinit thread_local const EnvEntries* thread_snapshot = nullptr;

EnvEntries CurrentEntries() {
  if (thread_snapshot != nullptr) return *thread_snapshot;
  EnvEntries all;
  if (getauxval(AT_SECURE) != 0) return all;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    all.emplace_back(*entry);
  }
  return all;
}

}  // namespace

const char* GetEnv(const char* name) {
  if (thread_snapshot == nullptr) return secure_getenv(name);
  for (const std::string& entry : *thread_snapshot) {
    absl::string_view rest = entry;
    if (absl::ConsumePrefix(&rest, name) && absl::ConsumePrefix(&rest, "=")) {
      return entry.c_str() + entry.size() - rest.size();
    }
  }
  return nullptr;
}

std::vector<std::string> GpuprofEnvNames() {
  std::vector<std::string> names;
  for (const std::string& entry : CurrentEntries()) {
    if (absl::StartsWith(entry, kEnvPrefix)) {
      names.push_back(entry.substr(0, entry.find('=')));
    }
  }
  return names;
}

void EnvSnapshot::Refresh() { entries_ = CurrentEntries(); }

void EnvSnapshot::UseOnThisThread() const { thread_snapshot = &entries_; }

}  // namespace gpuprof::common
