// Tests the deltas of cumulative counters that wrap around, and the sampling of
// host metrics. The tests write their own /proc and /sys trees, so the expected
// rates follow from the numbers in those files.
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "common/telemetry/counter_delta.h"
#include "common/telemetry/host.h"
#include "support/read_back.h"

namespace gpuprof::telemetry {
namespace {

using enum format::Metric;

constexpr int64_t kSecond = 1'000'000'000;

// Returns the growth between two readings one second apart, or -1 if `counter`
// reports no growth value. `max_per_second` is the highest plausible rate,
// above which CounterDelta assumes a reset.
double DeltaOf(CounterDelta counter, uint64_t before, uint64_t after,
               double max_per_second) {
  EXPECT_FALSE(counter.Read(before, kSecond, max_per_second));
  return counter.Read(after, 2 * kSecond, max_per_second)
      .value_or(CounterDelta::Increase{-1})
      .amount;
}

TEST(CounterDelta, DistinguishesAWraparoundFromAReset) {
  EXPECT_EQ(DeltaOf({}, UINT64_MAX - 4, 5, 100), 10);
  EXPECT_EQ(DeltaOf({}, 1000, 5, 100), -1);
  EXPECT_EQ(DeltaOf(CounterDelta::MayWrapAt32Bits(), UINT32_MAX - 4, 5, 100),
            10);
}

// At 5e9 per second, a 32-bit counter can wrap within the second. A reading
// above 2^32 proves that the counter is wider.
TEST(CounterDelta, ReportsNothingIfAWraparoundCouldHaveBeenMissed) {
  EXPECT_EQ(DeltaOf(CounterDelta::MayWrapAt32Bits(), 5, 15, 5e9), -1);
  constexpr uint64_t kWide = uint64_t{1} << 40;
  EXPECT_EQ(DeltaOf(CounterDelta::MayWrapAt32Bits(), kWide,
                    kWide + 4'500'000'000, 5e9),
            4.5e9);
}

using HostSamples = test::FolderTest;

// Partitions, multipath devices, device-mapper volumes, bridges and loopback
// repeat the traffic of the physical devices, and must not be added to it.
TEST_F(HostSamples, CountOnlyPhysicalDisksAndInterfaces) {
  for (const char* folder : {"proc/net", "sys/block/nvme0c0n1/device",
                             "sys/block/dm-0", "sys/class/net/eth0/device"}) {
    std::filesystem::create_directories(folder);
  }
  const std::filesystem::path subsystem =
      "sys/devices/virtual/nvme-subsystem/nvme-subsys0";
  std::filesystem::create_directories(subsystem / "nvme0n1");
  std::filesystem::create_symlink("..", subsystem / "nvme0n1/device");
  std::filesystem::create_symlink("../.." / subsystem / "nvme0n1",
                                  "sys/block/nvme0n1");
  // Writes the files for sample number n. Each cumulative counter is n times
  // its growth from one sample to the next. The CPU fields are user, nice,
  // system, idle, iowait, irq, softirq, steal and guest; guest time is already
  // part of user time. Each disk reads 4 and writes 8 sectors of 512 bytes, and
  // each interface receives 100 and sends 300 bytes.
  const auto write = [](int n) {
    test::WriteFile(
        "proc/stat",
        absl::StrCat("cpu  ", 20 * n, " 0 ", 5 * n, " ", 65 * n, " ", 10 * n,
                     " 0 0 0 ", 20 * n, " 0\ncpu0 1\n"));
    test::WriteFile(
        "proc/meminfo",
        "MemTotal:  1000 kB\nMemFree: 1 kB\nMemAvailable:  400 kB\n");
    std::string disks;
    for (const char* disk : {"nvme0c0n1", "nvme0n1", "nvme0n1p1", "dm-0"}) {
      absl::StrAppend(&disks, "   8  0 ", disk, " 1 1 ", 4 * n, " 1 1 1 ",
                      8 * n, " 1 0 1 1\n");
    }
    test::WriteFile("proc/diskstats", disks);
    std::string interfaces =
        "Inter-|   Receive\n face |bytes packets errs drop fifo frame "
        "compressed multicast|bytes packets errs drop fifo colls carrier "
        "compressed\n";
    for (const char* interface : {"lo", "eth0", "br0"}) {
      absl::StrAppend(&interfaces, "  ", interface, ":", 100 * n,
                      " 1 0 0 0 0 0 0 ", 300 * n, " 1 0 0 0 0 0 0\n");
    }
    test::WriteFile("proc/net/dev", interfaces);
  };
  Host host(".");
  write(1);
  const format::Sample first = host.TakeSample(kSecond);
  EXPECT_EQ(first[kHostMemoryUsed], 600 * 1024);
  EXPECT_FALSE(first[kCpu]);
  EXPECT_FALSE(first[kDiskRead]);
  write(2);
  const format::Sample second = host.TakeSample(3 * kSecond);
  // The CPU was busy for 20 + 5 of 100 ticks. The rates are those of one disk
  // and one interface over 2 s.
  EXPECT_EQ(second[kCpu], 0.25);
  EXPECT_EQ(second[kIoWait], 0.1);
  EXPECT_EQ(second[kDiskRead], 1024);
  EXPECT_EQ(second[kDiskWritten], 2048);
  EXPECT_EQ(second[kNetworkReceived], 50);
  EXPECT_EQ(second[kNetworkSent], 150);
}

TEST_F(HostSamples, AreMissingWithoutProc) {
  Host host("nowhere");
  host.TakeSample(kSecond);
  EXPECT_TRUE(host.TakeSample(2 * kSecond).values.empty());
}

}  // namespace
}  // namespace gpuprof::telemetry
