// The names of a whole job, as people read them.
#ifndef GPUPROF_LIB_READER_NAME_TABLE_H_
#define GPUPROF_LIB_READER_NAME_TABLE_H_

#include <deque>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "format/records.h"

namespace gpuprof::reader {

// Ids count up from zero.
class NameTable {
 public:
  format::NameId Intern(absl::string_view name);
  // Demangles it.
  format::NameId InternKernel(absl::string_view name);
  // Takes off a suffix like _v7000.
  format::NameId InternCall(absl::string_view name);
  // For a scope of another tool. The same name in two domains gets two ids.
  format::NameId InternInDomain(absl::string_view domain,
                                absl::string_view name);

  [[nodiscard]] std::string DomainOf(format::NameId id) const;
  // Of a kernel: whether its name has "nccl" in it, in any case.
  [[nodiscard]] bool IsCommunication(format::NameId id) const {
    return communication_.contains(id);
  }

  const std::string& operator[](format::NameId id) const { return names_[id]; }

 private:
  std::deque<std::string> names_;
  absl::flat_hash_map<absl::string_view, format::NameId> ids_;
  absl::flat_hash_map<std::string, format::NameId> kernels_;
  absl::flat_hash_set<format::NameId> communication_;
  // By the ids of a domain and of a name.
  absl::flat_hash_map<std::pair<format::NameId, format::NameId>, format::NameId>
      in_domains_;
  absl::flat_hash_map<format::NameId, format::NameId> domain_of_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_NAME_TABLE_H_
