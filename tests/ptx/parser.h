// Reads as much of PTX as GCC writes. Each function stands under its rule.
#pragma once
#include <unordered_map>
#include <utility>

#include "decoding.h"
#include "memory.h"
#include "tokens.h"

class Parser {
 public:
  Parser(std::string_view text, Unit &unit) : tokens(text), unit(unit) {}

  // unit := (header | section | linkage? (function | variables))*
  void parse() {
    while (!tokens.at_end()) {
      std::string_view word = tokens.next();
      if (tokens.accept(".target")) unit.capability = std::stoi(std::string(tokens.take().substr(3)));
      else if (word == ".version" || word == ".address_size" || word == ".file") tokens.skip_line();
      else if (word == ".section") tokens.skip_past("}");
      else definition();
    }
  }

 private:
  Tokens tokens;
  Unit &unit;
  Function *function = nullptr;
  std::vector<std::unordered_map<std::string, Operand>> scopes;
  std::unordered_map<std::string, Word> labels;

  void definition() {
    auto linkage = tokens.accept(".visible") ? Symbol::VISIBLE : tokens.accept(".weak") ? Symbol::WEAK : Symbol::OWN;
    bool is_external = tokens.accept(".extern");
    if (tokens.accept(".func") || tokens.accept(".entry")) function_definition(linkage);
    else if (is_external && tokens.accept(".shared")) external_shared();
    else if (is_external) tokens.skip_past(";");
    else if (tokens.accept(".global") || tokens.accept(".const") || tokens.accept(".shared")) variable(linkage);
    else throw Fault(Fault::BAD_PTX, "'" + std::string(tokens.next()) + "' is not interpreted");
  }

  void define(const std::string &name, Symbol symbol) {
    if (!unit.symbols.emplace(name, symbol).second) throw Fault(Fault::BAD_PTX, name + " is defined twice");
  }

  struct Attributes { Type type; bool is_pair = false; };

  // attributes := (".align" number | ".v2" | type)*, in which ".v2.u32" may be one word
  Attributes attributes() {
    Attributes found;
    while (tokens.is_directive()) {
      std::string_view word = tokens.take();
      if (word == ".align") tokens.take_number();
      found.is_pair |= word.starts_with(".v2");
      found.type = Type::named(word.substr(word.rfind('.') + 1)).value_or(found.type);
    }
    return found;
  }

  // count := ("[" number? "]")?
  Word count() {
    if (!tokens.accept("[")) return 1;
    Word number = tokens.is_number() ? tokens.take_number() : 0;
    tokens.expect("]");
    return number;
  }

  // variable := attributes name count ("=" operand)? ";"
  // Teams run one after another, so a .shared variable needs only one copy.
  void variable(Symbol::Linkage linkage) {
    Type type = attributes().type;
    std::string name(tokens.take());
    Word length = count();
    std::vector<Operand> values;
    if (tokens.accept("=")) values = {operand()};
    if (values.size() && values[0].kind == Operand::LIST) values = std::vector(values[0].parts);
    tokens.expect(";");
    if (length && values.size() > length) throw Fault(Fault::BAD_PTX, name + " has too many values");
    Word size = std::max<Word>(length, values.size()) * type.bytes(), address = memory.allocate(size, true);
    define(name, {address, size, false, linkage});
    for (size_t i = 0; i < values.size(); i++) unit.data.push_back({address + i * type.bytes(), type, values[i]});
  }

  // One with no length is the memory that a launch brings.
  void external_shared() {
    attributes();
    std::string name(tokens.take());
    if (!count()) define(name, {memory.allocate(LAUNCH_MEMORY, true), LAUNCH_MEMORY, false, Symbol::WEAK});
    tokens.expect(";");
  }

  // function := parameters? name parameters? directive* (";" | block)
  void function_definition(Symbol::Linkage linkage) {
    function = &unit.functions.emplace_back();
    scopes = {{}};
    labels.clear();
    function->results = parameters();
    function->name = tokens.take();
    function->parameters = parameters();
    while (tokens.next() != ";" && tokens.next() != "{") tokens.take();
    if (tokens.accept(";")) return unit.functions.pop_back();
    block();
    function->code.push_back(decode("ret"));
    for (Instruction &in : function->code)
      if (in.action == Instruction::BRANCH && in.operands[0].kind == Operand::SYMBOL)
        throw Fault(Fault::BAD_PTX, "no label " + in.operands[0].symbol + " in " + function->name);
    define(function->name, {Word(function), 0, true, linkage});
  }

  // parameters := "(" (".param" attributes name ","?)* ")"
  std::vector<int> parameters() {
    std::vector<int> registers;
    if (!tokens.accept("(")) return registers;
    while (!tokens.accept(")")) {
      attributes();
      registers.push_back(new_register(std::string(tokens.take())).index);
      tokens.accept(",");
    }
    return registers;
  }

