"""Has outlines-core, which wraps Rust's regex-automata, build a pattern's automaton.

`pattern.py` runs this file by its path, so it must not import the package. It reads an
expression, its symbols and a limit as JSON, and prints the table's rows, or `null` if they are too
many.
"""

import json
import sys

from outlines_core import Index, Vocabulary


def automaton(pattern: str, alphabet: str, most_states: int) -> list[list[int]] | None:
    # The library takes no pattern that can meet an anchor before its first letter. So the text is
    # matched as a second line, where the anchors of lines mean the same as those of the text.
    # Without the `$`, a match would hide the longer ones that begin with it. The library refuses a
    # state with no move, so the other branch gives one to each, by a letter that no alphabet has.
    whole = rf"\n(?:(?m:{pattern})|.*\uffff)$"
    tokens = {letter: [i] for i, letter in enumerate(alphabet + "\uffff\n")}
    index = Index(whole, Vocabulary(len(tokens), tokens))
    moves, accepting = index.get_transitions(), index.get_final_states()
    states = [moves[index.get_initial_state()][tokens["\n"][0]]]
    numbers, rows = {states[0]: 0, None: -1}, []
    for state in states:
        targets = [moves.get(state, {}).get(i) for i in range(len(alphabet))]
        for target in targets:
            if target not in numbers:
                numbers[target] = len(states)
                states.append(target)
        if len(states) > most_states:
            return None
        rows.append([int(state in accepting), *(numbers[target] for target in targets)])
    return rows


if __name__ == "__main__":
    try:
        json.dump(automaton(*json.load(sys.stdin)), sys.stdout)
    except ValueError as error:
        sys.exit(str(error))
