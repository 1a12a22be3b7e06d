// From an instruction's spelling, such as atom.global.add.u32, to what it does.
#pragma once
#include <sstream>

#include "formulas.h"

// An unknown instruction is a fault only if it runs.
inline Instruction decode(std::string_view spelling) {
  using enum Instruction::Action;
  static const std::map<std::string, Instruction::Action> ACTIONS = {
      {"mov", MOVE}, {"ld", LOAD}, {"st", STORE}, {"atom", ATOMIC}, {"membar", NOTHING}, {"fence", NOTHING},
      {"bra", BRANCH}, {"call", CALL}, {"ret", RETURN}, {"exit", EXIT}, {"trap", TRAP},
      {"shfl", SHUFFLE}, {"vote", VOTE}, {"bar", BARRIER}, {"barrier", BARRIER}};

  Instruction in;
  in.spelling = spelling;
  std::istringstream parts(in.spelling);
  std::string name, part;
  std::getline(parts, name, '.');
  for (int types = 0; std::getline(parts, part, '.');) {
    std::optional<Type> type = Type::named(part);
    if (!type) in.modifiers.push_back(part);
    if (type) in.source_type = *type;
    if (type && !types++) in.type = *type;
  }

  if (auto found = ACTIONS.find(name); found != ACTIONS.end()) in.action = found->second;
  else if ((in.formula = find_formula(name, in.type))) in.action = COMPUTE;

  if (in.has("param")) in.action = MOVE;
  if (in.action == BARRIER && in.has("warp")) in.action = WARP_BARRIER;
  if (in.action == BARRIER && in.has("red")) in.action = UNKNOWN;
  if (in.action == ATOMIC && !(in.formula = find_formula(in.modifiers.back(), in.type))) in.action = UNKNOWN;
  return in;
}
