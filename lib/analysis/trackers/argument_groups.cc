// Follows each thread's scopes to find the values that the keys of --by and
// --where have at each event. A group's text has one line for each key of --by:
// a letter for the type and then the value, or nothing.
#include "analysis/trackers/argument_groups.h"

#include <bit>
#include <cmath>
#include <compare>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using Relation = ArgumentCondition::Relation;

std::string EncodeValue(int64_t value) { return absl::StrCat("i", value); }
std::string EncodeValue(const std::string& text) {
  return "t" + absl::CHexEscape(text);
}
std::string EncodeValue(const std::vector<int64_t>& list) {
  return "t" + absl::StrJoin(list, " ");
}
// 2.0 is in the group of 2. NaN is text, because it cannot be sorted.
std::string EncodeValue(double value) {
  if (!std::isfinite(value)) return absl::StrCat("t", value);
  return value == std::trunc(value) && std::abs(value) < 0x1p53
             ? EncodeValue(static_cast<int64_t>(value))
             : absl::StrFormat("r%.17g", value);
}

Cell DecodeValue(absl::string_view text) {
  int64_t integer = 0;
  double real = 0;
  std::string unescaped;
  if (absl::ConsumePrefix(&text, "t")) {
    return absl::CUnescape(text, &unescaped) ? Cell(unescaped) : Cell();
  }
  if (absl::ConsumePrefix(&text, "i") && absl::SimpleAtoi(text, &integer)) {
    return Number(integer);
  }
  if (absl::ConsumePrefix(&text, "r") && absl::SimpleAtod(text, &real)) {
    return real;
  }
  return Missing();
}

bool Holds(Relation relation, std::partial_ordering order) {
  switch (relation) {
    case Relation::kEqual:
      return std::is_eq(order);
    case Relation::kNotEqual:
      return std::is_neq(order);
    case Relation::kLess:
      return std::is_lt(order);
    case Relation::kLessOrEqual:
      return std::is_lteq(order);
    case Relation::kGreater:
      return std::is_gt(order);
    case Relation::kGreaterOrEqual:
      return std::is_gteq(order);
  }
  return false;
}

bool Meets(const ArgumentCondition& condition, double value) {
  double given = 0;
  if (!absl::SimpleAtod(condition.value, &given)) given = NAN;
  // The program may have passed a float, as in arg("dt", 0.1f).
  const bool is_same_float =
      std::abs(given) < 1e38 && value == static_cast<float>(given);
  return Holds(condition.relation, value <=> (is_same_float ? value : given));
}
bool Meets(const ArgumentCondition& condition, int64_t value) {
  int64_t integer = 0;
  if (absl::SimpleAtoi(condition.value, &integer)) {
    return Holds(condition.relation, value <=> integer);
  }
  double real = 0;
  if (!absl::SimpleAtod(condition.value, &real)) real = NAN;
  return Holds(condition.relation, static_cast<double>(value) <=> real);
}
bool Meets(const ArgumentCondition& condition, const std::string& text) {
  return Holds(condition.relation, text <=> condition.value);
}
// "!=" means that no element is equal. Any other relation needs only one
// element.
bool Meets(const ArgumentCondition& condition,
           const std::vector<int64_t>& list) {
  const auto meets = [&](int64_t value) { return Meets(condition, value); };
  return condition.relation == Relation::kNotEqual
             ? absl::c_all_of(list, meets)
             : absl::c_any_of(list, meets);
}

// Converts the cells of a column to the one type that can hold them all.
void GiveOneType(Table& table, size_t column) {
  const auto has = [&]<typename T>(const T& /*type*/) {
    return absl::c_any_of(table.rows, [&](const Row& row) {
      return std::holds_alternative<T>(row[column]);
    });
  };
  const Unit unit = has(std::string()) ? Unit::kText
                    : has(0.0)         ? Unit::kReal
                                       : Unit::kId;
  table.columns[column].unit = unit;
  for (Row& row : table.rows) {
    Cell& cell = row[column];
    if (unit == Unit::kText && cell != Cell()) {
      cell = Readable(cell, Unit::kId);
    } else if (const auto* integer = std::get_if<WideInt>(&cell);
               integer != nullptr && unit == Unit::kReal) {
      cell = static_cast<double>(*integer);
    }
  }
}

}  // namespace

