// Inspects the executable that `gpuprof run` is about to start: finds it in
// PATH, checks its file mode and ELF headers for anything that defeats
// LD_PRELOAD, and recognizes Open MPI's mpirun.
#include "tools/run/program.h"

#include <link.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <fstream>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/os/environment.h"

namespace gpuprof::run {
namespace {

namespace fs = std::filesystem;

template <typename Header>
bool ReadAt(std::ifstream& file, uint64_t offset, Header& header) {
  file.seekg(static_cast<std::streamoff>(offset));
  return file.read(reinterpret_cast<char*>(&header), sizeof(header)).good();
}

// Whether the program runs in secure-execution mode, in which the dynamic
// loader ignores paths in LD_PRELOAD.
bool GainsPrivileges(const fs::path& program) {
  struct stat info = {};
  if (stat(program.c_str(), &info) != 0) return false;
  return ((info.st_mode & S_ISUID) != 0 && info.st_uid != getuid()) ||
         ((info.st_mode & S_ISGID) != 0 && info.st_gid != getgid()) ||
         (getuid() != 0 &&
          getxattr(program.c_str(), "security.capability", nullptr, 0) > 0);
}

// The canonical path of `file`, or an empty path if it is not executable.
fs::path ResolveExecutable(const fs::path& file) {
  std::error_code error;
  return fs::is_regular_file(file, error) && access(file.c_str(), X_OK) == 0
             ? fs::canonical(file, error)
             : fs::path();
}

}  // namespace

fs::path FindProgram(const std::string& name) {
  if (absl::StrContains(name, '/')) return ResolveExecutable(name);
  const char* path = common::GetEnv("PATH");
  for (const absl::string_view folder :
       absl::StrSplit(path != nullptr ? path : "/bin:/usr/bin", ':')) {
    fs::path file = ResolveExecutable(fs::path(std::string(folder)) / name);
    if (!file.empty()) return file;
  }
  return {};
}

std::string WhyNotInjectable(const fs::path& program) {
  if (GainsPrivileges(program)) {
    return "it is setuid, setgid or has capabilities, so the system does not "
           "let gpuprof preload a library into it; run an unprivileged copy";
  }
  std::ifstream file(program, std::ios::binary);
  ElfW(Ehdr) header = {};
  if (!ReadAt(file, 0, header) ||
      absl::string_view(reinterpret_cast<char*>(header.e_ident), SELFMAG) !=
          ELFMAG) {
    return "";
  }
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return "it is a 32-bit program";
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    ElfW(Phdr) segment = {};
    if (!ReadAt(file, header.e_phoff + i * header.e_phentsize, segment) ||
        segment.p_type == PT_INTERP) {
      return "";
    }
  }
  // No PT_INTERP means a static program, or the dynamic loader itself.
  if (absl::StartsWith(program.filename().string(), "ld-")) return "";
  return "it is linked statically, so no library can be loaded into it; link "
         "it without -static";
}

bool IsOpenMpiLauncher(const fs::path& program) {
  const std::string name = program.filename();
  std::error_code error;
  // Open MPI 4's mpirun is a link to orterun. Open MPI 5's is a program of its
  // own, with ompi_info next to it. MPICH's is a link to mpiexec.hydra.
  return name == "orterun" || name == "prterun" ||
         absl::EndsWith(name, ".openmpi") ||
         (name == "mpirun" &&
          fs::exists(program.parent_path() / "ompi_info", error));
}

}  // namespace gpuprof::run
