"""Take turns between contenders, so that a busy moment on the machine does not fall on only one."""

from statistics import median


def interleave(contenders, rounds, measure):
    """Return each contender's result from every round, by name. A result of None drops the contender."""
    results = {contender.name: [] for contender in contenders}
    for number in range(rounds):
        first = number % len(contenders)
        for contender in contenders[first:] + contenders[:first]:
            if contender.name in results:
                result = measure(contender)
                if result is None:
                    del results[contender.name]
                else:
                    results[contender.name].append(result)
    return results


def medians(results):
    return {name: median(values) for name, values in results.items()}


def added_median(results, baseline):
    """From lists of samples: the median, over rounds, of how far a round's median is above the baseline's."""
    return {
        name: median(median(ours) - median(base) for ours, base in zip(rounds, results[baseline], strict=True))
        for name, rounds in results.items()
        if name != baseline
    }


def added_p99(results, baseline):
    """Rounds are pooled here, since one round has too few samples for a tail."""
    tails = {}
    for name, rounds in results.items():
        samples = sorted(sample for one_round in rounds for sample in one_round)
        tails[name] = samples[int(0.99 * (len(samples) - 1))]
    return {name: tail - tails[baseline] for name, tail in tails.items() if name != baseline}
