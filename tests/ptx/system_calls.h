// The routines that the driver gives to every module.
#pragma once
#include <cstdio>
#include <vector>

#include "memory.h"

inline const char *string_at(Word address) { return static_cast<const char *>(memory.checked(address, 1)); }

// The arguments lie in memory, each aligned to its own size.
inline Word print(Word format_address, Word arguments) {
  auto next_argument = [&](int bytes) {
    arguments += -arguments % bytes + bytes;
    return memory.load(arguments - bytes, Type{'u', bytes * 8});
  };
  std::string format = string_at(format_address);
  for (size_t at = 0; at < format.size();) {
    if (format[at] != '%') {
      std::putchar(format[at++]);
      continue;
    }
    std::string piece = format.substr(at, format.find_first_of("%cdiouxXpsaAeEfFgG", at + 1) + 1 - at);
    at += piece.size();
    char conversion = piece.back();
    if (conversion == '%') std::putchar('%');
    else if (conversion == 's') std::printf(piece.c_str(), string_at(next_argument(8)));
    else if (std::strchr("aAeEfFgG", conversion)) std::printf(piece.c_str(), same_bits<double>(next_argument(8)));
    else std::printf(piece.c_str(), next_argument(piece.find_first_of("lzjtp") == piece.npos ? 4 : 8));
  }
  return 0;
}

inline bool is_system_call(const std::string &name) { return name == "vprintf" || name == "malloc" || name == "free"; }

inline Word system_call(const std::string &name, const std::vector<Word> &arguments) {
  if (name == "vprintf") return print(arguments.at(0), arguments.at(1));
  if (name == "malloc") return memory.allocate(arguments.at(0));
  if (arguments.at(0)) memory.release(arguments[0]);
  return 0;
}
