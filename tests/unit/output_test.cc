// Tests terminal output: units, escaping, truncation of names, and the layout
// of a tree. Each test spells out the expected text.
#include <gmock/gmock.h>

#include <sstream>

#include "analysis/util/format_units.h"
#include "output/terminal/table.h"
#include "output/text/escape.h"

namespace gpuprof::output {
namespace {

using analysis::Number;
using analysis::Unit;

TEST(Readable, PicksUnitsAndDigits) {
  EXPECT_EQ(Readable(Number(999), Unit::kNs), "999 ns");
  EXPECT_EQ(Readable(Number(1250), Unit::kNs), "1.25 us");
  EXPECT_EQ(Readable(Number(9996), Unit::kNs), "10.0 us");
  EXPECT_EQ(Readable(Number(999'700), Unit::kNs), "1.00 ms");
  EXPECT_EQ(Readable(Number(7'199'000'000'000), Unit::kNs), "7199 s");
  EXPECT_EQ(Readable(Number(86'400'000'000'000), Unit::kNs), "24.0 h");
  EXPECT_EQ(Readable(Number(1000), Unit::kBytes), "1000 B");
  EXPECT_EQ(Readable(Number(3 << 19), Unit::kBytes), "1.50 MiB");
  EXPECT_EQ(Readable(25e9, Unit::kBytesPerSecond), "25.0 GB/s");
  EXPECT_EQ(Readable(Number(1234567), Unit::kCount), "1,234,567");
  EXPECT_EQ(Readable(Number(-123), Unit::kCount), "-123");
  EXPECT_EQ(Readable(Number(1234567), Unit::kId), "1234567");
  EXPECT_EQ(Readable(analysis::Missing(), Unit::kNs), "-");
}

TEST(Text, EscapesInvalidUtf8AndControlCharacters) {
  EXPECT_EQ(ValidUtf8("gr\xc3\xbc\xc3\x9f\n\xff\xc3"),
            "gr\xc3\xbc\xc3\x9f\n\\xff\\xc3");
  EXPECT_EQ(ValidUtf8("\xc0\xaf\xed\xa0\x80"), "\\xc0\\xaf\\xed\\xa0\\x80");
  EXPECT_EQ(Printable("\x1b[2J\xc2\x9b\n"), "\\x1b[2J\\xc2\\x9b\\x0a");
}

TEST(Text, TruncatesByDisplayWidth) {
  EXPECT_EQ(DisplayWidth("前向"), 4);
  EXPECT_EQ(Truncate("前向传播层", 8), "前向...");
  EXPECT_EQ(Truncate("forward", 7), "forward");
}

TEST(Text, ShortensSignaturesFromTheInnermostTemplate) {
  const char* name =
      "void ns::run<ns::Add<std::pair<int, float>>, 4>(float*, int (*)(int))";
  EXPECT_EQ(ShortenSignature(name, 80), name);
  EXPECT_EQ(ShortenSignature(name, 50),
            "ns::run<ns::Add<std::pair<int, float>>, 4>");
  EXPECT_EQ(ShortenSignature(name, 36), "ns::run<ns::Add<std::pair<...>>, 4>");
  EXPECT_EQ(ShortenSignature(name, 30), "ns::run<ns::Add<...>, 4>");
  EXPECT_EQ(ShortenSignature(name, 18), "ns::run<n....>, 4>");
  EXPECT_EQ(ShortenSignature(
                "void run<f(a, b)::[lambda(int) (instance 12)]>(int, int)", 26),
            "run<f()::[lambda()#12]>");
}

// `parent` is a row index. Only three rows fit. "unended" is shown despite its
// 0 ns, because its child has 50 ns, and "tiny" is left out. The column "Open"
// is hidden because it sets hide_if_all_zero (the `true`) and all its values
// are zero.
TEST(Terminal, ShowsTheMostExpensiveBranchesOfATree) {
  const auto node = [](std::optional<int> parent, int depth, const char* name,
                       int ns) {
    return analysis::Row{Number(parent), Number(depth), std::string(name),
                         Number(ns), Number(0)};
  };
  const analysis::Table table = {
      .title = "Tree",
      .columns = {{"parent"},
                  {"depth"},
                  {"name", Unit::kName, "Name"},
                  {"total_ns", Unit::kNs, "Total"},
                  {"open", Unit::kCount, "Open", true}},
      .rows = {node({}, 0, "big", 900), node(0, 1, "tiny", 1),
               node({}, 0, "unended", 0), node(2, 1, "inner", 50)},
      .is_tree = true};
  std::ostringstream out;
  WriteForTerminal({table}, {.top_rows = 3}, out);
  EXPECT_EQ(out.str(),
            "Tree\n"
            "   Total  Name\n"
            "  900 ns  big\n"
            "    0 ns  unended\n"
            "   50 ns    inner\n"
            "  ... and 1 more; --top 0 shows all.\n");
}

}  // namespace
}  // namespace gpuprof::output
