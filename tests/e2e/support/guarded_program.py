"""Random C programs that tempt an optimiser to run code ahead of its test: small arms, arms that
end alike, early exits and inlined helpers. Each function is called once or twice, so many lines
never run."""

import random
import re

VARIABLES = ["a", "b", "c", "total"]
HEAD = """volatile unsigned input, output;
unsigned total, table[8];
__attribute__((noinline)) void sink(unsigned value)
{
    output = value;
}"""


class Writer:
    def __init__(self, seed):
        self.random, self.lines, self.helpers = random.Random(seed), [HEAD], []

    def value(self):
        first, second = self.random.sample(VARIABLES, 2)
        number = self.random.randrange(4)
        return self.random.choice([str(number), first, f"{first} + {number}", f"{first} * {second}",
                                   f"table[{first} % 8]"])

    def test(self):
        first, second = self.random.sample(VARIABLES, 2)
        number = self.random.randrange(1, 6)
        test = self.random.choice([f"{first} > {number}", f"{first} == {number}", f"!{first}",
                                   f"{first} < {second}", f"{first} & {number}"])
        if self.random.random() < 0.2:
            return f"({test}) {self.random.choice(['&&', '||'])} ({self.test()})"
        return test

    def simple(self):
        target = self.random.choice(VARIABLES)
        choices = [f"{target} = {self.value()};", f"{target} += {self.value()};", f"{target}++;",
                   f"sink({self.value()});", f"table[{target} % 8] = {self.value()};"]
        if self.helpers:
            choices.append(f"{target} = {self.random.choice(self.helpers)}({self.value()}, b, c);")
        return self.random.choice(choices)

    def block(self, depth, exits):
        for _ in range(self.random.randint(1, 2) if depth else 4):
            self.statement(depth, exits)
        if depth and self.random.random() < 0.3:
            self.lines.append(self.random.choice([f"return {self.value()};", *exits]))

    def statement(self, depth, exits):
        kind = self.random.choices(["simple", "if", "else", "for", "switch"],
                                   [2 + 3 * depth ** 2, 3, 2, 1, 1])[0]
        if kind == "simple":
            self.lines.append(self.simple())
            return
        if kind == "for":
            self.lines.append(f"for (unsigned i = 0, n = ({self.value()}) % 4; i < n; i++) {{")
            self.block(depth + 1, ["break;", "continue;", "goto end;"])
        elif kind == "switch":
            self.lines.append(f"switch ({self.random.choice(VARIABLES)}) {{")
            for case in range(self.random.choice([2, 3, 6])):
                self.lines.append(f"case {case}:")
                self.block(depth + 2, exits)
                self.lines += ["break;"] * (self.random.random() < 0.8)
        else:
            self.lines.append(f"if ({self.test()}) {{")
            self.block(depth + 1, exits)
            if kind == "else":
                self.lines.append("} else {")
                self.block(depth + 1, exits)
        self.lines.append("}")

    def function(self, head):
        self.lines += [f"{head}(unsigned a, unsigned b, unsigned c)", "{"]
        self.block(0, ["goto end;"])
        self.lines += [self.simple(), "end:", f"return {self.value()};", "}"]


def guarded_program(seed, functions=20):
    writer = Writer(seed)
    for name in ["first", "second"]:
        writer.function(f"static inline unsigned {name}")
        writer.helpers.append(name)
    for number in range(functions):
        writer.function(f"__attribute__((noinline)) unsigned f{number}")
    writer.lines += ["int main(void)", "{"]
    for number in range(functions):
        for _ in range(writer.random.randint(1, 2)):
            arguments = ", ".join(f"input + {writer.random.randrange(6)}" for _ in range(3))
            writer.lines += [f"total = input + {writer.random.randrange(6)};",
                             f"sink(f{number}({arguments}));"]
    return "\n".join([*writer.lines, "return 0;", "}", ""])


def counting_itself(program):
    """The same program, which also prints the number of each statement's line as it gets there."""
    statement = re.compile(r"^(?=(if|for|switch) |(?!volatile|unsigned).*;$)", re.MULTILINE)
    return statement.sub(r'__builtin_printf("%d ", __LINE__); ', program), \
        {number for number, line in enumerate(program.splitlines(), 1) if statement.match(line)}
