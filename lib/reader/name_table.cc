#include "reader/name_table.h"

#include <cstdlib>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

#ifdef GPUPROF_HAVE_LIBIBERTY
#define HAVE_DECL_BASENAME 1  // Or libiberty.h declares its own.
#include <libiberty/demangle.h>
#else
#include <cxxabi.h>
#endif

namespace gpuprof::reader {
namespace {

// Returns null if it cannot.
char* DemangleToHeap(const std::string& name) {
#ifdef GPUPROF_HAVE_LIBIBERTY
  // The C++ runtime's demangler gives up at 1024 characters, which CUTLASS and
  // PyTorch exceed. This one's limit is the stack.
  constexpr size_t kMaxLength = 16384;
  return name.size() > kMaxLength
             ? nullptr
             : cplus_demangle_v3(name.c_str(),
                                 DMGL_PARAMS | DMGL_NO_RECURSE_LIMIT);
#else
  return abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr);
#endif
}

std::string Demangle(const std::string& name) {
  // Without the test, a kernel called "f" would become "float".
  if (!absl::StartsWith(name, "_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> plain(DemangleToHeap(name),
                                                          std::free);
  return plain == nullptr ? name : plain.get();
}

}  // namespace

format::NameId NameTable::Intern(absl::string_view name) {
  if (const auto found = ids_.find(name); found != ids_.end()) {
    return found->second;
  }
  const auto id = static_cast<format::NameId>(names_.size());
  ids_.emplace(names_.emplace_back(name), id);
  return id;
}

format::NameId NameTable::InternKernel(absl::string_view name) {
  const auto [entry, added] = kernels_.try_emplace(name);
  if (!added) return entry->second;
  const format::NameId id = entry->second = Intern(Demangle(entry->first));
  if (absl::StrContains(absl::AsciiStrToLower(names_[id]), "nccl")) {
    communication_.insert(id);
  }
  return id;
}

format::NameId NameTable::InternInDomain(absl::string_view domain,
                                         absl::string_view name) {
  const format::NameId domain_id = Intern(domain);
  const format::NameId name_id = Intern(name);
  const auto [entry, added] =
      in_domains_.try_emplace({domain_id, name_id}, names_.size());
  if (added) {
    names_.emplace_back(name);
    domain_of_[entry->second] = domain_id;
  }
  return entry->second;
}

std::string NameTable::DomainOf(format::NameId id) const {
  const auto found = domain_of_.find(id);
  return found == domain_of_.end() ? "gpuprof" : names_[found->second];
}

format::NameId NameTable::InternCall(absl::string_view name) {
  // Shorter numbers are part of the function's name, as in cuMemAlloc_v2.
  constexpr size_t kVersionDigits = 4;
  absl::string_view stem =
      name.substr(0, name.find_last_not_of("0123456789") + 1);
  const bool versioned = name.size() - stem.size() >= kVersionDigits &&
                         absl::ConsumeSuffix(&stem, "_v");
  return Intern(versioned ? stem : name);
}

}  // namespace gpuprof::reader
