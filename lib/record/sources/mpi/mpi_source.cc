// The entry points of MPI recording; see sources.h. Detects the ABI of the
// program's MPI library and selects the wrappers that were compiled for it.
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/format/file_names.h"
#include "common/identity/process_info.h"
#include "common/options/recording_options.h"
#include "common/os/loaded_objects.h"
#include "record/recorder/notice.h"
#include "record/sources/mpi/abis.h"
#include "record/sources/mpi/call.h"
#include "record/sources/sources.h"

namespace gpuprof::sources {
namespace {

struct Abi {
  const char* name;
  // The part of the library's file name that holds its soname version, which
  // changes whenever the ABI does.
  const char* soname_suffix;
  bool is_open_mpi;
  // Null if gpuprof was built without this ABI's mpi.h.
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
  // The appended "." lets ".so.12" match "libmpi.so.12" and "libmpi.so.12.1",
  // but not "libmpi.so.120".
  const std::string file = absl::StrCat(format::FileName(path), ".");
  // The version in the file name does not identify the implementation, so look
  // for one of Open MPI's variables too. A library with the standard ABI is not
  // treated as Open MPI, whichever implementation it is.
  const bool is_open_mpi = find("ompi_mpi_comm_world") != nullptr &&
                           !absl::StrContains(file, "_abi.so.");
  std::string reason = absl::StrCat(
      path,
      " has an unsupported ABI (supported: Open MPI 3 to 5, MPICH, MPI 5)");
  for (const Abi& abi : kAbis) {
    if (abi.is_open_mpi != is_open_mpi ||
        !absl::StrContains(file, absl::StrCat(abi.soname_suffix, "."))) {
      continue;
    }
    if (abi.attach == nullptr) {
      reason = absl::StrCat("this gpuprof was built without the mpi.h of ",
                            abi.name);
    } else if (const GpuprofWrapMpi wrap = abi.attach(find)) {
      return wrap;
    }
  }
  recorder::NoticeOnce(absl::StrCat("MPI is not recorded: ", reason));
  return nullptr;
}

// Applies the options when recording starts. Returns null, because the wrappers
// record on the program's threads and leave nothing to collect.
SourcePtr StartMpi(const Options& options, recorder::SourceOutput& out) {
  mpi::is_disabled = !common::IsTraced(options, common::kMpi);
  mpi::flush_interval_ns = options.flush_interval.count();
  // libgpuprof_mpi.so is what intercepts MPI calls. If an MPI rank lacks it,
  // nothing of MPI is recorded, so tell the user how to load it.
  if (!mpi::is_disabled && common::HasLibrary("libmpi") &&
      !common::HasLibrary("libgpuprof_mpi.") &&
      common::DescribeThisProcess().rank) {
    out.SetStatus({"MPI", format::SourceState::kUnavailable,
                   "link gpuprof::mpi instead of gpuprof::gpuprof, or use "
                   "gpuprof run"});
  }
  return nullptr;
}

}  // namespace gpuprof::sources
