// Linking the texts of one image.
#pragma once
#include "parser.h"
#include "system_calls.h"

class Module {
 public:
  void add(std::string_view text, int capability) {
    Unit &unit = units.emplace_back();
    Parser(text, unit).parse();
    if (unit.capability > capability) throw Fault(Fault::BAD_PTX, "this GPU cannot run sm_" + std::to_string(unit.capability));
    for (auto &[name, symbol] : unit.symbols) {
      if (symbol.linkage == Symbol::OWN) continue;
      auto [earlier, is_first] = shared.emplace(name, symbol);
      if (!is_first && symbol.linkage == Symbol::VISIBLE) {
        if (earlier->second.linkage == Symbol::VISIBLE) throw Fault(Fault::BAD_PTX, name + " is defined twice");
        earlier->second = symbol;
      }
    }
  }

  void link() {
    for (Unit &unit : units) {
      for (Function &function : unit.functions)
        for (Instruction &in : function.code) resolve_all(unit, in.operands);
      for (Unit::Datum &datum : unit.data) {
        resolve(unit, datum.value);
        memory.store(datum.address, datum.type, datum.value.offset);
      }
    }
  }

  // The host can ask for a unit's own symbols too.
  const Symbol &find(const std::string &name, bool is_function) const {
    const Symbol *symbol = nullptr;
    for (auto unit = units.begin(); !symbol && unit != units.end(); unit++) symbol = seen_from(*unit, name);
    if (!symbol || symbol->is_function != is_function) throw Fault(Fault::NOT_FOUND, "");
    return *symbol;
  }

  bool has_function_at(Word address) const {
    for (const Unit &unit : units)
      for (const Function &function : unit.functions)
        if (Word(&function) == address) return true;
    return false;
  }

 private:
  std::deque<Unit> units;
  std::map<std::string, Symbol> shared;

  const Symbol *seen_from(const Unit &unit, const std::string &name) const {
    auto own = unit.symbols.find(name), other = shared.find(name);
    if (own != unit.symbols.end() && own->second.linkage == Symbol::OWN) return &own->second;
    return other == shared.end() ? nullptr : &other->second;
  }

  void resolve_all(const Unit &unit, std::vector<Operand> &operands) {
    for (Operand &operand : operands) resolve(unit, operand);
  }

  // Only a system call stays a symbol.
  void resolve(const Unit &unit, Operand &operand) {
    resolve_all(unit, operand.parts);
    if (operand.kind != Operand::SYMBOL || is_system_call(operand.symbol)) return;
    const Symbol *symbol = seen_from(unit, operand.symbol);
    if (!symbol) throw Fault(Fault::BAD_PTX, "nothing defines " + operand.symbol);
    operand = {.offset = symbol->address + operand.offset};
  }
};
