// The instructions that only compute a value. Those that the manual calls approximate are exact here.
#pragma once
#include <bit>
#include <cmath>

#include "program.h"

#define FORMULA(expression) \
  [](const Instruction &in, Word a, Word b, Word c) -> Word { return in.type.fit(expression); }
#define REAL_FORMULA(expression)                                                        \
  [](const Instruction &in, Word first, Word second, Word third) -> Word {              \
    double a = in.type.to_real(first), b = in.type.to_real(second), c = in.type.to_real(third); \
    return in.type.from_real(expression);                                               \
  }

inline bool is_less(Type type, Word a, Word b) {
  return type.is_signed() ? SignedWord(type.fit(a)) < SignedWord(type.fit(b)) : type.fit(a) < type.fit(b);
}

// For setp and set. A `u` behind a float's relation makes it true of NaN too.
inline bool compare(const Instruction &in, Word a, Word b) {
  Type type = in.source_type;
  std::string_view relation = in.modifiers.at(0);
  double x = type.to_real(a), y = type.to_real(b);
  if (type.is_float() && std::isunordered(x, y)) return relation == "nan" || relation.ends_with("u");
  if (relation == "nan" || relation == "num") return relation == "num";
  bool less = type.is_float() ? x < y : is_less(type, a, b), greater = type.is_float() ? x > y : is_less(type, b, a);
  relation = relation.substr(0, 2);
  if (relation == "eq") return !less && !greater;
  if (relation == "ne") return less || greater;
  if (relation == "lt" || relation == "lo") return less;
  if (relation == "le" || relation == "ls") return !greater;
  return relation == "gt" || relation == "hi" ? greater : !less;
}

inline Word multiply(const Instruction &in, Word a, Word b, Word addend) {
  auto widened = [&](Word word) { return in.type.is_signed() ? __int128(SignedWord(in.type.fit(word))) : in.type.fit(word); };
  unsigned __int128 product = (unsigned __int128)widened(a) * widened(b);
  if (in.has("wide")) return Word(product) + addend;
  return in.type.fit(Word(in.has("hi") ? product >> in.type.bits : product) + addend);
}

// A GPU gives some value for a division by zero, and does not stop.
inline Word divide(Type type, Word a, Word b) {
  a = type.fit(a), b = type.fit(b);
  if (!b) return ~Word(0);
  return type.is_signed() ? Word(__int128(SignedWord(a)) / SignedWord(b)) : a / b;
}

inline Word shift_right(Type type, Word a, uint32_t count) {
  if (type.is_signed()) return SignedWord(type.fit(a)) >> std::min(count, 63u);
  return count < 64 ? type.fit(a) >> count : 0;
}

inline Word reversed(Word a, int bits) {
  Word result = 0;
  for (int bit = 0; bit < bits; bit++) result |= (a >> bit & 1) << (bits - 1 - bit);
  return result;
}

inline Word convert(const Instruction &in, Word a, Word, Word) {
  Type to = in.type, from = in.source_type;
  if (!from.is_float()) {
    a = from.fit(a);
    if (!to.is_float()) return to.fit(a);
    return from.is_signed() ? to.from_real(SignedWord(a)) : to.from_real(a);
  }
  double x = from.to_real(a);
  x = in.has("rni") ? std::rint(x) : in.has("rzi") ? std::trunc(x) : in.has("rmi") ? std::floor(x) : in.has("rpi") ? std::ceil(x) : x;
  if (to.is_float()) return to.from_real(x);
  // A value that an integer cannot hold gives the nearest that it can.
  __int128 most = (__int128(1) << (to.bits - to.is_signed())) - 1, least = to.is_signed() ? -most - 1 : 0;
  return std::isnan(x) ? 0 : Word(std::clamp(__int128(std::clamp(x, -1e30, 1e30)), least, most));
}

