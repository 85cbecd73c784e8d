"""Running a call on several numbers of threads."""

import opsmith


def on_each_thread_count(function, *arguments):
    """The results of `function(*arguments)` on 1, 2 and 3 threads."""
    results = []
    for count in (1, 2, 3):
        opsmith.set_num_threads(count)
        results.append(function(*arguments))
    return results
