// The bytes between each pair of ranks, and of hosts.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_TRAFFIC_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_TRAFFIC_H_

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/communication/calls.h"
#include "analysis/communication/membership.h"
#include "analysis/util/wide_int.h"

namespace gpuprof::analysis {

class Traffic final : public JobTracker {
 public:
  enum Kind : uint8_t { kMessages, kOneSided, kMpiCollective, kNccl };
  static constexpr const char* kKindNames[] = {"mpi", "mpi-one-sided",
                                               "mpi-collective", "nccl"};
  struct Pair {
    auto operator<=>(const Pair&) const = default;

    Kind kind;
    uint32_t from;
    uint32_t to;
  };
  struct Amount {
    void Serialize(auto& archive) { archive(count, bytes, modelled); }

    Amount& operator+=(const Amount& other) {
      count += other.count;
      bytes += other.bytes;
      modelled |= other.modelled;
      return *this;
    }

    uint64_t count = 0;
    WideInt bytes = 0;
    bool modelled = false;
  };
  struct Matrix {
    std::map<Pair, Amount> pairs;
    // What the numbers stand for, if not ranks.
    std::vector<std::string> hosts;
    std::vector<std::string> notes;
    std::vector<std::string> warnings;
  };

  explicit Traffic(ProcessContext& context);

  // Both are for after the merging.
  [[nodiscard]] Matrix ByRank() const;
  [[nodiscard]] Matrix ByHost() const;

  void OnNcclKernel(const reader::NcclKernel& kernel) override;
  void Merge(Traffic& later);
  void Serialize(reader::Archive& archive) override;

 private:
  class Expansion;
  // One rank's alike exchanges.
  struct Flow {
    [[nodiscard]] auto key() const {
      return std::tie(rank, exchange.bytes_known, exchange.kind,
                      exchange.collective, exchange.nccl, exchange.name,
                      exchange.communicator, exchange.member, exchange.peer);
    }
    bool operator<(const Flow& other) const { return key() < other.key(); }
    void Serialize(auto& archive) { archive(rank, exchange); }

    uint32_t rank = 0;
    format::CommEvent exchange;
  };

  void Add(format::CommEvent exchange, uint64_t count, uint64_t bytes);

  const ProcessContext& context_;
  std::map<Flow, Amount> flows_;
  // How many of the flows are shares, or were until they became too many.
  uint64_t shares_ = 0;
  Membership membership_;
  std::map<uint32_t, std::string> hosts_;  // By rank.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_TRAFFIC_H_
