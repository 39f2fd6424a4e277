// Tests file rotation: the option `rotate` splits a trace into parts, and
// `keep` deletes the oldest parts. Each test records a known number of scopes
// and reads the parts back.
//
// A part is one file, such as run.part000001.gpuprof. Reading run.gpuprof reads
// all its parts. A chunk is the unit in which a trace is written. It counts as
// "evicted" if `keep` deleted it, and as "missing" if it was lost otherwise.
// Both options are sizes in bytes: `rotate` of one part, and `keep` of all
// parts together.
#include <filesystem>
#include <set>

#include "sdk/sdk_test.h"

namespace gpuprof::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Rotation : public SdkTest {
 protected:
  static constexpr int64_t kCount = 500'000;

  Rotation() {
    options_.rotate = 64 << 10;
    options_.on_full = OnFull::kBlock;
  }

  // Records one window (start to stop) with the scope "all along", which
  // contains kCount scopes with the values 0 to kCount - 1.
  void Record() {
    Start();
    {
      GPUPROF_SCOPE("all along");
      RecordNumberedScopes(kCount);
    }
    ASSERT_TRUE(stop().ok());
  }

  static std::set<fs::path> Files() {
    return {fs::directory_iterator("."), {}};
  }
  static uint64_t TotalBytes() {
    uint64_t bytes = 0;
    for (const fs::path& file : Files()) bytes += fs::file_size(file);
    return bytes;
  }
};

TEST_F(Rotation, ThePartsAddUpAndEachIsReadableAlone) {
  Record();
  Record();
  EXPECT_GT(Files().size(), 10);
  EXPECT_EQ(Files().begin()->filename(), "run.part000001.gpuprof");
  int64_t in_parts = 0;
  for (const fs::path& part : Files()) {
    EXPECT_LE(fs::file_size(part), options_.rotate);
    EXPECT_EQ(Overview(part)["missing_chunks"], 0);
    EXPECT_THAT(Warnings(part), testing::ContainsRegex("unfinished|rotation"));
    const auto scopes = RowsByName(part, "scopes");
    if (scopes.contains("scope")) in_parts += scopes.at("scope")["count"];
  }
  EXPECT_EQ(in_parts, 2 * kCount);
  EXPECT_EQ(ScopesIn(output_path()), 2 * kCount);
  EXPECT_EQ(RowsByName(kTrace, "scopes").at("all along")["count"], 2);
  EXPECT_EQ(Overview(kTrace)["evicted_chunks"], 0);

  fs::remove("run.part000002.gpuprof");
  EXPECT_GT(Overview(kTrace)["missing_chunks"], 0);
}

TEST_F(Rotation, TheSizeLimitKeepsTheNewestParts) {
  options_.keep = 4 * options_.rotate;
  Record();
  EXPECT_LE(TotalBytes(), options_.keep);
  EXPECT_GT(TotalBytes(), options_.keep - 2 * options_.rotate);
  const auto tree = RowsByName(kTrace, "tree");
  EXPECT_EQ(tree.at("all along")["count"], 1);
  EXPECT_LE(tree.at("all along")["self_ns"],
            Overview(kTrace)["recorded_ns"] - Overview(kTrace)["kept_from_ns"]);
  // No scope is missing after the oldest one that was kept.
  EXPECT_EQ(tree.at("scope")["min_value"] + tree.at("scope")["count"], kCount);
  EXPECT_TRUE(Overview(kTrace).Get<bool>("finished"));
  EXPECT_EQ(Overview(kTrace)["missing_chunks"], 0);
  EXPECT_THAT(Warnings(kTrace), HasSubstr("only what was kept"));

  ASSERT_TRUE(snapshot("").ok());
  EXPECT_FALSE(fs::exists(kTrace));
  EXPECT_EQ(ScopesIn("run.snapshot.gpuprof"), tree.at("scope")["count"]);
  // Once a file has the name kTrace itself, the reader takes that file and
  // warns that it left the parts out.
  fs::rename("run.snapshot.gpuprof", kTrace);
  EXPECT_THAT(Warnings(kTrace), testing::ContainsRegex("left out .*run.part"));
}

TEST_F(Rotation, ContinuesWhenTheNewestPartIsMoved) {
  options_.overwrite = true;
  Record();
  const std::set<fs::path> before = Files();
  fs::rename(*before.rbegin(), "moved.gpuprof");
  Record();
  EXPECT_TRUE(fs::exists(*before.begin()));
  EXPECT_EQ(ReportRows(".", "overview").size(), 1);
  EXPECT_EQ(ScopesIn("."), 2 * kCount);
}

TEST_F(Rotation, ContinuesWhenTheFolderIsDeleted) {
  options_.output = "out";
  Start();
  fs::remove_all("out");
  RecordScopes(5);
  EXPECT_TRUE(stop().ok());
  EXPECT_EQ(ScopesIn("out"), 5);
}

TEST_F(Rotation, ASizeLimitAloneEnablesRotation) {
  options_.rotate = 0;
  options_.keep = 512 << 10;
  Record();
  EXPECT_LE(TotalBytes(), options_.keep);
  EXPECT_GT(Overview(kTrace)["evicted_chunks"], 0);
}

TEST_F(Rotation, AnEarlierRunsPartsAreKeptUnlessOverwriteIsSet) {
  WriteFile("run.part000007.gpuprof", "earlier");
  WriteFile("other.part000007.gpuprof", "earlier");
  options_.keep = 2 * options_.rotate;
  Record();
  EXPECT_EQ(fs::path(output_path()).filename(), "run.2.gpuprof");
  EXPECT_EQ(ReadFile("run.part000007.gpuprof"), "earlier");

  options_.output = "other.gpuprof";
  options_.overwrite = true;
  Start();
  stop();
  EXPECT_FALSE(fs::exists("other.part000007.gpuprof"));
  EXPECT_EQ(Overview("other.gpuprof")["windows"], 1);
}

TEST_F(Rotation, AFileThatReplacedAPartIsNotDeleted) {
  options_.keep = 4 * options_.rotate;
  Record();
  const fs::path oldest = *Files().begin();
  fs::remove(oldest);  // The new file is likely to get its inode.
  WriteFile(oldest, "the user's");
  Record();
  EXPECT_EQ(ReadFile(oldest), "the user's");
}

TEST_F(Rotation, TheOutputNameFindsThePartsOfEveryRank) {
  setenv("RANK", "3", 1);
  Record();
  EXPECT_TRUE(fs::exists("run.rank3.part000001.gpuprof"));
  EXPECT_EQ(ScopesIn(kTrace), kCount);
}

}  // namespace
}  // namespace gpuprof::test
