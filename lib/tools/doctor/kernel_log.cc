#include "tools/doctor/kernel_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <system_error>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/os/file_descriptor.h"

namespace gpuprof::doctor {
namespace {

// Of DOMAIN:BUS:DEVICE, whose digits NVML and the kernel count differently.
std::optional<uint64_t> PlaceOf(absl::string_view id) {
  const std::vector<absl::string_view> parts =
      absl::StrSplit(id.substr(0, id.find_first_of(". ")), ':');
  uint64_t place = 0;
  for (const absl::string_view part : parts) {
    uint32_t number = 0;
    if (parts.size() != 3 || !absl::SimpleHexAtoi(part, &number)) {
      return std::nullopt;
    }
    place = place << 8 | number;
  }
  return place;
}

// A log that was emptied while open begins with zeros.
bool BeginsAsText(absl::string_view log) {
  constexpr size_t kHeaderBytes = 256;
  const size_t start = log.find_first_not_of('\0');
  return start == absl::string_view::npos ||
         !absl::StrContains(log.substr(start, kHeaderBytes), '\0');
}

}  // namespace

// As in "NVRM: Xid (PCI:0000:3b:00): 79, pid=1234". Under MIG the instance
// follows the place, as in "(PCI:0000:3b:00 GPU-I:05)".
void KernelLog::Take(absl::string_view line) {
  // A restart of the machine or the driver resets every GPU.
  if (absl::StrContains(line, "NVRM: loading NVIDIA")) by_place_.clear();
  constexpr absl::string_view kLead = "NVRM: Xid (";
  const size_t at = line.find(kLead);
  if (at == absl::string_view::npos) return;
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(absl::StripPrefix(line.substr(at + kLead.size()), "PCI:"),
                     absl::MaxSplits("):", 1));
  const std::optional<uint64_t> place = PlaceOf(parts.first);
  uint32_t xid = 0;
  if (place &&
      absl::SimpleAtoi(parts.second.substr(0, parts.second.find(',')), &xid)) {
    // Xid 154 tells of a change in the recovery that a GPU needs.
    if (xid == 154 && absl::StrContains(line, "to 0x0 (None)")) {
      by_place_.erase(*place);
    } else {
      by_place_[*place].insert(xid);
    }
  }
}

absl::StatusOr<KernelLog> KernelLog::Read(const std::string& path) {
  constexpr size_t kMaxBytes = size_t{4} << 30;
  constexpr size_t kLongestLine = size_t{64} << 10;
  const auto failure = [&](absl::string_view why) {
    return absl::UnavailableError(
        absl::StrCat("cannot read ", path, ": ", why));
  };
  // It has no end, but says when it has nothing more.
  const int waits = path == "/dev/kmsg" ? O_NONBLOCK : 0;
  const common::FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | waits));
  if (file.number() < 0) return failure(std::generic_category().message(errno));
  KernelLog log;
  std::string rest;
  std::vector<char> piece(kLongestLine);
  for (size_t bytes = 0; bytes < kMaxBytes;) {
    const ssize_t size = read(file.number(), piece.data(), piece.size());
    // The kernel has written over the oldest lines.
    if (size < 0 && (errno == EPIPE || errno == EINTR)) continue;
    if (size < 0 && errno != EAGAIN) {
      return failure(std::generic_category().message(errno));
    }
    if (size <= 0) {
      log.Take(rest);
      return log;
    }
    // Or a packed log would pass for one without errors.
    if (bytes == 0 && !BeginsAsText(absl::string_view(piece.data(), size))) {
      return failure("it is not plain text; unpack it, or save it as UTF-8");
    }
    bytes += size;
    rest.append(piece.data(), size);
    const size_t whole = rest.size() > 2 * kLongestLine
                             ? rest.size()
                             : rest.find_last_of("\r\n") + 1;
    for (const absl::string_view line :
         absl::StrSplit(absl::string_view(rest).substr(0, whole),
                        absl::ByAnyChar("\r\n"))) {
      log.Take(line);
    }
    rest.erase(0, whole);
  }
  return failure("it is over the limit of 4 GiB");
}

std::set<uint32_t> KernelLog::XidsOf(absl::string_view bus_id) const {
  const std::optional<uint64_t> place = PlaceOf(bus_id);
  const auto found = place ? by_place_.find(*place) : by_place_.end();
  return found == by_place_.end() ? std::set<uint32_t>() : found->second;
}

}  // namespace gpuprof::doctor
