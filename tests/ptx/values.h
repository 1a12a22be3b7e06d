// PTX's scalar types. Every register holds 64 bits, and an instruction's type says how to read them.
#pragma once
#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

using Word = uint64_t;
using SignedWord = int64_t;

// What a real GPU or its driver would refuse. The codes are CUDA's.
struct Fault : std::runtime_error {
  enum Code { BAD_VALUE = 1, NO_DEVICE = 100, BAD_DEVICE = 101, NO_CONTEXT = 201, BAD_PTX = 218, NOT_FOUND = 500,
              BAD_ADDRESS = 700, HANG = 702, MISALIGNED = 716, BAD_CALL = 718, TRAP = 719 } code;
  Fault(Code code, const std::string &text) : std::runtime_error(text), code(code) {}
};

template <class To, class From> To same_bits(From from) {
  To to{};
  std::memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

struct Type {
  char kind = 'b';  // b, u, s or f
  int bits = 64;

  // From a name such as u32. A predicate is one bit.
  static std::optional<Type> named(std::string_view name) {
    if (name == "pred") return Type{'b', 1};
    bool is_type = name.size() > 1 && std::strchr("busf", name[0]) && name[1] >= '1' && name[1] <= '9';
    if (!is_type) return std::nullopt;
    return Type{name[0], std::stoi(std::string(name.substr(1)))};
  }

  int bytes() const { return bits / 8; }
  bool is_float() const { return kind == 'f'; }
  bool is_signed() const { return kind == 's'; }

  // Cut to this type's width, and extended again by its sign.
  Word fit(Word word) const {
    int unused = 64 - bits;
    return is_signed() ? Word(SignedWord(word << unused) >> unused) : word << unused >> unused;
  }
  double to_real(Word word) const { return bits == 32 ? same_bits<float>(word) : same_bits<double>(word); }
  template <class Number> Word from_real(Number number) const {
    return bits == 32 ? same_bits<Word>(float(number)) : same_bits<Word>(double(number));
  }
};
