// Parses the Linux kernel log (/dev/kmsg or a saved copy) for Xid errors, the
// NVIDIA driver's reports of GPU errors, and groups them by the GPU's PCI
// address.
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

// Packs DOMAIN:BUS:DEVICE into an integer. The strings cannot be compared,
// because NVML and the kernel pad the numbers differently.
std::optional<uint64_t> ParsePciAddress(absl::string_view id) {
  const std::vector<absl::string_view> parts =
      absl::StrSplit(id.substr(0, id.find_first_of(". ")), ':');
  uint64_t address = 0;
  for (const absl::string_view part : parts) {
    uint32_t number = 0;
    if (parts.size() != 3 || !absl::SimpleHexAtoi(part, &number)) {
      return std::nullopt;
    }
    address = address << 8 | number;
  }
  return address;
}

// Whether the start of the log is free of NUL bytes. Leading NULs are allowed:
// a log that was truncated while it was being written begins with them.
bool LooksLikeText(absl::string_view log) {
  constexpr size_t kHeaderBytes = 256;
  const size_t start = log.find_first_not_of('\0');
  return start == absl::string_view::npos ||
         !absl::StrContains(log.substr(start, kHeaderBytes), '\0');
}

}  // namespace

// Parses a line such as "NVRM: Xid (PCI:0000:3b:00): 79, pid=1234". With MIG
// the GPU instance follows the address, as in "(PCI:0000:3b:00 GPU-I:05)".
void KernelLog::ParseLine(absl::string_view line) {
  // The driver logs this line when it loads, after a reboot or a reload. That
  // resets every GPU, so earlier errors no longer apply.
  if (absl::StrContains(line, "NVRM: loading NVIDIA")) xids_by_address_.clear();
  constexpr absl::string_view kPrefix = "NVRM: Xid (";
  const size_t at = line.find(kPrefix);
  if (at == absl::string_view::npos) return;
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(
      absl::StripPrefix(line.substr(at + kPrefix.size()), "PCI:"),
      absl::MaxSplits("):", 1));
  const std::optional<uint64_t> address = ParsePciAddress(parts.first);
  uint32_t xid = 0;
  if (address &&
      absl::SimpleAtoi(parts.second.substr(0, parts.second.find(',')), &xid)) {
    // Xid 154 reports a change in the recovery action that a GPU needs. A
    // change to "None" means that the GPU has recovered.
    if (xid == 154 && absl::StrContains(line, "to 0x0 (None)")) {
      xids_by_address_.erase(*address);
    } else {
      xids_by_address_[*address].insert(xid);
    }
  }
}

absl::StatusOr<KernelLog> KernelLog::Read(const std::string& path) {
  constexpr size_t kMaxBytes = size_t{4} << 30;
  constexpr size_t kMaxLineBytes = size_t{64} << 10;
  const auto failure = [&](absl::string_view why) {
    return absl::UnavailableError(
        absl::StrCat("cannot read ", path, ": ", why));
  };
  // /dev/kmsg has no end of file. With O_NONBLOCK, EAGAIN marks the end.
  const int flags = path == "/dev/kmsg" ? O_NONBLOCK : 0;
  const common::FileDescriptor file(
      open(path.c_str(), O_RDONLY | O_CLOEXEC | flags));
  if (file.number() < 0) return failure(std::generic_category().message(errno));
  KernelLog log;
  std::string unparsed;
  std::vector<char> buffer(kMaxLineBytes);
  for (size_t bytes = 0; bytes < kMaxBytes;) {
    const ssize_t size = read(file.number(), buffer.data(), buffer.size());
    // EPIPE means that the kernel overwrote the oldest lines; read on.
    if (size < 0 && (errno == EPIPE || errno == EINTR)) continue;
    if (size < 0 && errno != EAGAIN) {
      return failure(std::generic_category().message(errno));
    }
    if (size <= 0) {
      log.ParseLine(unparsed);
      return log;
    }
    // A compressed or UTF-16 log would otherwise appear to have no errors.
    if (bytes == 0 && !LooksLikeText(absl::string_view(buffer.data(), size))) {
      return failure(
          "it is not plain text; decompress it, or save it as UTF-8");
    }
    bytes += size;
    unparsed.append(buffer.data(), size);
    // Parse the complete lines. An overlong line is parsed as it is, which
    // bounds the memory.
    const size_t complete_bytes = unparsed.size() > 2 * kMaxLineBytes
                                      ? unparsed.size()
                                      : unparsed.find_last_of("\r\n") + 1;
    for (const absl::string_view line :
         absl::StrSplit(absl::string_view(unparsed).substr(0, complete_bytes),
                        absl::ByAnyChar("\r\n"))) {
      log.ParseLine(line);
    }
    unparsed.erase(0, complete_bytes);
  }
  return failure("it is over the limit of 4 GiB");
}

std::set<uint32_t> KernelLog::XidsOf(absl::string_view bus_id) const {
  const std::optional<uint64_t> address = ParsePciAddress(bus_id);
  const auto found =
      address ? xids_by_address_.find(*address) : xids_by_address_.end();
  return found == xids_by_address_.end() ? std::set<uint32_t>() : found->second;
}

}  // namespace gpuprof::doctor
