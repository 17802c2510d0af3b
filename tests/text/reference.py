"""Language models and decoding straight from their definitions, in plain Python."""

import collections
import functools
import itertools
import math
import re
import statistics
import unicodedata

import numpy as np

from tests.ctc.reference import log_softmax, spell


class Model:
    """A back-off model, as a dict from each n-gram to its log10 probability and back-off."""

    def __init__(self, ngrams, order):
        self.ngrams, self.order = ngrams, order

    def __contains__(self, word):
        return (word,) in self.ngrams and word != "<unk>"

    def log_prob(self, context, word):
        if (*context, word) in self.ngrams:
            return self.ngrams[(*context, word)][0]
        if not context:
            return -100
        return self.ngrams.get(context, (0, 0))[1] + self.log_prob(context[1:], word)

    def score(self, words, bos=True, eos=True):
        words = ["<s>"] * bos + [w if w in self else "<unk>" for w in [*words, *["</s>"] * eos]]
        return sum(
            self.log_prob(tuple(words[max(0, i - self.order + 1) : i]), words[i])
            for i in range(bos, len(words))
        )

    def arpa(self):
        levels = [[g for g in self.ngrams if len(g) == n] for n in range(1, self.order + 1)]
        lines = ["\\data\\", *(f"ngram {n}={len(level)}" for n, level in enumerate(levels, 1))]
        for n, level in enumerate(levels, 1):
            lines += ["", f"\\{n}-grams:"]
            for ngram in level:
                log_prob, backoff = self.ngrams[ngram]
                lines.append(f"{log_prob}\t{' '.join(ngram)}" + f"\t{backoff}" * bool(backoff))
        return "\n".join([*lines, "", "\\end\\", ""])


def random_model(words, order, seed=0, count=60):
    """Its n-grams are drawn independently, so most lack their context or their suffix."""
    random = np.random.default_rng(seed)
    words = ["<s>", "</s>", *words]
    ngrams = {(word,) for word in words}
    for n in range(2, order + 1):
        ngrams |= {
            tuple(words[i] for i in random.integers(len(words), size=n)) for _ in range(count)
        }

    def weights(ngram):
        backoff = round(random.uniform(-1, 0.3), 3) * (len(ngram) < order and random.random() < 0.8)
        return round(random.uniform(-3, 0), 4), backoff

    return Model({ngram: weights(ngram) for ngram in sorted(ngrams)}, order)


def kneser_ney(sentences, order):
    """Interpolated modified Kneser-Ney, as Heafield et al. (2013) state it."""
    counts = collections.Counter(
        tuple(words[i : i + n])
        for words in (["<s>", *sentence.split(), "</s>"] for sentence in sentences)
        for n in range(1, order + 1)
        for i in range(len(words) - n + 1)
    )
    preceded = collections.Counter(ngram[1:] for ngram in counts)
    adjusted = {
        g: count if len(g) == order or g[0] == "<s>" else preceded[g] for g, count in counts.items()
    }
    adjusted |= {("<s>",): 0, ("<unk>",): adjusted.get(("<unk>",), 0)}
    probabilities = {(): 1 / (sum(len(g) == 1 for g in adjusted) - 1)}
    backoffs = {}
    for n in range(1, order + 1):
        level = {g: count for g, count in adjusted.items() if len(g) == n}
        t = collections.Counter(level.values())
        discounts = [0.5, 1, 1.5]
        if t[1] and t[2] and t[3]:
            found = [k - (k + 1) * t[1] / (t[1] + 2 * t[2]) * t[k + 1] / t[k] for k in (1, 2, 3)]
            discounts = found if min(found) > 0 else discounts
        taken = {g: [0, *discounts][min(count, 3)] for g, count in level.items()}
        totals, shared = collections.Counter(), collections.Counter()
        for g, count in level.items():
            totals[g[:-1]] += count
            shared[g[:-1]] += taken[g]
        backoffs |= {context: shared[context] / totals[context] for context in totals}
        for g, count in level.items():
            own = (count - taken[g]) / totals[g[:-1]]
            probabilities[g] = own + backoffs[g[:-1]] * probabilities[g[1:]]
    probabilities["<s>",] = 1
    ngrams = {g: (math.log10(probabilities[g]), math.log10(backoffs.get(g, 1))) for g in adjusted}
    return Model(ngrams, order)


