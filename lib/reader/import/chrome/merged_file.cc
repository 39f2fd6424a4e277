// Splits a Chrome trace that holds several ranks into one in_memory::Trace for
// each process. Host records are assigned by their thread, and GPU work by the
// API call that launched it.
#include "reader/import/chrome/merged_file.h"

#include <cstdlib>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace gpuprof::reader::chrome {
namespace {

using in_memory::Trace;

// Copies each record of the merged trace to the trace of its process.
class Splitter {
 public:
  Splitter(const MergedFile& file, const Trace& whole)
      : file_(file), whole_(whole) {
    for (const format::Process& process : file.processes) {
      Trace& part = *parts_.emplace_back(std::make_unique<Trace>());
      // Only the first process gets the file's loss counts and warnings.
      if (parts_.size() == 1) part.summary = whole.summary;
      part.summary.process = process;
      part.summary.gpu_recorded = whole.summary.gpu_recorded;
      part.summary.damage = whole.summary.damage;
      part.base_ns = whole.base_ns;
      part.first_ns = whole.first_ns;
      part.last_ns = whole.last_ns;
      part.devices = whole.devices;
      part.argument_lists = whole.argument_lists;
    }
    for (uint32_t i = 0; i < whole.calls.size(); ++i) {
      calls_[whole.calls[i].span.correlation].push_back(i);
    }
  }

  std::vector<std::unique_ptr<Trace>> Split() && {
    for (const auto& [tid, name] : whole_.thread_names) {
      ThreadOwner(tid).thread_names[tid] = name;
    }
    SplitByThread(&Trace::host);
    SplitByThread(&Trace::counters);
    SplitByThread(&Trace::calls);
    SplitByThread(&Trace::allocations);
    SplitByLaunch(&Trace::kernels, file_.calls_before_kernel);
    SplitByLaunch(&Trace::copies, file_.calls_before_copy);
    SplitByLaunch(&Trace::graphs, file_.calls_before_graph);
    for (const NcclKernel& kernel : whole_.nccl_kernels) {
      WorkOwner(kernel.span).nccl_kernels.push_back(kernel);
    }
    for (const format::Sync& sync : whole_.syncs) {
      LaunchOwner(sync.span, 0).syncs.push_back(sync);
    }
    parts_.front()->overheads = whole_.overheads;
    parts_.front()->measurements = whole_.measurements;
    return std::move(parts_);
  }

 private:
  Trace& ThreadOwner(uint32_t tid) {
    const auto found = file_.process_of_thread.find(tid);
    return *parts_[found == file_.process_of_thread.end() ? 0 : found->second];
  }

  // Returns the process of the API call that launched `work`. Among calls with
  // its correlation id, prefers those that do not start after the work, and
  // then the nearest in the file. Work without such a call is assigned to the
  // same process as the previous work. `calls_before` is the number of API
  // calls that precede the work in the file, or 0 if that is unknown.
  Trace& LaunchOwner(const format::Span& work, int64_t calls_before) {
    const auto found = calls_.find(work.correlation);
    if (found == calls_.end()) {
      return latest_ != nullptr ? *latest_ : *parts_.front();
    }
    // In the file, the work lies between the calls with the indices
    // calls_before - 1 and calls_before, so take its position as calls_before -
    // 0.5. The pair's second element is twice the distance of `call` from that
    // position.
    const auto distance = [&](uint32_t call) {
      return std::pair(whole_.calls[call].span.start_ns > work.start_ns,
                       std::abs(2 * (call - calls_before) + 1));
    };
    const uint32_t nearest = *absl::c_min_element(
        found->second,
        [&](uint32_t a, uint32_t b) { return distance(a) < distance(b); });
    latest_ = &ThreadOwner(whole_.calls[nearest].tid);
    return *latest_;
  }

  // Returns the process to which this GPU work has already been assigned.
  Trace& WorkOwner(const format::Span& work) {
    const auto found = owners_.find({work.start_ns, work.correlation});
    return found == owners_.end() ? *parts_.front() : *found->second;
  }

  // `table` is a pointer to a member of Trace, here and in SplitByLaunch.
  void SplitByThread(auto table) {
    for (const auto& record : whole_.*table) {
      (ThreadOwner(record.tid).*table).push_back(record);
    }
  }

  void SplitByLaunch(auto table, const std::vector<uint32_t>& calls_before) {
    size_t i = 0;
    for (const auto& record : whole_.*table) {
      Trace& owner = LaunchOwner(record.span,
                                 i < calls_before.size() ? calls_before[i] : 0);
      (owner.*table).push_back(record);
      owners_[{record.span.start_ns, record.span.correlation}] = &owner;
      ++i;
    }
  }

  const MergedFile& file_;
  const Trace& whole_;
  std::vector<std::unique_ptr<Trace>> parts_;
  // Indices in Trace::calls, by correlation id.
  absl::flat_hash_map<int64_t, absl::InlinedVector<uint32_t, 2>> calls_;
  // The process of each kernel, copy and graph, by start time and correlation
  // id.
  absl::flat_hash_map<std::pair<int64_t, int64_t>, Trace*> owners_;
  Trace* latest_ = nullptr;  // The process of the last matched launch.
};

}  // namespace

std::vector<std::unique_ptr<Trace>> SplitByProcess(
    const MergedFile& file, std::unique_ptr<Trace> whole) {
  if (file.processes.size() > 1) return Splitter(file, *whole).Split();
  std::vector<std::unique_ptr<Trace>> traces;
  traces.push_back(std::move(whole));
  return traces;
}

}  // namespace gpuprof::reader::chrome
