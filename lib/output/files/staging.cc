// Stages an export in a temporary folder, and then renames the finished files
// into place, so that a failed export leaves existing files intact. If the
// target is a stream, such as standard output, the finished file is copied to
// it.
#include "output/files/staging.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace gpuprof::output {
namespace {

namespace fs = std::filesystem;

absl::Status CannotWrite(const fs::path& path, absl::string_view reason) {
  return absl::UnavailableError(
      absl::StrCat("cannot write ", path.string(), ": ", reason));
}

std::error_code LastError() { return {errno, std::generic_category()}; }

// Flushes a file to disk before it is renamed. Otherwise a system crash could
// leave an empty file under the final name.
std::error_code Fsync(const fs::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return LastError();
  const std::error_code error =
      fsync(file) == 0 || errno == EINVAL ? std::error_code() : LastError();
  close(file);
  return error;
}

// The OTF2 archive run.otf2 keeps its numbered files (0.evt, 0.def, ...) in the
// folder run/, which may also be where the user keeps traces. Returns true if
// the folder `old` contains anything but numbered files of the types that the
// folder `staged` has.
bool HasUnrelatedFiles(const fs::path& old, const fs::path& staged) {
  std::set<fs::path> extensions;
  for (const fs::path& file : fs::directory_iterator(staged)) {
    extensions.insert(file.extension());
  }
  return absl::c_any_of(fs::directory_iterator(old), [&](const fs::path& file) {
    return !extensions.contains(file.extension()) ||
           !absl::c_all_of(file.stem().string(), absl::ascii_isdigit);
  });
}

// Renames `from` to `to`. If `to` is a folder for which HasUnrelatedFiles is
// true, moves the files of `from` into it instead. If `to` is any other folder,
// it is first renamed to `backup`, because rename() cannot replace a folder
// that is not empty.
std::error_code MoveIntoPlace(const fs::path& from, const fs::path& to,
                              const fs::path& backup) {
  std::error_code error;
  if (!fs::is_directory(to, error)) {
    fs::rename(from, to, error);
  } else if (HasUnrelatedFiles(to, from)) {
    for (const fs::path& file :
         std::vector<fs::path>(fs::directory_iterator(from), {})) {
      if (!error) fs::rename(file, to / file.filename(), error);
    }
  } else {
    fs::rename(to, backup, error);
    if (error) return error;
    fs::rename(from, to, error);
    std::error_code ignored;
    if (error) fs::rename(backup, to, ignored);  // Keeps the earlier export.
  }
  return error;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Staging>> Staging::For(
    const std::string& target) {
  std::unique_ptr<Staging> staging(new Staging);
  std::error_code error;
  const fs::file_status target_status = fs::status(target, error);
  if (fs::is_directory(target_status) || !fs::path(target).has_filename()) {
    return CannotWrite(target, "it is a folder");
  }
  staging->is_stream_ = target == "-" || target == "/dev/stdout" ||
                        absl::StartsWith(target, "/dev/fd/") ||
                        fs::is_other(target_status);
  staging->target_ = target;
  // rename() would replace a read-only file, or a symbolic link itself. Behave
  // like open() instead: refuse a read-only file, and follow a link.
  if (!staging->is_stream_) {
    if (access(target.c_str(), W_OK) != 0 && errno != ENOENT) {
      return CannotWrite(target, LastError().message());
    }
    // access() has refused a cycle of links. The last link may dangle.
    for (fs::path& path = staging->target_; fs::is_symlink(path, error);) {
      path = path.parent_path() / fs::read_symlink(path, error);
    }
  }
  // The folder is next to the target, because rename() cannot cross file
  // systems.
  std::string folder = (staging->is_stream_ ? fs::temp_directory_path(error)
                                            : staging->target_.parent_path()) /
                       ".gpuprof-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    return CannotWrite(target, LastError().message());
  }
  staging->folder_ = folder;
  return staging;
}

void Staging::Discard() const {
  std::error_code ignored;
  if (!folder_.empty()) fs::remove_all(folder_, ignored);
}

absl::Status Staging::CopyToStream() const {
  std::ifstream in(path(), std::ios::binary);
  // Remove the temporary folder before copying, because SIGPIPE kills this
  // process if the other end closes the pipe. `in` keeps the file readable.
  Discard();
  std::ofstream device;
  if (target_ != "-") device.open(target_, std::ios::binary | std::ios::app);
  std::ostream& out = target_ == "-" ? std::cout : device;
  if (in.peek() != EOF) out << in.rdbuf();
  return out.flush() && in.peek() == EOF
             ? absl::OkStatus()
             : CannotWrite(target_, LastError().message());
}

std::vector<fs::path> Staging::Targets() const {
  std::vector<fs::path> targets;
  if (is_stream_) return targets;
  for (const fs::path& staged : fs::directory_iterator(folder_)) {
    targets.push_back(target_.parent_path() / staged.filename());
  }
  return targets;
}

absl::StatusOr<std::vector<std::string>> Staging::Commit() {
  std::vector<fs::path> staged(fs::directory_iterator(folder_), {});
  if (is_stream_) {
    if (staged != std::vector{path()}) {
      return CannotWrite(target_, "this export consists of several files");
    }
    if (absl::Status status = CopyToStream(); !status.ok()) return status;
    return std::vector<std::string>();
  }
  // Check and flush every file before the first is moved.
  absl::c_sort(staged);
  std::vector<std::string> targets;
  for (const fs::path& from : staged) {
    const fs::path to = target_.parent_path() / from.filename();
    std::error_code error = Fsync(from);
    if (error) return CannotWrite(to, error.message());
    const fs::file_status old = fs::status(to, error);
    if (fs::exists(old) && old.type() != fs::status(from, error).type()) {
      return CannotWrite(to, "it exists, and has another file type");
    }
    if (fs::exists(old)) fs::permissions(from, old.permissions(), error);
    targets.push_back(to);
  }
  for (size_t i = 0; i < staged.size(); ++i) {
    const std::error_code error =
        MoveIntoPlace(staged[i], targets[i], folder_ / absl::StrCat(".old", i));
    if (error) return CannotWrite(targets[i], error.message());
  }
  return targets;
}

}  // namespace gpuprof::output