def pieces_of(vocabulary, blank_index=0, word_separator=" ", kind=None, **_):
    """What each class spells, with a space wherever a word ends. A byte stands as a surrogate."""
    names = [name for i, name in enumerate(vocabulary) if i != blank_index % len(vocabulary)]
    wordpiece = any(name.startswith("##") for name in names)
    shown = [b for b in range(256) if chr(b).isprintable() and b != 32]
    shown += [b for b in range(256) if b not in shown]

    def piece(name):
        if name in (word_separator, "<s>"):
            return " " * (name != "<s>")
        if kind == "byte_level":
            data = bytes(shown[188 + ord(c) - 256] if ord(c) > 255 else ord(c) for c in name)
            return data.decode(errors="surrogateescape")
        if kind == "suffix":
            return name[:-2] if name.endswith("@@") else name + " "
        if (wordpiece or kind == "words") and not name.startswith("##"):
            return " " * (not is_ideograph(name[:1])) + name
        if name.startswith("<0x"):
            return bytes.fromhex(name[3:5]).decode(errors="surrogateescape")
        return name.removeprefix("##").replace("▁", " ")

    return [piece(name) for name in vocabulary]


def is_ideograph(letter):
    return bool(letter) and unicodedata.name(letter, "").startswith(("CJK", "HIRAGANA"))


def text_of(pieces):
    data = "".join(pieces).encode(errors="surrogateescape")
    return " ".join(data.decode(errors="replace").split())


def every_path(logits, pieces, blank):
    """Yields the text, the classes and the log-probability of each path."""
    log_probs = log_softmax(np.asarray(logits, np.float64)).tolist()
    for path in itertools.product(range(len(pieces)), repeat=len(log_probs)):
        score = sum(frame[c] for frame, c in zip(log_probs, path, strict=True))
        if score > -math.inf:
            yield text_of(pieces[c] for c in spell(path, blank)), path, score


def is_made_of(words, entries):
    """Whether a list of words is some of the entries, one after the other."""
    return not words or any(
        tuple(words[: len(entry)]) == entry and is_made_of(words[len(entry) :], entries)
        for entry in entries
    )


def is_mark(letter):
    return unicodedata.category(letter).startswith("P")


def forms_of(word):
    """A word with ever less of the punctuation at its edges."""
    return [
        word[begin:end]
        for end in range(len(word), 0, -1)
        for begin in range(end)
        if all(map(is_mark, word[:begin] + word[end:]))
    ]


