// PTX as words and single marks. A word includes its dots, as `ld.param.u32`, `.reg` and `%tid.x` do.
#pragma once
#include <cctype>

#include "values.h"

class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest(text) { take(); }

  std::string_view next() const { return current; }
  bool at_end() const { return current.empty(); }
  bool is_directive() const { return !at_end() && current[0] == '.'; }
  bool is_number() const { return !at_end() && std::isdigit(current[0]); }
  bool is_label() const { return !rest.empty() && rest[0] == ':'; }

  std::string_view take() {
    std::string_view taken = current;
    skip_space();
    size_t length = 0;
    while (length < rest.size() && is_in_word(rest[length])) length++;
    current = rest.substr(0, length ? length : 1);
    rest.remove_prefix(current.size());
    if (taken.empty() && current.empty() && has_started) throw Fault(Fault::BAD_PTX, "the text ends too soon");
    has_started = true;
    return taken;
  }

  bool accept(std::string_view word) { return current == word && !take().empty(); }
  void expect(std::string_view word) {
    if (!accept(word)) throw Fault(Fault::BAD_PTX, "'" + std::string(current) + "' in place of " + std::string(word));
  }
  void skip_past(std::string_view word) { while (take() != word) {} }
  // For the directives that have no `;`.
  void skip_line() {
    skip_to("\n");
    take();
  }

  // 0f and 0d start the bits of a floating-point number.
  Word take_number() {
    std::string digits(take());
    bool is_bits = digits.size() > 2 && digits[0] == '0' && std::strchr("fFdD", digits[1]);
    return is_bits ? std::stoull(digits.substr(2), nullptr, 16) : std::stoull(digits, nullptr, 0);
  }

 private:
  std::string_view rest, current;
  bool has_started = false;

  static bool is_in_word(char c) { return std::isalnum(c) || c == '_' || c == '$' || c == '%' || c == '.'; }

  void skip_to(std::string_view end) {
    size_t found = rest.find(end);
    rest.remove_prefix(found == rest.npos ? rest.size() : found + end.size());
  }

  void skip_space() {
    while (!rest.empty()) {
      if (std::isspace(rest[0])) rest.remove_prefix(1);
      else if (rest.starts_with("//")) skip_to("\n");
      else if (rest.starts_with("/*")) skip_to("*/");
      else return;
    }
  }
};