absl::StatusOr<ArgumentCondition> ParseCondition(absl::string_view text) {
  constexpr std::pair<absl::string_view, Relation> kOperators[] = {
      {"!=", Relation::kNotEqual},       {"<=", Relation::kLessOrEqual},
      {">=", Relation::kGreaterOrEqual}, {"==", Relation::kEqual},
      {"=", Relation::kEqual},           {"<", Relation::kLess},
      {">", Relation::kGreater}};
  const absl::string_view key = text.substr(0, text.find_first_of("!<>="));
  absl::string_view rest = text.substr(key.size());
  for (const auto& [symbol, relation] : kOperators) {
    if (!absl::StripAsciiWhitespace(key).empty() &&
        absl::ConsumePrefix(&rest, symbol)) {
      return ArgumentCondition{std::string(absl::StripAsciiWhitespace(key)),
                               relation,
                               std::string(absl::StripAsciiWhitespace(rest))};
    }
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "\"", text,
      "\" is not a condition, such as level=2, size>=1000 or phase!=setup"));
}

ArgumentGroups::ArgumentGroups(ProcessContext& context)
    : filter_(context.selection().filter),
      names_(context.names()),
      ungrouped_{.unmet = (1U << filter_.where.size()) - 1},
      of_launch_(ungrouped_),
      has_summary_(context.process().totals_only) {
  for (const std::string& key : filter_.by) keys_.push_back(names_.Intern(key));
  for (const ArgumentCondition& condition : filter_.where) {
    keys_.push_back(names_.Intern(condition.key));
  }
  if (is_active()) unnamed_key_ = names_.Intern(format::kUnnamedKey);
}

std::vector<std::string> ArgumentGroups::EncodedValues(
    format::NameId group) const {
  std::vector<std::string> values;
  if (group != format::kNoId) values = absl::StrSplit(names_[group], '\n');
  values.resize(filter_.by.size());
  return values;
}

void ArgumentGroups::Apply(const format::Argument& argument, Group& group) {
  for (size_t i = 0; i < keys_.size(); ++i) {
    if (keys_[i] != argument.key) continue;
    seen_keys_ |= uint64_t{1} << i;
    format::VisitValue(argument.value, [&](const auto& value) {
      if (i < filter_.by.size()) {
        std::vector<std::string> values = EncodedValues(group.id);
        values[i] = EncodeValue(value);
        group.id = names_.Intern(absl::StrJoin(values, "\n"));
      } else {
        const size_t condition = i - filter_.by.size();
        group.unmet &= ~(1U << condition);
        if (!Meets(filter_.where[condition], value)) {
          group.unmet |= 1U << condition;
        }
      }
    });
  }
}

Group ArgumentGroups::Enter(Group outer, const reader::ThreadEvent& event) {
  using Kind = reader::ThreadEvent::Kind;
  if (event.kind == Kind::kScopeBeginInteger) {
    Apply({unnamed_key_, event.integer}, outer);
  }
  if (event.kind == Kind::kScopeBeginReal) {
    Apply({unnamed_key_, event.real}, outer);
  }
  for (const format::Argument& argument : event.arguments()) {
    Apply(argument, outer);
  }
  return outer;
}

