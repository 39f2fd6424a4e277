// Picks the wrappers for the program's MPI.
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/options/recording_options.h"
#include "common/os/loaded_objects.h"
#include "common/identity/process_info.h"
#include "common/format/file_names.h"
#include "record/recorder/notice.h"
#include "record/sources/mpi/abis.h"
#include "record/sources/mpi/call.h"
#include "record/sources/sources.h"

namespace gpuprof::sources {
namespace {

struct Abi {
  const char* name;
  // The number that a library's makers change when they break it.
  const char* in_file_name;
  bool is_open_mpi;
  GpuprofWrapMpi (*attach)(GpuprofFindInMpi);
};

constexpr Abi kAbis[] = {
#ifdef GPUPROF_HAVE_OPENMPI
    {"Open MPI", ".so.40", true, mpi::openmpi::Attach},
#else
    {"Open MPI", ".so.40", true, nullptr},
#endif
#ifdef GPUPROF_HAVE_MPICH
    {"MPICH", ".so.12", false, mpi::mpich::Attach},
#else
    {"MPICH", ".so.12", false, nullptr},
#endif
#ifdef GPUPROF_HAVE_STANDARD_ABI
    {"MPI 5's standard ABI", "_abi.so.1", false, mpi::standard_abi::Attach},
#else
    {"MPI 5's standard ABI", "_abi.so.1", false, nullptr},
#endif
};

}  // namespace

GpuprofWrapMpi AttachToMpi(const char* path, GpuprofFindInMpi find) {
  const absl::string_view whole = path;
  const std::string file = absl::StrCat(format::FileName(whole), ".");
  const bool is_open_mpi = find("ompi_mpi_comm_world") != nullptr &&
                           !absl::StrContains(file, "_abi.so.");
  std::string why = absl::StrCat(
      path, " has the ABI of neither Open MPI 3 to 5, MPICH nor MPI 5");
  for (const Abi& abi : kAbis) {
    if (abi.is_open_mpi != is_open_mpi ||
        !absl::StrContains(file, absl::StrCat(abi.in_file_name, "."))) {
      continue;
    }
    if (abi.attach == nullptr) {
      why = absl::StrCat("this gpuprof was built without the mpi.h of ",
                         abi.name);
    } else if (const GpuprofWrapMpi wrap = abi.attach(find)) {
      return wrap;
    }
  }
  recorder::NoticeOnce(absl::StrCat("MPI is not recorded: ", why));
  return nullptr;
}

Started StartMpi(const Options& options, recorder::SourceOutput& out) {
  mpi::switched_off = !common::Traces(options, common::kMpi);
  mpi::flush_interval_ns = options.flush_interval.count();
  if (!mpi::switched_off && common::HasLibrary("libmpi") &&
      !common::HasLibrary("libgpuprof_mpi.") &&
      common::DescribeThisProcess().rank) {
    out.SetStatus({"MPI", format::SourceState::kUnavailable,
                   "link gpuprof::mpi in place of gpuprof::gpuprof, or use "
                   "gpuprof run"});
  }
  return nullptr;
}

}  // namespace gpuprof::sources