def text_terms(
    text,
    model=None,
    *,
    punctuation=None,
    alpha=0.5,
    beta=1.5,
    unknown_offset=None,
    ignore_case=False,
    lexicon=None,
    pattern=None,
    hotwords=(),
    hotword_score=None,
    word_separator=" ",
    **_,
):
    """The terms of a text's score that do not come from the logits, or `None` if it is ruled out.

    With `ignore_case`, the model's words must be in small letters. They must be in NFD.
    """

    def split(text):
        text = "".join(" " if c in (punctuation or "") else c for c in text)
        text = unicodedata.normalize("NFD", text.lower() if ignore_case else text)
        return "".join(
            f" {c} " if is_ideograph(c) or word_separator is None else c for c in text
        ).split()

    words, phrases = split(text), {tuple(split(hotword)) for hotword in hotwords}
    hot = {word for phrase in phrases for word in phrase}
    entries = {tuple(split(run)) for x in [*hotwords, *(lexicon or ())] for run in x.split()}
    if pattern is not None and not re.fullmatch(pattern, text):
        return None

    def forms(word):
        return forms_of(word) if punctuation is None else [word]

    def is_bare(word):
        return punctuation is None and all(map(is_mark, word))

    allowed = {word for entry in entries for word in entry}
    listed = [next((x for x in forms(w) if x in allowed), w) for w in words if not is_bare(w)]
    if lexicon is not None and not is_made_of(listed, entries):
        return None
    starts = {phrase[:size] for phrase in phrases for size in range(1, len(phrase) + 1)}
    matched, seen = [], []
    for word in words:
        tails = [tuple(matched[i:]) for i in range(len(matched) + 1)]
        match = next((x for x in forms(word) if any((*t, x) in starts for t in tails)), None)
        if match or not is_bare(word):
            matched.append(match)
        known = next((x for x in forms(word) if model and x in model), None)
        # A lexicon hides the model's words that it does not allow.
        if not is_bare(word) or (known and (lexicon is None or known in allowed)):
            seen.append(known or next((x for x in forms(word) if x in hot), forms(word)[-1]))
    terms = sum(
        default_bonus(phrase, len(phrases)) if hotword_score is None else hotword_score
        for phrase in phrases
        for i in range(len(matched))
        if tuple(matched[i : i + len(phrase)]) == phrase
    )
    if model is None:
        return terms
    words = seen
    log10 = model.score(words)
    for i, word in enumerate(words):
        if word not in model and unknown_offset is None:
            own = model.score(words[: i + 1], eos=False) - model.score(words[:i], eos=False)
            context = min(own - model.log_prob((), "<unk>"), 0)
            log10 += default_unknown(model, 0 if word in hot else len(word)) + context - own
        elif word not in model and word not in hot:
            log10 += unknown_offset
    return terms + alpha * math.log(10) * log10 + beta * len(words)


def default_bonus(phrase, hotwords):
    size = min(sum(1 + 2 * is_ideograph(c) for c in "".join(phrase)), 6)
    return min(math.log((10**-size + 0.01 / hotwords) / 10**-size), size)


@functools.cache
def default_unknown(model, letters):
    markers = "<s>", "</s>", "<unk>"
    logs = {g[0]: x[0] for g, x in model.ngrams.items() if len(g) == 1 and g[0] not in markers}
    p = {word: 10**log for word, log in logs.items()}
    coverage = sum(sorted(p.values())[len(p) // 2 :]) / sum(p.values())
    characters = sum(p[w] * (len(w) + 1) for w in p) / sum(p.values())
    per_word = sum(p[w] * logs[w] for w in p) / sum(p.values())
    spelling = max(letters - characters / 2, 0) * coverage * per_word / characters
    return statistics.median(logs.values()) + spelling


def scores_of_texts(logits, vocabulary, model=None, **options):
    """Returns the score of every allowed text that the frames can spell."""
    pieces, blank = pieces_of(vocabulary, **options), options.get("blank_index", 0)
    totals = collections.defaultdict(list)
    for text, _, score in every_path(logits, pieces, blank % len(pieces)):
        totals[text].append(score)
    terms = {text: text_terms(text, model, **options) for text in totals}
    return {
        text: np.logaddexp.reduce(scores) + terms[text]
        for text, scores in totals.items()
        if terms[text] is not None
    }


def words_of_path(logits, pieces, blank, path):
    """Returns the start, the end and the confidence of each word that a path spells."""
    probabilities = np.exp(log_softmax(np.asarray(logits, np.float64)))
    words, in_word, end = [], False, 0
    for c, run in itertools.groupby(path):
        start, end = end, end + len(list(run))
        for letter in pieces[c] * (c != blank):
            if letter != " ":
                first, _, least = words.pop() if in_word else (start, end, 1)
                words.append((first, end, min(least, probabilities[start:end, c].max())))
            in_word = letter != " "
    return words
