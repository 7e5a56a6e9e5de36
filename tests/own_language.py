"""A language written outside the package, as docs/synthesis.md shows it."""

from preflab.synthesis import Language, ProgramError

STEPS = {"double": lambda x: 2 * x, "inc": lambda x: x + 1, "square": lambda x: x * x}


class Chain(Language):
    rules = ("stop", *STEPS)

    def draw(self, choose):
        steps = [choose(tuple(STEPS))]
        while len(steps) < 4 and (rule := choose(self.rules)) != "stop":
            steps.append(rule)
        return tuple(steps)

    def rules_of(self, program):
        return program if len(program) == 4 else (*program, "stop")

    def parse(self, source):
        steps = tuple(source.split())
        if not 1 <= len(steps) <= 4 or not STEPS.keys() >= set(steps):
            raise ProgramError("PARSEERROR", "a program is one to four known steps.")
        return steps

    def unparse(self, program):
        return " ".join(program)

    def compile(self, program):
        def run(inputs):
            value = inputs[0]
            for step in program:
                value = STEPS[step](value)
            return value

        return run

    def input_types(self, program):
        return ("int",)

    def draw_input(self, type_name, random):
        return random.randint(-3, 3)
