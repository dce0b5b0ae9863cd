"""The script of `studio`: pickled calls on standard input, their results and warnings out."""

import gc
import os
import pickle
import sys
from pathlib import Path


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    gc.set_threshold(100_000)
    sys.path.insert(0, str(Path(__file__).parents[2]))  # the very package that sends the calls
    from femwalk.errors import muted

    while True:
        job = pickle.load(sys.stdin.buffer)
        with muted() as said:
            try:
                function, arguments = pickle.loads(job)
                made = function(*arguments)
            except Exception as error:
                made = error
        pickle.dump((made, said), answers)
        answers.flush()


if __name__ == "__main__":
    main()
