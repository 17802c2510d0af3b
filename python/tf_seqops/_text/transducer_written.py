"""Aligns texts as people write them to a transducer's frames.

A transducer scores only one sequence of tokens at a time. So a text is first encoded as nearly as
the vocabulary can, and those tokens are aligned. The CTC decoder's alignment then finds the written
words among the tokens, from made-up logits that have one frame for each.
"""

from typing import Any

import tensorflow as tf

from seqops._text.folding import all_punctuation, nearest_spellings
from seqops._text.search import Search
from seqops._vocabulary.kinds import BYTE_PIECE
from seqops._vocabulary.pieces import Pieces, once_for_each
from tf_seqops._arguments import checks
from tf_seqops._arguments.shapes import Argument
from tf_seqops._ctc.frames import Frames
from tf_seqops._runtime.dispatch import on_the_cpu
from tf_seqops._stock import floats
from tf_seqops._stock.axes import swap_first_axes
from tf_seqops._text.transcripts import Transcripts
from tf_seqops._text.written import align_written
from tf_seqops._transducer.align import transducer_align
from tf_seqops._transducer.model import Model
from tf_seqops._vocabulary import normal_forms
from tf_seqops._vocabulary.texts import encode, escape, to_texts

# In the made-up logits, this rules a class out, and no token's log-probability counts as less.
_RULED_OUT, _LEAST = -1e4, -100.0
_BETWEEN_WORDS = set("-/\u2013\u2014")


def align(texts: Any, model: Model, search: Search) -> Transcripts:
    pieces = search.pieces
    with on_the_cpu():
        rows = Argument("encoded", model.encoded, ("batch", "time", "features"))
        texts = to_texts("texts", texts, pieces, rows)
        with tf.control_dependencies(_refuse_wildcards(texts, pieces)):
            labels = encode(_as_the_model_writes(texts, pieces), pieces, may_skip=True)
        counts = tf.math.count_nonzero(labels >= 0, 1)
    frames, log_probs = transducer_align(
        labels,
        model.encoded,
        _predictions(model, labels),
        model.join_fn,
        counts,
        model.lengths,
        blank_index=pieces.blank,
        durations=model.options.durations or None,
        topology=model.options.topology,
        from_logits=model.options.from_logits,
    )
    with on_the_cpu():
        log_probs = tf.cast(log_probs, tf.float32)
        scores = tf.reduce_sum(floats.zero_unless(labels >= 0, log_probs), 1)
        has_path = floats.is_finite(scores)
        logits = _made_up_logits(labels, log_probs, pieces)
        lengths = (2 * counts + 1) * tf.cast(has_path, tf.int64)
        found = align_written(
            texts, Frames(logits, lengths, None, False, pieces.blank), search, None
        )
        return _with_real_frames(found, frames)._replace(scores=scores)


def _refuse_wildcards(texts: tf.Tensor, pieces: Pieces) -> list[tf.Operation]:
    if "*" in pieces.alphabet:
        return []
    has_one = tf.strings.regex_full_match(texts, r"(.* )?\*( .*)?")
    reason = "texts has the wildcard *, but a transducer can align only a whole transcript."
    return checks.require(~tf.reduce_any(has_one), lambda: [reason])


def _as_the_model_writes(texts: tf.Tensor, pieces: Pieces) -> tf.Tensor:
    """Changes the case of letters or drops their accents as needed, and leaves out all the rest."""
    if pieces.in_bytes and pieces.kind != "sentencepiece":
        return texts
    replacements, left_out = _rewriting_of(pieces)
    codes = normal_forms.to_nfc(tf.strings.unicode_decode(texts, "UTF-8", errors="strict"))
    near = tf.strings.unicode_encode(normal_forms.replace(codes, replacements), "UTF-8")
    return tf.ensure_shape(tf.strings.regex_replace(near, left_out, ""), texts.shape)


@once_for_each
def _rewriting_of(pieces: Pieces) -> tuple[Any, str]:
    """Returns a table of replacements, and a regular expression for what to leave out then."""
    named = zip(pieces.names, pieces.spellings, strict=True)
    whole = b" ".join(spelling for name, spelling in named if not BYTE_PIECE.fullmatch(name))
    letters = set(whole.decode()) if pieces.in_bytes else pieces.alphabet
    forms, left_out = nearest_spellings(letters), f"[^ {escape(''.join(sorted(letters)))}]"
    if pieces.in_bytes:
        # A model falls back on bytes for rare letters, but not for a case or marks that it lacks.
        forms = {x: y for x, y in forms.items() if y == x.swapcase() or not x.isalpha()}
        left_out = f"[{escape(''.join(x for x in all_punctuation() if x not in letters))}]"
    spaces = dict.fromkeys(_BETWEEN_WORDS - letters, " ")
    return normal_forms.to_replacements(spaces | forms), left_out


def _predictions(model: Model, labels: tf.Tensor) -> tf.Tensor:
    """Returns the predictor's `[B, U + 1, P]` outputs for the blank and after each label."""
    first, _ = model.begin(1, None, ())
    tokens = swap_first_axes(tf.where(labels >= 0, labels, model.options.blank_index))
    count = tf.shape(tokens)[0]

    def step(i: tf.Tensor, outputs: tf.TensorArray, state: list[tf.Tensor]) -> Any:
        output, *state = model.predict(tokens[i], state)
        return i + 1, outputs.write(i + 1, output), state

    outputs = tf.TensorArray(first[0].dtype, count + 1).write(0, first[0])
    _, outputs, _ = tf.while_loop(lambda i, *_: i < count, step, (0, outputs, first[1:]))
    return swap_first_axes(outputs.stack())


def _made_up_logits(labels: tf.Tensor, log_probs: tf.Tensor, pieces: Pieces) -> tf.Tensor:
    """Frame 2i + 1 has token i with its probability, and all else is the blank."""
    is_token, classes = labels >= 0, len(pieces.names)
    log_probs = tf.where(is_token & (log_probs > _LEAST), log_probs, _LEAST)
    of_blank = tf.math.log(tf.maximum(-tf.math.expm1(log_probs), 1e-30))
    own, blank = tf.one_hot(labels, classes, True, False), tf.range(classes) == pieces.blank
    spoken = tf.where(own, log_probs[:, :, None], tf.where(blank, of_blank[:, :, None], _RULED_OUT))
    silence = tf.where(blank, 0.0, _RULED_OUT)
    pairs = tf.stack([spoken, tf.broadcast_to(silence, tf.shape(spoken))], 2)
    batch = tf.shape(labels)[0]
    first = tf.broadcast_to(silence, [batch, 1, classes])
    return tf.concat([first, tf.reshape(pairs, [batch, 2 * tf.shape(labels)[1], classes])], 1)


def _with_real_frames(found: Transcripts, frames: tf.Tensor) -> Transcripts:
    rows = found.starts.value_rowids()
    # A word with no token before it or in it ends at 0.
    after_tokens = tf.pad(frames + 1, [[0, 0], [1, 0]])

    def end_before(made_up: tf.Tensor) -> tf.Tensor:
        return tf.gather_nd(after_tokens, tf.stack([rows, tf.cast(made_up // 2, tf.int64)], 1))

    starts, ends = found.starts.values, end_before(found.ends.values)
    has_tokens = starts < found.ends.values
    starts = tf.where(has_tokens, end_before(tf.where(has_tokens, starts + 1, 0)) - 1, ends)
    return found._replace(
        starts=found.starts.with_values(starts), ends=found.ends.with_values(ends)
    )
