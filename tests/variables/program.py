"""Random programs. Each function runs once, so each of its variables has one true value."""

import random
from dataclasses import dataclass, field

HEADING = """\
#include <stdint.h>
#include <stdio.h>
enum mode { IDLE, BUSY, DONE, LOST };
struct pair { int32_t a, b; };
struct reals { float a, b; };
struct mixed { int8_t a; double b; int16_t c; };
struct fields { unsigned a : 5; int b : 11; unsigned c : 13; };
struct large { int64_t a; int32_t b; uint32_t c; int64_t d, e; };
typedef int32_t quad __attribute__((vector_size(16)));
int32_t table[256];
volatile uint32_t sink, seeds[] = {%s};
volatile float float_sink;
volatile double double_sink;
volatile quad quad_sink;
void *volatile escaped;
"""

INTEGERS = ["int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "int32_t", "uint32_t", "long",
            "int64_t", "uint64_t"]
RECORDS = {
    "struct pair": {"a": "int32_t", "b": "int32_t"},
    "struct reals": {"a": "float", "b": "float"},
    "struct mixed": {"a": "int8_t", "b": "double", "c": "int16_t"},
    "struct fields": {"a": "uint8_t", "b": "int16_t", "c": "uint16_t"},
    "struct large": {"a": "int64_t", "b": "int32_t", "c": "uint32_t", "d": "int64_t",
                     "e": "int64_t"},
}
SCALARS = [*INTEGERS, "float", "float", "double", "double", "_Bool", "enum mode", "int32_t *"]
SEED_COUNT, DEPTH, RECURSION = 64, 4, 3
ATTRIBUTES = {"extern": "__attribute__((noinline))", "static": "static __attribute__((noinline))",
              "inline": "static inline __attribute__((always_inline))"}


@dataclass
class Variable:
    name: str
    type: str
    line: int = 0  # after which it has its value; 0 for an argument
    escapes: bool = False  # so it lies in memory, where the optimiser may store it late

    def parts(self):
        """(expression, type) of each scalar in it."""
        if self.type == "quad":
            return [(f"{self.name}[{index}]", "int32_t") for index in range(4)]
        members = RECORDS.get(self.type, {"": self.type})
        return [(f"{self.name}.{name}".rstrip("."), type_) for name, type_ in members.items()]


@dataclass
class Function:
    name: str
    variables: dict = field(default_factory=dict)