inline Word test_property(const Instruction &in, Word a, Word, Word) {
  double x = in.type.to_real(a);
  if (in.has("infinite") || in.has("finite")) return in.has("finite") ? std::isfinite(x) : std::isinf(x);
  if (in.has("notanumber") || in.has("number")) return std::isnan(x) == in.has("notanumber");
  throw Fault(Fault::BAD_PTX, "this test is not interpreted");
}

inline const std::map<std::string_view, Formula> FOR_ANY_TYPE = {
    {"cvt", convert},
    {"testp", test_property},
    {"cvta", FORMULA(a)},
    {"selp", FORMULA(c ? a : b)},
    {"set", FORMULA(compare(in, a, b) ? ~Word(0) : 0)},
    {"setp", [](const Instruction &in, Word a, Word b, Word) -> Word { return compare(in, a, b); }},
};

inline const std::map<std::string_view, Formula> FOR_INTEGERS = {
    {"add", FORMULA(a + b)},
    {"sub", FORMULA(a - b)},
    {"vadd", FORMULA(a + b + c)},
    {"vsub", FORMULA(a - b + c)},
    {"mul", multiply},
    {"mad", multiply},
    {"div", FORMULA(divide(in.type, a, b))},
    {"rem", FORMULA(a - divide(in.type, a, b) * b)},
    {"neg", FORMULA(-a)},
    {"abs", FORMULA(is_less(in.type, a, 0) ? -a : a)},
    {"min", FORMULA(is_less(in.type, a, b) ? a : b)},
    {"max", FORMULA(is_less(in.type, a, b) ? b : a)},
    {"and", FORMULA(a & b)},
    {"or", FORMULA(a | b)},
    {"xor", FORMULA(a ^ b)},
    {"not", FORMULA(~a)},
    {"cnot", FORMULA(!in.type.fit(a))},
    {"shl", FORMULA(uint32_t(b) < 64 ? a << uint32_t(b) : 0)},
    {"shr", FORMULA(shift_right(in.type, a, b))},
    {"popc", FORMULA(std::popcount(in.type.fit(a)))},
    {"clz", FORMULA(in.type.bits - std::bit_width(in.type.fit(a)))},
    {"brev", FORMULA(reversed(a, in.type.bits))},
};

inline const std::map<std::string_view, Formula> FOR_REALS = {
    {"add", REAL_FORMULA(a + b)},
    {"sub", REAL_FORMULA(a - b)},
    {"mul", REAL_FORMULA(a * b)},
    {"div", REAL_FORMULA(a / b)},
    {"fma", REAL_FORMULA(in.type.bits == 32 ? std::fmaf(a, b, c) : std::fma(a, b, c))},
    {"neg", REAL_FORMULA(-a)},
    {"abs", REAL_FORMULA(std::fabs(a))},
    {"min", REAL_FORMULA(std::fmin(a, b))},
    {"max", REAL_FORMULA(std::fmax(a, b))},
    {"copysign", REAL_FORMULA(std::copysign(b, a))},
    {"rcp", REAL_FORMULA(1 / a)},
    {"sqrt", REAL_FORMULA(std::sqrt(a))},
    {"rsqrt", REAL_FORMULA(1 / std::sqrt(a))},
    {"sin", REAL_FORMULA(std::sin(a))},
    {"cos", REAL_FORMULA(std::cos(a))},
    {"tanh", REAL_FORMULA(std::tanh(a))},
    {"ex2", REAL_FORMULA(std::exp2(a))},
    {"lg2", REAL_FORMULA(std::log2(a))},
};

// Null for an unknown name. `exch` and `cas` are operations of `atom`, which gives them the old value first.
inline Formula find_formula(std::string_view name, Type type) {
  if (name == "exch") return FORMULA(b);
  if (name == "cas") return FORMULA(in.type.fit(a) == in.type.fit(b) ? c : a);
  for (auto *table : {&FOR_ANY_TYPE, type.is_float() ? &FOR_REALS : &FOR_INTEGERS})
    if (auto found = table->find(name); found != table->end()) return found->second;
  return nullptr;
}