  Operand new_register(const std::string &name) {
    return scopes.back()[name] = {.kind = Operand::REGISTER, .index = function->register_count++};
  }

  // block := "{" statement* "}". Its labels are its own, as its registers are.
  void block() {
    tokens.expect("{");
    size_t start = function->code.size();
    auto outer_labels = std::exchange(labels, {});
    scopes.emplace_back();
    while (!tokens.accept("}")) statement();
    scopes.pop_back();
    for (size_t i = start; i < function->code.size(); i++) {
      Instruction &in = function->code[i];
      if (in.action == Instruction::BRANCH && labels.contains(in.operands[0].symbol))
        in.operands[0] = {.offset = labels[in.operands[0].symbol]};
    }
    labels = std::move(outer_labels);
  }

  // statement := block | label ":" | declaration | instruction
  void statement() {
    std::string_view word = tokens.next();
    if (word == "{") block();
    else if (tokens.is_label()) labels[std::string(tokens.take())] = function->code.size(), tokens.expect(":");
    else if (word == ".loc" || word == ".file") tokens.skip_line();
    else if (word == ".callprototype" || word == ".pragma") tokens.skip_past(";");
    else if (word.starts_with(".reg") || word.starts_with(".param")) registers();
    else if (word.starts_with(".local")) local();
    else instruction();
  }

  // registers := attributes (name ("<" number ">")? ","?)+ ";"
  void registers() {
    bool is_pair = attributes().is_pair;
    do {
      std::string name(tokens.take());
      if (tokens.accept("<")) {
        for (Word i = 0, number = tokens.take_number(); i < number; i++) new_register(name + std::to_string(i));
        tokens.expect(">");
      } else if (is_pair) {
        Operand pair{.kind = Operand::LIST, .parts = {new_register(name + ".x"), new_register(name + ".y")}};
        scopes.back()[name] = pair;
      } else {
        new_register(name);
      }
    } while (tokens.accept(","));
    tokens.expect(";");
  }

  // local := attributes name count ";"
  void local() {
    constexpr Word ALIGNMENT = 128;
    Type type = attributes().type;
    scopes.back()[std::string(tokens.take())] = {.kind = Operand::LOCAL, .offset = function->local_bytes};
    function->local_bytes += (count() * type.bytes() + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
    tokens.expect(";");
  }

  // instruction := ("@" operand)? spelling (operand ","?)* ";"
  void instruction() {
    std::optional<Operand> guard;
    if (tokens.accept("@")) guard = operand();
    Instruction in = decode(tokens.take());
    in.guard = guard;
    in.operands = operands_up_to(";");
    if (in.action == Instruction::CALL) regularise_call(in.operands);
    function->code.push_back(std::move(in));
  }

  // To results, callee and arguments, each of which is there. An indirect call's prototype is of no use.
  static void regularise_call(std::vector<Operand> &operands) {
    if (operands[0].kind != Operand::LIST) operands.insert(operands.begin(), {.kind = Operand::LIST});
    operands.resize(3);
    if (operands[2].kind != Operand::LIST) operands[2] = {.kind = Operand::LIST};
  }

  std::vector<Operand> operands_up_to(std::string_view end) {
    std::vector<Operand> found;
    while (!tokens.accept(end)) {
      found.push_back(operand());
      tokens.accept(",");
    }
    return found;
  }

  // operand := "{" operands "}" | "(" operands ")" | "[" operand "]" | "!" operand | term ("+" term)*
  Operand operand() {
    if (tokens.accept("{")) return {.kind = Operand::LIST, .parts = operands_up_to("}")};
    if (tokens.accept("(")) return {.kind = Operand::LIST, .parts = operands_up_to(")")};
    if (tokens.accept("[")) return operands_up_to("]").at(0);
    bool is_negated = tokens.accept("!");
    Operand sum = term();
    while (tokens.accept("+")) sum.offset += term().offset;
    sum.is_negated = is_negated;
    return sum;
  }

  // term := "-"? number | "generic" "(" operand ")" | name
  Operand term() {
    if (tokens.accept("-")) return {.offset = -tokens.take_number()};
    if (tokens.is_number()) return {.offset = tokens.take_number()};
    if (tokens.accept("generic")) return operand().parts.at(0);
    std::string name(tokens.take());
    for (auto scope = scopes.rbegin(); scope != scopes.rend(); scope++)
      if (auto found = scope->find(name); found != scope->end()) return found->second;
    auto special = std::find(SPECIAL_REGISTERS.begin(), SPECIAL_REGISTERS.end(), name);
    if (special != SPECIAL_REGISTERS.end()) return {.kind = Operand::SPECIAL, .index = int(special - SPECIAL_REGISTERS.begin())};
    if (name == "_") return {};  // a result that is thrown away
    return {.kind = Operand::SYMBOL, .symbol = name};
  }
};