class Program:
    """`source(True)` is a copy that prints "FUNCTION DEPTH VARIABLE PART..." for each value."""

    def __init__(self, seed, size=16):
        self.random = random.Random(seed)
        seeds = ", ".join(f"{self.random.getrandbits(32)}U" for _ in range(SEED_COUNT))
        self.lines = [(line, "") for line in (HEADING % seeds).splitlines()]
        self.functions, self.left = {}, size
        calls = []
        while self.left > 0:
            calls.append(self.call([], 0))
        self.add("__attribute__((noinline)) void run(void) {")
        for call in calls:
            self.add(f"    sink = {call};")
        self.add("}")
        self.add("int main(void) { run(); return sink == 1; }")

    def source(self, records=False):
        return "".join(f"{line} {note * records}".rstrip() + "\n" for line, note in self.lines)

    def add(self, line, note=""):
        self.lines.append((line, note))

    def number(self, scope):
        """Of 32 bits with no sign, whose arithmetic is always defined."""
        pick = self.random
        if not scope or pick.random() < 0.25:
            return f"seeds[{pick.randrange(SEED_COUNT)}]"
        part, type_ = pick.choice(pick.choice(scope).parts())
        if type_ == "int32_t *":
            part = f"({part} - table)"
        number = f"(uint32_t){'(int32_t)' * (type_ in ('float', 'double'))}{part}"
        return pick.choice([number, f"({number} + {pick.randrange(1, 99)}U)",
                            f"({number} * {pick.randrange(3, 99)}U)", f"({number} >> 3)",
                            f"({number} ^ {self.number(scope)})"])

    def value(self, type_, scope):
        """Floats stay small multiples of a quarter, so that no rounding tells builds apart."""
        pick = self.random
        alike = [part for variable in scope for part, own in variable.parts() if own == type_]
        alike += [variable.name for variable in scope if variable.type == type_]
        if alike and pick.random() < 0.4:
            step = {"float": " + 0.25F", "double": " - 1.5", "quad": " ^ 5"}.get(type_, "")
            return pick.choice(alike) + pick.choice(["", step])
        if type_ in RECORDS or type_ == "quad":
            types = RECORDS[type_].values() if type_ in RECORDS else ["int32_t"] * 4
            return f"({type_}){{{', '.join(self.value(own, scope) for own in types)}}}"
        number = f"{pick.getrandbits(31)}U" if pick.random() < 0.2 else self.number(scope)
        if type_ in ("float", "double"):
            return f"({type_})(int16_t){number} * 0.25F"
        if type_.endswith("64_t"):
            return f"({type_})({number} * UINT64_C({pick.getrandbits(40)}))"
        return {"_Bool": f"(_Bool)({number} & 4)", "enum mode": f"(enum mode)({number} & 3)",
                "int32_t *": f"&table[{number} & 255]"}.get(type_, f"({type_}){number}")

    def choose_type(self):
        roll = self.random.random()
        return self.random.choice(SCALARS if roll < 0.8 else [*RECORDS, "quad"])

    def use(self, variable):
        if variable.type in ("float", "double", "quad"):
            return f"{variable.type}_sink = {variable.name};"
        return f"sink = {self.number([variable])};"

    @staticmethod
    def note(function, depth, variable):
        def spell(part, type_):
            if type_ in ("float", "double"):
                return "%.17g", part
            if type_ == "int32_t *":
                part = f"4 * ({part} - table)"
            return (("%llu", f"(unsigned long long){part}") if type_ == "uint64_t"
                    else ("%lld", f"(long long){part}"))
        forms, parts = zip(*(spell(*part) for part in variable.parts()))
        return (f'printf("{function} %d {variable.name} {" ".join(forms)}\\n", '
                f'{depth}, {", ".join(parts)});')

    def statements(self, scope, level):
        """Yields each line with the variable that it declares, or None."""
        pick = self.random
        for index in range(pick.randrange(3, 8)):
            roll = pick.random()
            if roll < 0.55:
                variable = Variable(f"v{index}", self.choose_type(), escapes=pick.random() < 0.1)
                text = f"{variable.type} {variable.name} = {self.value(variable.type, scope)};"
                yield text + f" escaped = &{variable.name};" * variable.escapes, variable
                scope.append(variable)
            elif roll < 0.8 and self.left > 0 and level < DEPTH:
                yield f"sink = {self.call(scope, level + 1)};", None
            else:
                guard = f"if ({self.number(scope)} & 8) " * (pick.random() < 0.5)
                yield guard + self.use(pick.choice(scope)), None
        if self.left > 0 and level < DEPTH and pick.random() < 0.6:
            yield f"sink = {self.call(scope, level + 1)};", None
        for variable in pick.sample(scope, pick.randrange(len(scope) + 1)):
            yield self.use(variable), None

    def call(self, outer, level):
        """Writes a new function, and gives the one call of it."""
        pick = self.random
        self.left -= 1
        function = Function(f"f{len(self.functions)}")
        name = function.name
        self.functions[name] = function
        kind = pick.choice(["extern", "extern", "static", "static", "inline"])
        arguments = [Variable(f"a{index}", self.choose_type())
                     for index in range(pick.choice([1, 2, 2, 3, 3, 4, 5, 7, 10]))]
        scope = list(arguments)
        is_recursive = kind != "inline" and (self.left == 0 or level == DEPTH or pick.random() < .2)
        body = list(self.statements(scope, DEPTH if is_recursive else level))
        depth = "depth" if is_recursive else "0"
        passed = [self.value(variable.type, outer) for variable in arguments]
        if is_recursive:
            again = ", ".join(self.value(variable.type, arguments) for variable in arguments)
            body.insert(pick.randrange(len(body) + 1), (
                f"if (depth + 1 < {RECURSION} + (int)(seeds[0] & 1)) "
                f"{{ sink = {name}({again}, depth + 1); sink = 0; }}", None))
            arguments.append(Variable("depth", "int32_t"))
            passed.append("0")
        ends_in_call = not is_recursive and self.left > 0 and level < DEPTH and pick.random() < 0.4
        result = self.call(scope, level + 1) if ends_in_call else self.number(scope)

        declared = ", ".join(f"{variable.type} {variable.name}" for variable in arguments)
        self.add(f"{ATTRIBUTES[kind]} uint32_t {name}({declared})")
        self.add("{", " ".join(self.note(name, depth, variable) for variable in arguments))
        for text, variable in body:
            self.add(f"    {text}", self.note(name, depth, variable) if variable else "")
            if variable:
                variable.line = len(self.lines)
        self.add(f"    return {result};")
        self.add("}")
        function.variables = {variable.name: variable for variable in [*scope, *arguments]}
        if kind == "extern" and pick.random() < 0.3:
            self.add(f"__typeof__({name}) *volatile to_{name} = {name};")
            name = f"to_{name}"
        return f"{name}({', '.join(passed)})"
