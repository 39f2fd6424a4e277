// Reads a signature from left to right. Outside brackets, a space, '*' or '&'
// ends the return type, and a parameter list that no "::" follows ends the
// name.
#include "record/recorder/function_name.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace gpuprof::recorder {
namespace {

// Removes the bracketed group at the front of `text`, and returns it.
absl::string_view TakeGroup(absl::string_view& text) {
  const char open = text.front();
  const char close = open == '('   ? ')'
                     : open == '<' ? '>'
                     : open == '[' ? ']'
                                   : '}';
  size_t length = 0;
  for (int depth = 0; length < text.size();) {
    const char c = text[length++];
    if (c == open) ++depth;
    if (c == close && --depth == 0) break;
  }
  const absl::string_view group = text.substr(0, length);
  text.remove_prefix(length);
  return group;
}

// Removes and returns the name of an operator, such as "operator<<",
// "operator()" or "operator bool".
absl::string_view TakeOperator(absl::string_view& text) {
  constexpr size_t kKeyword = absl::string_view("operator").size();
  // The first character after the keyword may itself be '('.
  const absl::string_view name = text.substr(0, text.find('(', kKeyword + 1));
  text.remove_prefix(name.size());
  return name;
}

bool IsNameCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || (c & 0x80) != 0;
}

bool StartsWithOperator(absl::string_view text) {
  return absl::ConsumePrefix(&text, "operator") && !text.empty() &&
         !IsNameCharacter(text.front());
}

// If `text`, the rest after a parameter list, goes on with a local class or a
// lambda, removes what precedes the "::" and returns true.
bool SkipToLocalName(absl::string_view& text) {
  absl::string_view rest = text;
  while (absl::ConsumePrefix(&rest, " const") ||
         absl::ConsumePrefix(&rest, " volatile") ||
         absl::ConsumePrefix(&rest, " ") || absl::ConsumePrefix(&rest, "&")) {
  }
  if (!absl::StartsWith(rest, "::")) return false;
  text = rest;
  return true;
}

// Builds a name in a buffer.
class NameWriter {
 public:
  explicit NameWriter(absl::Span<char> buffer) : buffer_(buffer) {}

  void Append(absl::string_view part) {
    size_ += part.copy(buffer_.data() + size_, buffer_.size() - size_);
  }
  void Clear() { size_ = 0; }
  [[nodiscard]] absl::string_view name() const {
    return {buffer_.data(), size_};
  }
  [[nodiscard]] bool is_between_names() const {
    return size_ == 0 || buffer_[size_ - 1] == ':';
  }

 private:
  absl::Span<char> buffer_;
  size_t size_ = 0;
};

// Handles a bracketed group that stands in place of a name, such as
// "(anonymous namespace)" or "<lambda(int)>". Returns true for a lambda.
bool AddUnnamed(absl::string_view group, absl::string_view& rest,
                NameWriter& out) {
  const bool is_lambda = absl::StartsWith(group.substr(1), "lambda") ||
                         group == "(anonymous class)";
  if (is_lambda) {
    out.Append("lambda");
  } else {
    absl::ConsumePrefix(&rest, "::");
  }
  return is_lambda;
}

}  // namespace

absl::string_view QualifiedName(absl::string_view signature,
                                absl::string_view function,
                                absl::Span<char> buffer) {
  NameWriter out(buffer);
  absl::string_view rest = signature;
  while (!rest.empty()) {
    const char c = rest.front();
    if (out.is_between_names() && StartsWithOperator(rest)) {
      out.Append(TakeOperator(rest));
    } else if (c == '(' || c == '<' || c == '{' || c == '[') {
      const bool follows_name = !out.is_between_names();
      const absl::string_view group = TakeGroup(rest);
      if (!follows_name) {
        // Nested lambdas, and their operator(), add nothing to the name.
        if (AddUnnamed(group, rest, out)) return out.name();
      } else if (c == '(' && out.name() != "decltype" &&
                 !SkipToLocalName(rest)) {
        break;
      }
    } else {
      rest.remove_prefix(1);
      if (c == ' ' || c == '*' || c == '&') {
        out.Clear();
      } else {
        out.Append({&c, 1});
      }
    }
  }
  // A template's __func__ may have arguments, and an operator's differs in
  // spaces.
  const bool is_understood =
      absl::EndsWith(out.name(), function.substr(0, function.find('<'))) ||
      (StartsWithOperator(function) &&
       absl::StrContains(out.name(), "operator"));
  return is_understood && !out.name().empty() ? out.name() : function;
}

}  // namespace gpuprof::recorder
