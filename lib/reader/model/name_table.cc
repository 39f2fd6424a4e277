// Interns the names of a job's kernels, API calls and scopes as integer ids.
// Names are normalized first (demangled, or stripped of version suffixes and
// serial numbers), and each new name is classified once, for example as
// communication.
#include "reader/model/name_table.h"

#include <cstdlib>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/format/gpu_work_kinds.h"
#include "common/format/pytorch_operators.h"
#include "reader/model/serving_batch.h"

// libiberty's demangler. Distributions install its header in different places,
// and conda-forge not at all.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" char* cplus_demangle_v3(const char* mangled, int options);

namespace gpuprof::reader {
namespace {

// Uses libiberty, whose demangler is limited only by the stack. The C++
// runtime's demangler gives up at 1024 characters, which CUTLASS and PyTorch
// names exceed.
std::string Demangle(const std::string& name) {
  constexpr size_t kMaxLength = 16384;
  constexpr int kWithParameters = 1 << 0;     // DMGL_PARAMS
  constexpr int kNoRecursionLimit = 1 << 18;  // DMGL_NO_RECURSE_LIMIT
  // Without the check for "_Z", a kernel called "f" would become "float".
  if (!absl::StartsWith(name, "_Z") || name.size() > kMaxLength) return name;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      cplus_demangle_v3(name.c_str(), kWithParameters | kNoRecursionLimit),
      std::free);
  return demangled == nullptr ? name : demangled.get();
}

}  // namespace

NameId NameTable::Append(absl::string_view name, std::optional<NameId> domain) {
  const auto [block, offset] = Locate(size_);
  if (offset == 0) blocks_[block].resize(size_t{1} << block);
  Entry& entry = blocks_[block][offset] = {std::string(name), domain};
  entry.is_operator = domain && At(*domain).name == format::kOperatorDomain;
  // Only PyTorch operators and kernels can be communication, and a kernel's
  // name has no domain. An NVTX range that happens to be called "all_reduce" is
  // not.
  if (entry.is_operator || !domain) {
    entry.communication =
        format::IsCommunicationName(name, communication_patterns_);
    entry.nccl = entry.communication && format::IsNcclKernelName(name);
  }
  if (absl::StartsWith(name, "Torch-Compiled Region") ||
      absl::StartsWith(name, "CompiledFunction")) {
    has_compiled_regions_ = true;
  }
  if (entry.is_operator) has_operators_ = true;
  if (ServingBatch::Parse(name)) has_serving_steps_ = true;
  entry.begins_capture = absl::StrContains(name, "StreamBeginCapture");
  return size_++;
}

NameId NameTable::InternLocked(absl::string_view name) {
  if (const auto found = ids_.find(name); found != ids_.end()) {
    return found->second;
  }
  const NameId id = Append(name, std::nullopt);
  return ids_[At(id).name] = id;
}

NameId NameTable::Intern(absl::string_view name) {
  const std::scoped_lock lock(mutex_);
  return InternLocked(name);
}

NameId NameTable::InternKernel(absl::string_view name) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, added] = kernels_.try_emplace(name);
  if (added) entry->second = InternLocked(Demangle(entry->first));
  return entry->second;
}

NameId NameTable::InternInDomain(absl::string_view domain,
                                 absl::string_view name) {
  const std::scoped_lock lock(mutex_);
  const NameId domain_id = InternLocked(domain);
  if (const auto found = in_domains_.find(std::pair(domain_id, name));
      found != in_domains_.end()) {
    return found->second;
  }
  const NameId id = Append(name, domain_id);
  return in_domains_[{domain_id, At(id).name}] = id;
}

NameId NameTable::InternNvtx(absl::string_view domain, absl::string_view text) {
  const absl::string_view name = format::WithoutSerialNumbers(text);
  const absl::string_view rest = text.substr(name.size());
  if (rest.empty() || !format::IsOperator(name, rest)) {
    return InternInDomain(domain, name);
  }
  const absl::string_view shapes = format::ParseShapes(rest);
  return InternInDomain(format::kOperatorDomain,
                        absl::StrCat(name, shapes.empty() ? "" : " ", shapes));
}

NameId NameTable::InternLabelled(absl::string_view name,
                                 const format::Label& label) {
  if (label.origin == format::LabelOrigin::kGpuprof &&
      label.domain == kDefaultDomain) {
    return Intern(name);
  }
  const std::string location = symbolizer_.Describe(label);
  const NameId id = InternInDomain(
      label.domain,
      absl::StrCat(name, location.empty() ? "" : kBeforeLocation, location));
  const std::scoped_lock lock(mutex_);
  if (!label.category.empty()) attrs_[id].categories.insert(label.category);
  if (label.color) attrs_[id].colors.insert(*label.color);
  return id;
}

void NameTable::AddSource(NameId name, NameId file, uint32_t line) {
  const std::scoped_lock lock(mutex_);
  auto& sources = sources_[name];
  sources.emplace(At(file).name, line);
  if (sources.size() > kMaxSources) sources.erase(std::prev(sources.end()));
}

std::set<NameId> NameTable::NamesWithSources() const {
  const std::scoped_lock lock(mutex_);
  std::set<NameId> names;
  for (const auto& [name, sources] : sources_) names.insert(name);
  return names;
}

NameTable::Attributes NameTable::AttributesOf(NameId id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = attrs_.find(id);
  Attributes attributes = found == attrs_.end() ? Attributes() : found->second;
  if (const auto sources = sources_.find(id); sources != sources_.end()) {
    for (const auto& [file, line] : sources->second) {
      attributes.sources.emplace(std::string(file), line);
    }
  }
  return attributes;
}

NameTable::Description NameTable::Describe(NameId id) const {
  return {At(id).name,
          At(id).domain ? std::optional(DomainOf(id)) : std::nullopt,
          AttributesOf(id)};
}

NameId NameTable::InternDescribed(Description name) {
  const NameId id =
      name.domain ? InternInDomain(*name.domain, name.text) : Intern(name.text);
  for (const auto& [file, line] : name.attributes.sources) {
    AddSource(id, Intern(file), line);
  }
  if (!name.domain) return id;
  const std::scoped_lock lock(mutex_);
  attrs_[id].categories.merge(name.attributes.categories);
  attrs_[id].colors.merge(name.attributes.colors);
  return id;
}

std::string NameTable::DomainOf(NameId id) const {
  const std::optional<NameId> domain = At(id).domain;
  return domain ? At(*domain).name : kDefaultDomain;
}

NameId NameTable::InternCall(absl::string_view name) {
  // Shorter numbers are part of the function's name, as in cuMemAlloc_v2.
  constexpr size_t kVersionDigits = 4;
  absl::string_view stem =
      name.substr(0, name.find_last_not_of("0123456789") + 1);
  const bool versioned = name.size() - stem.size() >= kVersionDigits &&
                         absl::ConsumeSuffix(&stem, "_v");
  return Intern(versioned ? stem : name);
}

}  // namespace gpuprof::reader