Group ArgumentGroups::Of(const format::Range& range) {
  Group group = ungrouped_;
  if (!is_active()) return group;
  if ((range.flags & format::Range::kHasReal) != 0) {
    Apply({unnamed_key_, std::bit_cast<double>(range.number)}, group);
  } else if ((range.flags & format::Range::kHasInteger) != 0) {
    Apply({unnamed_key_, range.number}, group);
  }
  if (range.arguments == nullptr) return group;
  for (const format::Argument& argument : *range.arguments) {
    Apply(argument, group);
  }
  return group;
}

void ArgumentGroups::OnRange(const format::Range& range,
                             reader::RangeChange change) {
  if (change == reader::RangeChange::kBegin) {
    Of(range);  // Notes the keys as seen.
  }
}

Group ArgumentGroups::OfThread(uint32_t tid) const {
  const auto stack = stacks_.find(tid);
  const Group* group =
      stack == stacks_.end() ? nullptr : stack->second.innermost();
  return group == nullptr ? ungrouped_ : *group;
}

void ArgumentGroups::OnThreadEvents(
    uint32_t tid, absl::Span<const reader::ThreadEvent> events) {
  if (!is_active()) return;
  events_ = events.data();
  of_events_.clear();
  reader::ScopeStack<Group>& stack = stacks_[tid];
  for (const reader::ThreadEvent& event : events) {
    of_events_.push_back(
        Enter(stack.depth() == 0 ? ungrouped_ : *stack.innermost(), event));
    if (event.begins_scope()) stack.Push(of_events_.back());
    if (event.ends_scope()) stack.Pop();
  }
  if (stack.depth() == 0) stacks_.erase(tid);
}

void ArgumentGroups::OnApiCall(
    const format::ApiCall& call,
    absl::Span<const reader::LaunchedWork> launched) {
  if (!is_active()) return;
  // Work that clock error puts before the call has already been dispatched.
  const size_t pending = absl::c_count_if(launched, [&](const auto& work) {
    return work.start_ns >= call.span.start_ns;
  });
  if (pending != 0) {
    launches_[call.span.correlation] = {OfThread(call.tid), pending};
  }
}

void ArgumentGroups::OnGpuWork(const reader::GpuWork& work) {
  if (!is_active()) return;
  const auto found = launches_.find(work.span.correlation);
  if (found == launches_.end()) {
    of_launch_ =
        work.launch == nullptr ? ungrouped_ : OfThread(work.launch->tid);
  } else {
    of_launch_ = found->second.group;
    if (--found->second.pending == 0) launches_.erase(found);
  }
  for (const auto* scope : reader::OutermostFirst(work.captured)) {
    of_launch_ = InReplay(of_launch_, *scope);
  }
}

Group ArgumentGroups::InReplay(Group outer,
                               const reader::LaunchScope& captured) {
  if (!is_active()) return outer;
  for (const format::Argument& argument : captured.arguments) {
    Apply(argument, outer);
  }
  return outer;
}

std::vector<Column> ArgumentGroups::Columns() const {
  std::vector<Column> columns;
  columns.reserve(filter_.by.size());
  for (const std::string& key : filter_.by) {
    columns.push_back({"by_" + key, Unit::kText, key});
  }
  return columns;
}

Row ArgumentGroups::Cells(format::NameId group) const {
  Row cells;
  for (const std::string& value : EncodedValues(group)) {
    cells.push_back(DecodeValue(value));
  }
  return cells;
}

void ArgumentGroups::Complete(Table& table) const {
  for (const Column& column : Columns()) {
    GiveOneType(table, table.Find(column.key).value());
  }
  if (is_active() && has_summary_) {
    table.warnings.emplace_back(
        "a process that recorded a summary has no arguments, so --by does not "
        "split its "
        "times, and --where leaves them out");
    return;
  }
  for (size_t i = 0; i < keys_.size(); ++i) {
    if ((seen_keys_ >> i & 1) != 0) continue;
    table.warnings.push_back(absl::StrCat(
        "no scope, range or mark has the argument \"", names_[keys_[i]], "\""));
  }
}

}  // namespace gpuprof::analysis
