// Keeps each domain's level in an array that is indexed by the id of its name.
#include "record/recorder/domains.h"

#include <array>
#include <atomic>

#include "common/format/ids.h"
#include "common/options/recording_options.h"
#include "record/recorder/names.h"

namespace gpuprof::recorder {
namespace {

// Like the name table, these use memory only where they are written.
constinit std::array<uint32_t, kMaxNames + 1> levels = {};
enum class DomainState : uint8_t { kUnused, kListed, kReady };
constinit std::array<std::atomic<DomainState>, kMaxNames + 1> states = {};
// The name id of the latest rules.
constinit std::atomic<uint32_t> current_rules = 0;

// Repeats if another thread changes the rules meanwhile.
void UpdateLevel(uint32_t domain) {
  for (uint32_t rules = format::kNoId; rules != current_rules;) {
    rules = current_rules;
    std::atomic_ref(levels[domain])
        .store(common::LevelIn(NameText(rules), NameText(domain)).value_or(1));
  }
}

void ForEachDomain(auto visit) {
  for (uint32_t id = 1, last = LastNameId(); id <= last; ++id) {
    if (states[id] != DomainState::kUnused) visit(id);
  }
}

}  // namespace

const uint32_t* LevelOfDomain(uint32_t domain) {
  if (states[domain] != DomainState::kReady) {
    states[domain] = DomainState::kListed;
    UpdateLevel(domain);
    states[domain] = DomainState::kReady;
  }
  return &levels[domain];
}

void SetDomainLevels(absl::string_view rules) {
  const uint32_t id =
      rules.empty() ? 0 : InternName(rules, NameOrigin::kSource);
  if (current_rules.exchange(id) != id) ForEachDomain(UpdateLevel);
}

std::vector<std::pair<std::string, uint32_t>> ListDomains() {
  std::vector<std::pair<std::string, uint32_t>> domains;
  ForEachDomain([&domains](uint32_t id) {
    domains.emplace_back(NameText(id), std::atomic_ref(levels[id]).load());
  });
  return domains;
}

}  // namespace gpuprof::recorder
